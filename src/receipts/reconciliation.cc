#include "receipts/reconciliation.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "absl/numeric/int128.h"
#include "base/status.h"
#include "base/text.h"
#include "command/progress_bar.h"
#include "kafka/history.h"

namespace walpost::receipts {

absl::Status Reconciliation::Scan(
    const char* label, bool ordered,
    const std::function<absl::Status(const Selection&, const SelectedRow&, const RowAge&)>& visit) {
  ProgressBar bar(label, expected_rows_);
  for (const Selection& selection : selections_) {
    RETURN_IF_ERROR(ScanSelection(connections_, snapshot_, selection,
                                  {.ordered = ordered, .extra = {"age(xmin)"}},
                                  [&](const SelectedRow& row) {
                                    bar.Add();
                                    RowAge age{row.created};
                                    const std::string_view text = row.extra[0].bytes;
                                    std::from_chars(text.begin(), text.end(), age.transactions);
                                    return visit(selection, row, age);
                                  }));
  }
  return absl::OkStatus();
}

absl::Status Reconciliation::ReadTable() {
  ASSIGN_OR_RETURN(expected_rows_, CountRows(snapshot_, selections_));
  entries_.reserve(expected_rows_);
  RETURN_IF_ERROR(Scan(
      "reading the table", false, [&](const Selection&, const SelectedRow& row, const RowAge& age) {
        ++rows_;
        if (!row.fault.ok()) return absl::OkStatus();
        const Fingerprint print = fingerprinter_->Of(row.record);
        entries_.push_back({print.identity, print.content, print.headers, age.transactions});
        absl::Time& earliest = topics_[ToAbsl(row.record.topic)].earliest;
        earliest = std::min(earliest, age.created.value_or(absl::InfinitePast()));
        return absl::OkStatus();
      }));
  std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
    return a.identity != b.identity ? a.identity < b.identity : a.content < b.content;
  });
  starts_.assign((entries_.size() / kEntriesPerBucket) + 2, 0);
  for (const Entry& entry : entries_) ++starts_[BucketOf(entry.identity) + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  return absl::OkStatus();
}

size_t Reconciliation::BucketOf(uint64_t identity) const {
  return absl::Uint128High64(absl::uint128(identity) * (starts_.size() - 1));
}

std::span<Reconciliation::Entry> Reconciliation::WithIdentity(uint64_t identity) {
  const size_t bucket = BucketOf(identity);
  const std::span<Entry> near =
      std::span(entries_).subspan(starts_[bucket], starts_[bucket + 1] - starts_[bucket]);
  const auto same = std::ranges::equal_range(near, identity, {}, &Entry::identity);
  return {same.begin(), same.end()};
}

// Rows share an identity where two tables count ids alike, or a table has none.
Reconciliation::Entry* Reconciliation::WithContent(std::span<Entry> entries,
                                                   const Fingerprint& print) {
  if (print.sealed) return entries.empty() ? nullptr : entries.data();
  const auto found = std::ranges::lower_bound(entries, print.content, {}, &Entry::content);
  return found != entries.end() && found->content == print.content ? &*found : nullptr;
}

const Reconciliation::Entry* Reconciliation::Match(const outbox::Record& record) {
  const Fingerprint print = fingerprinter_->Of(record);
  const std::span<Entry> candidates = WithIdentity(print.identity);
  Entry* const entry = WithContent(candidates, print);
  if (entry == nullptr) {
    if (print.has_id && !candidates.empty()) candidates.front().other_content = true;
    return nullptr;
  }
  if (!std::exchange(entry->found, true)) ++rows_found_;
  if (!print.replayed && entry->copies < UINT8_MAX) ++entry->copies;
  entry->same_headers |= entry->headers == print.headers;
  return entry;
}

absl::StatusOr<bool> Reconciliation::ReadKafka(kafka::History& history, bool from_start) {
  std::vector<kafka::Range> ranges;
  std::vector<Horizon*> horizons;
  uint64_t total = 0;
  bool partial = false;
  records_written_ = 0;
  for (auto& [name, topic] : topics_) {
    ASSIGN_OR_RETURN(std::vector<kafka::Range> partitions,
                     history.Ranges(name, from_start ? absl::InfinitePast() : topic.earliest));
    topic.partitions.assign(partitions.size(), {});
    for (kafka::Range& range : partitions) {
      horizons.push_back(&topic.partitions[range.partition]);
      horizons.back()->truncated = range.first > 0;
      partial |= range.from > range.first;
      total += std::max<int64_t>(range.end - range.from, 0);
      records_written_ += range.from;
      ranges.push_back(std::move(range));
    }
  }

  ProgressBar bar("reading Kafka", total);
  std::vector<int64_t> counts(ranges.size());
  RETURN_IF_ERROR(history.Read(ranges, [&](size_t range, const kafka::Reader::Message& message) {
    bar.Add();
    ++counts[range];
    ++records_written_;
    const Entry* const entry = Match(message.record);
    const int32_t transactions = entry == nullptr ? Horizon::kNoRow : entry->transactions;
    const absl::Time stamped = absl::FromUnixMillis(message.record.timestamp_ms);
    horizons[range]->See(stamped, transactions);
    if (stamped < settled_before_)
      settled_transactions_ = std::min(settled_transactions_, transactions);
    return true;
  }));

  // Compaction can have removed a record of any age, and leaves its offset unused.
  for (size_t i = 0; i < ranges.size() && !partial && rows_found_ < rows_; ++i) {
    if (counts[i] == ranges[i].end - ranges[i].from) continue;
    ASSIGN_OR_RETURN(const bool compacted, history.IsCompacted(ranges[i].topic));
    if (compacted) *horizons[i] = {.truncated = true};
  }
  return partial;
}

absl::Status Reconciliation::Compare() {
  const Config& config = connections_.config();
  ASSIGN_OR_RETURN(fingerprinter_, Fingerprinter::Create(config));
  RETURN_IF_ERROR(ReadTable());
  ASSIGN_OR_RETURN(kafka::History history,
                   kafka::History::Open(config.kafka(), connections_.stop()));
  ASSIGN_OR_RETURN(const bool partial, ReadKafka(history, false));
  if (!partial || rows_found_ == rows_) return absl::OkStatus();
  // Clocks only say where to start looking; no row is called missing on their word.
  for (Entry& entry : entries_) entry.copies = 0;
  return ReadKafka(history, true).status();
}

absl::Status Reconciliation::ForEachDiscrepancy(
    bool ordered, const std::function<absl::Status(const Discrepancy&)>& visit) {
  using Kind = Discrepancy::Kind;
  const auto is_sound = [](const Entry& entry) { return entry.same_headers && entry.copies <= 1; };
  if (rows_found_ == rows_ && std::ranges::all_of(entries_, is_sound)) return absl::OkStatus();
  return Scan("looking into differences", ordered,
              [&](const Selection& selection, const SelectedRow& row, const RowAge& age) {
                const Fingerprint print = fingerprinter_->Of(row.record);
                const std::span<Entry> candidates = WithIdentity(print.identity);
                const Entry* const entry = WithContent(candidates, print);
                Discrepancy found{.selection = selection, .row = row};
                if (entry != nullptr && entry->found) {
                  if (is_sound(*entry)) return absl::OkStatus();
                  found.kind = entry->same_headers ? Kind::kRepeated : Kind::kOtherHeaders;
                  found.copies = entry->copies;
                  return visit(found);
                }
                const auto topic = topics_.find(ToAbsl(row.record.topic));
                found.reason =
                    selections_.size() > 1 ? outstanding_.OfExactly(row) : outstanding_.Of(row);
                // An update makes an old row's transaction young, so its creation must agree.
                found.settled = age.transactions > settled_transactions_ &&
                                (!age.created || *age.created < settled_before_);
                if (found.reason != Outstanding::Reason::kNone) {
                  found.kind = Kind::kOutstanding;
                } else if (!candidates.empty() && candidates.front().other_content) {
                  found.kind = Kind::kOtherContent;
                } else if (topic != topics_.end() &&
                           MayHaveExpired(row.record, age, topic->second.partitions)) {
                  found.kind = Kind::kTooOld;
                }
                return visit(found);
              });
}

}  // namespace walpost::receipts
