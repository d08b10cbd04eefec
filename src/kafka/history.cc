#include "kafka/history.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::kafka {
namespace {

// Longer than a crashed producer's open transaction holds readers back.
constexpr absl::Duration kPatience = absl::Seconds(90);

}  // namespace

std::optional<int> PartitionOf(const outbox::Record& record, size_t partitions) {
  if (record.partition) {
    return std::cmp_less(*record.partition, partitions) ? record.partition : std::nullopt;
  }
  if (!record.key || partitions == 0) return std::nullopt;
  return rd_kafka_msg_partitioner_murmur2(nullptr, record.key->data(), record.key->size(),
                                          static_cast<int32_t>(partitions), nullptr, nullptr);
}

absl::StatusOr<History> History::Open(const KafkaConfig& config, const StopFlag& stop) {
  ASSIGN_OR_RETURN(std::unique_ptr<Client> client, Client::Open(config, Client::Role::kAdmin));
  return History(config, stop, std::move(client));
}

absl::StatusOr<std::vector<Range>> History::Ranges(const std::string& topic, absl::Time since) {
  Admin admin(*client_, *stop_);
  ASSIGN_OR_RETURN(const TopicInfo info, admin.Describe(topic));
  std::vector<Range> ranges;
  for (int partition = 0; partition < info.partitions; ++partition) {
    ASSIGN_OR_RETURN(const OffsetRange offsets, admin.Offsets(topic, partition));
    ranges.push_back({topic, partition, offsets.first, offsets.first, offsets.end});
  }
  RETURN_IF_ERROR(SeekByTime(*client_, *stop_, since, ranges));
  return ranges;
}

absl::Status SeekByTime(Client& client, const StopFlag& stop, absl::Time since,
                        std::vector<Range>& ranges) {
  if (ranges.empty() || since <= absl::UnixEpoch()) return absl::OkStatus();
  const std::string& topic = ranges.front().topic;
  const auto search = [&](int ms) {
    const Handle<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy> list(
        rd_kafka_topic_partition_list_new(static_cast<int>(ranges.size())));
    for (const Range& range : ranges) {
      rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), range.partition)->offset =
          absl::ToUnixMillis(since);
    }
    const rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client.get(), list.get(), ms);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return code;
    for (const rd_kafka_topic_partition_t& answer : std::span(list->elems, list->cnt)) {
      Range& range = ranges[answer.partition];
      if (answer.err == RD_KAFKA_RESP_ERR_NO_ERROR)
        range.from = answer.offset < 0 ? range.end : answer.offset;
    }
    return code;
  };
  // Each try starts afresh, and a search of tiered storage can take many seconds.
  return client.Call("search topic " + Quoted(topic), stop, kPatience, search, kDefaultTimeout);
}

absl::Status History::Read(std::span<const Range> ranges,
                           const std::function<bool(size_t, const Reader::Message&)>& visit) {
  std::unique_ptr<Reader> reader;
  absl::flat_hash_map<std::pair<std::string_view, int>, size_t> unfinished;
  for (size_t index = 0; index < ranges.size(); ++index) {
    const Range& range = ranges[index];
    if (range.from >= range.end) continue;
    if (reader == nullptr) {
      ASSIGN_OR_RETURN(reader, Reader::Open(*config_));
    }
    // Retention may have moved the first offset by now.
    RETURN_IF_ERROR(reader->Start(range.topic, range.partition,
                                  range.from == range.first ? Reader::kBeginning : range.from));
    unfinished[{range.topic, range.partition}] = index;
  }
  absl::Time give_up = absl::InfiniteFuture();
  while (!unfinished.empty()) {
    if (stop_->raised()) return Outage("interrupted");
    ASSIGN_OR_RETURN(const Reader::Message* const message, reader->Next(absl::Milliseconds(100)));
    if (message == nullptr) {
      give_up = std::min(give_up, MonotonicNow() + kPatience);
      if (MonotonicNow() < give_up) continue;
      return Outage("could not read topic %s to its end", Quoted(unfinished.begin()->first.first))
          .Hint("Check that each partition has a leader, and that no transaction on it hangs.");
    }
    give_up = absl::InfiniteFuture();
    const auto found =
        unfinished.find(std::pair(message->record.topic, message->record.partition.value_or(0)));
    if (found == unfinished.end()) continue;
    const Range& range = ranges[found->second];
    const bool wanted =
        message->at_end || message->offset >= range.end || visit(found->second, *message);
    if (wanted && message->next_offset() < range.end) continue;
    unfinished.erase(found);
    reader->Stop(range.topic, range.partition);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> History::IsCompacted(const std::string& topic) {
  absl::StatusOr<Properties> settings = Admin(*client_, *stop_).Settings(topic);
  // Either guess would do harm: one hides a loss, and the other sends superseded events again.
  if (AccessError.Is(settings.status())) {
    return AccessError("cannot tell whether compaction removed records of topic %s", Quoted(topic))
        .Detail("walpost %s.", MessageOf(settings.status()))
        .Hint(
            "Grant DescribeConfigs on it, or check by receipts alone with walpost verify "
            "--receipts.");
  }
  RETURN_IF_ERROR(settings.status());
  return absl::StrContains((*settings)["cleanup.policy"], "compact");
}

}  // namespace walpost::kafka
