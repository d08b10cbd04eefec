#include "kafka/receipt_topic.h"

#include <glog/logging.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "config/control.h"
#include "kafka/history.h"
#include "kafka/topic_names.h"
#include "relay/receipt_batches.h"

namespace walpost::kafka {
namespace {

constexpr size_t kStretchBytes = size_t{2} << 20;

bool Overlaps(const relay::ReceiptQuery& query, int64_t oldest_us, int64_t newest_us) {
  return oldest_us <= query.newest_us && newest_us >= query.oldest_us;
}

int64_t Oldest(const ReceiptBatch& batch) {
  return batch.has_oldest_us() ? batch.oldest_us() : std::numeric_limits<int64_t>::min();
}

int64_t Newest(const ReceiptBatch& batch) {
  return batch.has_newest_us() ? batch.newest_us() : std::numeric_limits<int64_t>::max();
}

}  // namespace

Properties ReceiptTopic::Settings(const Config& config) {
  return {
      {"cleanup.policy", "delete"},
      {"retention.bytes", "-1"},
      {"retention.ms", absl::StrCat(absl::ToInt64Milliseconds(config::ReceiptsLifetime(config)))}};
}

ReceiptTopic::ReceiptTopic(Config config, Client& client, LogWriter& writer, const StopFlag& stop,
                           absl::Duration timeout)
    : config_(std::move(config)),
      topic_(ReceiptsTopic(config_)),
      client_(client),
      admin_(client, stop, timeout),
      writer_(writer),
      stop_(stop),
      timeout_(timeout) {}

absl::Status ReceiptTopic::Create() {
  if (found_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const TopicInfo info, admin_.Describe(topic_));
  RETURN_IF_ERROR(info.partitions > 0
                      ? CheckRetention()
                      : CreateLog(admin_, topic_, Settings(config_), "retention.ms"));
  found_ = true;
  return absl::OkStatus();
}

absl::Status ReceiptTopic::CheckRetention() {
  absl::StatusOr<Properties> settings = admin_.Settings(topic_);
  if (!settings.ok()) return absl::OkStatus();
  if ((*settings)["cleanup.policy"].find("compact") != std::string::npos)
    return ConfigError("it is compacted, and would keep only the last batch");
  const absl::Duration wanted = config::ReceiptsLifetime(config_);
  int64_t kept_ms = -1;
  if (!absl::SimpleAtoi((*settings)["retention.ms"], &kept_ms) || kept_ms < 0 ||
      absl::Milliseconds(kept_ms) >= wanted) {
    return absl::OkStatus();
  }
  // Otherwise receipts would expire before retention comes to their rows.
  const absl::Status raised =
      admin_.Alter(topic_, "retention.ms", Settings(config_).at("retention.ms"));
  LOG_IF(WARNING, !raised.ok()) << "topic " << Quoted(topic_) << " keeps receipts for only "
                                << HumanDuration(absl::Milliseconds(kept_ms))
                                << "; set its retention.ms to "
                                << absl::ToInt64Milliseconds(wanted);
  return absl::OkStatus();
}

absl::Status ReceiptTopic::Prepare() {
  absl::Status status = Add(std::array{relay::ReceiptBatches::Empty()});
  if (status.ok() || Outage.Is(status)) return status;
  return (AccessError.Is(status) ? AccessError("cannot use topic %s for receipts", Quoted(topic_))
                                 : ConfigError("cannot use topic %s for receipts", Quoted(topic_)))
      .Detail("%s.", MessageOf(status))
      .Hint(
          "Create it with cleanup.policy=delete and grant Read, Write and DescribeConfigs on it; "
          "walpost init --dry-run prints the commands.");
}

absl::Status ReceiptTopic::Add(std::span<const ReceiptBatch> batches) {
  if (batches.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(Create());
  std::vector<relay::ControlRecords::Entry> entries;
  for (const ReceiptBatch& batch : batches)
    entries.push_back({config_.name(), batch.SerializeAsString()});
  return writer_.Append(topic_, entries).status();
}

absl::StatusOr<OffsetRange> ReceiptTopic::Offsets() {
  ASSIGN_OR_RETURN(const TopicInfo info, admin_.Describe(topic_));
  ASSIGN_OR_RETURN(const OffsetRange offsets,
                   info.partitions == 0 ? OffsetRange() : admin_.Offsets(topic_, 0));
  // The topic was made anew.
  if (!stretches_.empty() && stretches_.rbegin()->second.end > offsets.end) stretches_.clear();
  return offsets;
}

void ReceiptTopic::StopReading() {
  if (std::exchange(reading_at_, std::nullopt)) reader_->Stop(topic_, 0);
}

absl::StatusOr<const Reader::Message*> ReceiptTopic::ReadAt(int64_t offset) {
  if (reader_ == nullptr) {
    ASSIGN_OR_RETURN(reader_, Reader::Open(config_.kafka()));
  }
  if (reading_at_ != offset) {
    StopReading();
    RETURN_IF_ERROR(reader_->Start(topic_, 0, offset));
    reading_at_ = offset;
  }
  for (const absl::Time deadline = MonotonicNow() + timeout_; MonotonicNow() < deadline;) {
    if (stop_.raised()) return Outage("interrupted");
    ASSIGN_OR_RETURN(const Reader::Message* const message, reader_->Next(absl::Milliseconds(50)));
    if (message == nullptr || message->next_offset() <= offset) continue;
    reading_at_ = message->next_offset();
    return message;
  }
  return Outage("could not read topic %s to its end", Quoted(topic_))
      .Hint("A crashed relay's open transaction holds readers back for up to a minute.");
}

void ReceiptTopic::Remember(int64_t from, int64_t end, const ReceiptBatch& batch) {
  const auto next = stretches_.upper_bound(from);
  Stretch* stretch = next == stretches_.begin() ? nullptr : &std::prev(next)->second;
  if (stretch != nullptr && stretch->end >= end) return;
  if (stretch == nullptr || stretch->end < from || stretch->bytes >= kStretchBytes)
    stretch = &stretches_[from];
  *stretch = {end, stretch->bytes + batch.receipts().size(),
              std::min(stretch->oldest_us, Oldest(batch)),
              std::max(stretch->newest_us, Newest(batch))};
}

absl::StatusOr<bool> ReceiptTopic::Search(int64_t from, int64_t end,
                                          const relay::ReceiptQuery& query,
                                          const std::function<bool(const ReceiptBatch&)>& visit) {
  ReceiptBatch batch;
  for (int64_t at = from; at < end;) {
    if (const auto next = stretches_.upper_bound(at); next != stretches_.begin()) {
      const Stretch& known = std::prev(next)->second;
      if (known.end > at && !Overlaps(query, known.oldest_us, known.newest_us)) {
        at = known.end;
        continue;
      }
    }
    ASSIGN_OR_RETURN(const Reader::Message* const message, ReadAt(at));
    batch = relay::ReceiptBatches::Empty();
    if (!message->at_end && message->record.key == config_.name()) {
      const std::string_view value = message->record.value.value_or("");
      if (!batch.ParseFromArray(value.data(), static_cast<int>(value.size()))) batch.Clear();
      RETURN_IF_ERROR(WithContext(relay::CheckFormat(batch), "topic " + Quoted(topic_)));
    }
    Remember(std::exchange(at, message->next_offset()), message->next_offset(), batch);
    if (Overlaps(query, Oldest(batch), Newest(batch)) && !visit(batch)) return false;
  }
  return true;
}

absl::Status ReceiptTopic::Read(const relay::ReceiptQuery& query,
                                const std::function<bool(const ReceiptBatch&)>& visit) {
  const absl::Cleanup stop = [&] { StopReading(); };
  ASSIGN_OR_RETURN(const OffsetRange offsets, Offsets());
  if (offsets.first >= offsets.end) return absl::OkStatus();
  std::vector<Range> range = {{topic_, 0, offsets.first, offsets.first, offsets.end}};
  RETURN_IF_ERROR(SeekByTime(client_, stop_, query.likely_after, range));
  ASSIGN_OR_RETURN(const bool go_on, Search(range[0].from, offsets.end, query, visit));
  if (!go_on || !query.thorough) return absl::OkStatus();
  return Search(offsets.first, range[0].from, query, visit).status();
}

absl::StatusOr<absl::Time> ReceiptTopic::KeptSince() {
  const absl::Cleanup stop = [&] { StopReading(); };
  ASSIGN_OR_RETURN(const OffsetRange offsets, Offsets());
  if (offsets.first >= offsets.end) return absl::InfiniteFuture();
  ASSIGN_OR_RETURN(const Reader::Message* const first, ReadAt(offsets.first));
  return first->at_end ? absl::InfiniteFuture() : absl::FromUnixMillis(first->record.timestamp_ms);
}

}  // namespace walpost::kafka
