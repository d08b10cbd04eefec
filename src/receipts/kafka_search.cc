#include "receipts/kafka_search.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "base/status.h"
#include "base/text.h"
#include "command/progress_bar.h"
#include "kafka/history.h"

namespace walpost::receipts {
namespace {

// Between the clock that fills the created column and the one that stamps the record.
constexpr absl::Duration kSkew = absl::Seconds(1);

uint32_t LaneOf(const outbox::Record& record) {
  return record.key ? static_cast<uint32_t>(absl::HashOf(record.topic, *record.key)) | 1 : 0;
}

absl::Time CreatedAt(const Event& event) {
  return event.created_us == outbox::Receipt::kUnknownTime ? absl::InfinitePast()
                                                           : absl::FromUnixMicros(event.created_us);
}

}  // namespace

void KafkaSearch::Add(const outbox::Record* record) {
  Print& print = prints_.emplace_back();
  if (record == nullptr) {
    // Not zero, or all such events would crowd one place of the index.
    print.identity = absl::HashOf(prints_.size());
    print.topic = UINT32_MAX;
    return;
  }
  const auto [known, added] = topic_numbers_.try_emplace(ToAbsl(record->topic), topics_.size());
  if (added) topics_.push_back({known->first});
  const Fingerprint whole = fingerprinter_.Of(*record);
  print = {whole.identity, whole.content, whole.headers, LaneOf(*record), known->second};
}

void KafkaSearch::Clear() {
  prints_.clear();
  index_.Clear();
}

// Where a receipt was due and there is none, an older record is another event's: one whose id was
// reused since, or one of another table.
bool KafkaSearch::MayBeOf(const Event& event, absl::Time stamped) const {
  if (event.delivered() || event.zoneless || event.id_is_random) return true;
  if (!event.reused && (stamped < receipts_begin_ || !IsWithinReceipts(event, receipts_begin_)))
    return true;
  return stamped + kSkew >= CreatedAt(event) ||
         !connections_.config().outbox().columns().timestamp().empty();
}

void KafkaSearch::See(const outbox::Record& record) {
  const Fingerprint seen = fingerprinter_.Of(record);
  const absl::Time stamped = absl::FromUnixMillis(record.timestamp_ms);
  // Events can be alike, as where two tables count ids the same way. Each takes one record, and
  // those with a receipt choose first.
  const auto rank = [&](size_t index) {
    return std::pair(static_cast<bool>(events_[index].found), events_[index].fate);
  };
  std::optional<size_t> match;
  index_.ForEach(seen.identity, [&](size_t index) {
    if (!seen.sealed && prints_[index].content != seen.content) {
      events_[index].other_content |= seen.has_id;
    } else if (MayBeOf(events_[index], stamped) && (!match || rank(index) < rank(*match))) {
      match = index;
    }
  });
  if (const auto lane = lanes_.empty() ? lanes_.end() : lanes_.find(LaneOf(record));
      lane != lanes_.end()) {
    Latest& latest = lane->second;
    if (match && !events_[*match].rowless) latest.event = std::max(latest.event, *match);
    if (!match && partial_ && stamped < began_) latest.other = std::max(latest.other, stamped);
  }
  if (!match) return;
  Event& event = events_[*match];
  if (!event.found && IsWanted(event)) --unfound_;
  event.found = true;
  event.same_headers |= prints_[*match].headers == seen.headers;
  if (!seen.replayed && event.copies < UINT8_MAX) ++event.copies;
}

absl::StatusOr<bool> KafkaSearch::Read(kafka::History& history, bool from_start) {
  std::vector<kafka::Range> ranges;
  uint64_t total = 0;
  bool partial = false;
  for (Topic& topic : topics_) {
    if (topic.earliest == absl::InfiniteFuture()) continue;
    ASSIGN_OR_RETURN(
        std::vector<kafka::Range> partitions,
        history.Ranges(topic.name, from_start ? absl::InfinitePast() : topic.earliest));
    topic.whole = true;
    for (kafka::Range& range : partitions) {
      topic.whole &= range.first == 0;
      partial |= range.from > range.first;
      total += std::max<int64_t>(range.end - range.from, 0);
      ranges.push_back(std::move(range));
    }
    if (partitions.empty()) continue;
    // A topic whose settings are hidden may be compacted.
    const absl::StatusOr<bool> compacted = history.IsCompacted(topic.name);
    if (!AccessError.Is(compacted.status())) RETURN_IF_ERROR(compacted.status());
    topic.compacted = compacted.value_or(true);
    topic.whole &= !topic.compacted;
  }
  lanes_.clear();
  for (size_t i = 0; i < events_.size(); ++i) {
    const Print& print = prints_[i];
    if (events_[i].lacking() && print.lane != 0 && topics_[print.topic].compacted)
      lanes_.try_emplace(print.lane);
  }
  ProgressBar bar("reading Kafka", total);
  RETURN_IF_ERROR(history.Read(ranges, [&](size_t, const kafka::Reader::Message& message) {
    bar.Add();
    See(message.record);
    return all_ || unfound_ > 0;
  }));
  return partial;
}

void KafkaSearch::Finish() {
  for (size_t i = 0; i < events_.size(); ++i) {
    Event& event = events_[i];
    if (event.found || !IsWanted(event) || prints_[i].topic == UINT32_MAX) continue;
    event.absent = topics_[prints_[i].topic].whole;
    const auto lane = lanes_.find(prints_[i].lane);
    if (lane == lanes_.end()) continue;
    const bool timed = event.created_us != outbox::Receipt::kUnknownTime && !event.zoneless;
    event.superseded = lane->second.event > i || (timed && lane->second.other > CreatedAt(event));
  }
}

absl::Status KafkaSearch::Run(std::span<Event> events, bool all, bool partial,
                              absl::Time receipts_begin) {
  partial_ = partial;
  events_ = events;
  all_ = all;
  receipts_begin_ = receipts_begin;
  unfound_ = 0;
  for (Topic& topic : topics_) topic.earliest = absl::InfiniteFuture();
  for (size_t i = 0; i < events.size(); ++i) {
    if (!IsWanted(events[i]) || prints_[i].topic == UINT32_MAX) continue;
    ++unfound_;
    absl::Time& earliest = topics_[prints_[i].topic].earliest;
    earliest = std::min({earliest, CreatedAt(events[i]), began_});
  }
  if (unfound_ == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(kafka::History history,
                   kafka::History::Open(connections_.config().kafka(), connections_.stop()));
  ASSIGN_OR_RETURN(const bool left_out_starts, Read(history, false));
  // Clocks only say where to start looking; no event is called absent on their word.
  if (left_out_starts && unfound_ > 0) {
    for (size_t i = 0; i < events.size(); ++i) {
      if (events[i].found && IsWanted(events[i])) ++unfound_;
      events[i].found = false;
      events[i].copies = 0;
    }
    RETURN_IF_ERROR(Read(history, true).status());
  }
  Finish();
  return absl::OkStatus();
}

}  // namespace walpost::receipts
