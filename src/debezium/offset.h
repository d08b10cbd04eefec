#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "config/document.h"
#include "pgoutput/messages.h"
#include "relay/source.h"
#include "walpost/checkpoint.pb.h"

// Debezium's stored offset, and what it means in the slot's stream. Pure.
namespace walpost::debezium {

struct Offset {
  static absl::StatusOr<Offset> Parse(const config::Node& stored);

  // The end of the last transaction whose commit Debezium had read. None before its first.
  Lsn commit_end;
  // If set, it stopped within or just before the commit of this transaction, after `change`.
  std::optional<uint32_t> xid;
  Lsn change;
  uint64_t done_at_change = 1;  // A COPY gives many rows one LSN.
  bool change_is_message = false;
  bool in_snapshot = false;
};

// The body of the request that has a connector carry on from a transaction's end.
std::string OffsetsRequest(const std::string& topic_prefix, Lsn commit_end);

// Finds the last change that an offset covers. Change LSNs are compared within its transaction
// only, since a later commit may hold lower ones. An offset that matches nothing in the stream may
// be of another history, and covers nothing.
class OffsetLocator {
 public:
  explicit OffsetLocator(const Offset& offset) : offset_(offset) {}

  // Takes the stream from the slot's position on. False once it has seen enough.
  bool See(const relay::Item& item, relay::Position position, const pgoutput::Frame& frame);

  const LastDelivered& last() const { return proven_.last; }
  uint64_t changes_covered() const { return proven_.changes; }
  // Whether the offset claims more than could be matched.
  bool in_doubt() const { return doubt_ && !matched_; }

 private:
  struct Cover {
    LastDelivered last;
    uint64_t changes = 0;
  };

  bool Covers(const pgoutput::Frame& frame);

  const Offset offset_;
  Cover seen_;
  Cover proven_;
  bool in_named_transaction_ = false;
  uint64_t seen_at_change_ = 0;
  bool doubt_ = false;
  bool matched_ = false;
};

}  // namespace walpost::debezium
