#include "relay/control_records.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::relay {
namespace {

constexpr uint32_t kFormatVersion = 1;

std::string KeySuffix(const ControlRecord& record) {
  if (record.has_checkpoint()) return absl::StrCat(record.checkpoint().generation());
  if (record.has_skip()) return "skip/" + record.skip().table() + "/" + record.skip().event_id();
  if (record.has_decision()) return absl::StrCat("decision/", record.decision().oid());
  if (record.has_shortfall()) return "shortfall/" + record.shortfall().finder();
  if (record.has_roster()) return "roster";
  if (record.has_pruned()) return "pruned";
  return record.has_pause() ? "pause" : "claim";
}

}  // namespace

ControlRecords::Entry ControlRecords::Encode(ControlRecord record) const {
  record.set_format_version(kFormatVersion);
  record.set_name(name_);
  record.set_written_at_ms(absl::ToUnixMillis(absl::Now()));
  return {name_ + "/" + KeySuffix(record), record.SerializeAsString()};
}

void ControlRecords::Apply(std::string_view key, Bytes value) {
  if (!key.starts_with(name_) || !key.substr(name_.size()).starts_with('/')) return;
  if (!value) {
    version_ += records_.erase(std::string(key));
    return;
  }
  ControlRecord control;
  if (!control.ParseFromArray(value->data(), static_cast<int>(value->size()))) control.Clear();
  // Another relay's name may begin with ours and a slash.
  if (control.format_version() != 0 && !control.name().empty() && control.name() != name_) return;
  if (!control.has_checkpoint()) ++version_;
  records_[std::string(key)] = std::move(control);
}

absl::Status ControlRecords::Check(const std::string& place, const char* remedy) const {
  for (const auto& [key, record] : records_) {
    if (record.format_version() == 0) {
      return ConfigError("cannot read record %s of %s", Quoted(key), place)
          .Detail("Something other than walpost wrote it.")
          .Hint("%s", remedy);
    }
    if (record.format_version() > kFormatVersion) {
      return ConfigError("record %s of %s has format version %d", Quoted(key), place,
                         record.format_version())
          .Hint("A later walpost wrote it; upgrade this one.");
    }
  }
  return absl::OkStatus();
}

ControlState ControlRecords::state() const {
  ControlState state;
  for (const auto& [key, record] : records_) {
    const absl::Time written = absl::FromUnixMillis(record.written_at_ms());
    if (record.has_skip())
      state.orders.skips.emplace(record.skip().event_id(), Orders::Skip{record.skip(), written});
    if (record.has_decision()) state.orders.decisions[record.decision().oid()] = record.decision();
    if (record.has_roster()) state.roster = record.roster();
    if (record.has_pruned()) state.pruned = record.pruned();
    if (record.has_shortfall())
      state.shortfalls[record.shortfall().finder()] = record.shortfall().rows();
    if (record.pause().paused()) state.orders.pause = record.pause();
    if (record.has_checkpoint() &&
        (!state.checkpoint || record.checkpoint().generation() > state.checkpoint->generation())) {
      state.checkpoint = record.checkpoint();
      state.checkpoint_time = written;
    }
  }
  if (state.checkpoint && state.checkpoint->receipts_generation() != state.checkpoint->generation())
    state.checkpoint->clear_receipts_generation();
  return state;
}

std::vector<ControlRecords::Entry> ControlRecords::Superseded() const {
  const std::optional<Checkpoint> newest = state().checkpoint;
  std::vector<Entry> tombstones;
  for (const auto& [key, record] : records_) {
    if (newest && record.has_checkpoint() &&
        record.checkpoint().generation() < newest->generation())
      tombstones.push_back({key});
  }
  return tombstones;
}

}  // namespace walpost::relay
