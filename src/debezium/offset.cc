#include "debezium/offset.h"

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::debezium {

using config::Node;

absl::StatusOr<Offset> Offset::Parse(const Node& stored) {
  absl::Status status;
  const auto number = [&](const char* name) {
    uint64_t value = 0;
    if (stored[name].kind != Node::kNull && !absl::SimpleAtoi(stored[name].text, &value)) {
      status = Failure("Debezium's stored offset has %s for %s, which is no number",
                       Quoted(stored[name].text), name)
                   .Hint("Check that debezium.connector names a PostgreSQL connector.");
    }
    return value;
  };
  Offset offset{.commit_end = {number("lsn_commit")}, .change = {number("lsn")}};
  // After a logical message, lsn_proc and its count are still those of the row before.
  const Lsn row{number("lsn_proc")};
  const std::string& type = stored["messageType"].text;
  offset.change_is_message = type == "MESSAGE" || (row && row != offset.change);
  if (!offset.change_is_message) {
    offset.done_at_change = std::max<uint64_t>(number("lsn_events_processed"), 1);
  }
  const bool of_snapshot = !stored["snapshot"].text.empty() && stored["snapshot"].text != "false";
  offset.in_snapshot = !stored["incremental_snapshot_collections"].text.empty() ||
                       (of_snapshot && stored["snapshot_completed"].text != "true" &&
                        stored["last_snapshot_record"].text != "true");
  if (const uint64_t xid = number("txId");
      xid != 0 && !of_snapshot && type != "BEGIN" && type != "COMMIT") {
    offset.xid = static_cast<uint32_t>(xid);
  }
  RETURN_IF_ERROR(status);
  return offset;
}

std::string OffsetsRequest(const std::string& topic_prefix, Lsn commit_end) {
  const auto number = [](const char* name, uint64_t value) {
    return Node{Node::kBare, name, std::to_string(value)};
  };
  // The next change often starts exactly at `commit_end`, and Debezium before 3.7 would take it for
  // the last one sent. No change starts one byte earlier.
  const Node offset{.kind = Node::kMap,
                    .name = "offset",
                    .children = {number("lsn", commit_end.value - 1),
                                 number("lsn_proc", commit_end.value - 1),
                                 number("lsn_commit", commit_end.value),
                                 {Node::kText, "messageType", "COMMIT"}}};
  const Node partition{
      .kind = Node::kMap, .name = "partition", .children = {{Node::kText, "server", topic_prefix}}};
  const Node entry{.kind = Node::kMap, .children = {partition, offset}};
  const Node entries{.kind = Node::kList, .name = "offsets", .children = {entry}};
  return config::WriteJson({.kind = Node::kMap, .children = {entries}});
}

bool OffsetLocator::Covers(const pgoutput::Frame& frame) {
  if (frame.lsn != offset_.change) return frame.lsn < offset_.change;
  // A message's LSN is where it ends, and so that of the row after it.
  if (std::holds_alternative<pgoutput::LogicalMessage>(frame.message)) return true;
  return !offset_.change_is_message && ++seen_at_change_ <= offset_.done_at_change;
}

bool OffsetLocator::See(const relay::Item& item, relay::Position position,
                        const pgoutput::Frame& frame) {
  using Kind = relay::Item::Kind;
  if (item.kind == Kind::kBegin) {
    if (!offset_.xid && item.lsn >= offset_.commit_end) return false;
    // A message from outside any transaction begins without such a frame.
    const auto* const begin = std::get_if<pgoutput::Begin>(&frame.message);
    in_named_transaction_ =
        begin != nullptr && begin->xid == offset_.xid && offset_.change <= item.lsn;
    doubt_ |= item.lsn < offset_.commit_end;
    seen_.last.set_commit_lsn(item.lsn.value);
    seen_.last.set_commit_time_us(absl::ToUnixMicros(item.commit_time));
  } else if (item.kind == Kind::kEvent || item.kind == Kind::kOtherChange) {
    if (in_named_transaction_ && !Covers(frame)) {
      seen_.last.set_changes(position.ordinal - 1);
      proven_ = seen_;
      matched_ = true;
      return false;
    }
    ++seen_.changes;
  } else if (item.kind == Kind::kCommit &&
             (in_named_transaction_ || item.lsn == offset_.commit_end)) {
    proven_ = seen_;
    matched_ = true;
    return !in_named_transaction_;
  }
  return true;
}

}  // namespace walpost::debezium
