#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "absl/time/time.h"
#include "base/lsn.h"
#include "pgoutput/cell.h"

// What a walsender says under pgoutput's protocol version 1. Views point into the frame that was
// decoded, and spans into the decoder; both last until its next call.
namespace walpost::pgoutput {

struct Keepalive {
  Lsn wal_end;  // How far the sender has decoded.
  bool reply_requested = false;
};

struct Begin {
  Lsn commit_lsn;  // Where the commit record starts.
  absl::Time commit_time;
  uint32_t xid = 0;
};

struct Commit {
  Lsn commit_lsn;
  Lsn end_lsn;  // Where the commit record ends: the position to confirm.
};

struct Attribute {
  std::string_view name;
  uint32_t type_oid = 0;
  int32_t type_modifier = -1;
};

struct Relation {
  uint32_t oid = 0;
  std::string_view schema;
  std::string_view name;
  std::span<const Attribute> attributes;
};

struct Insert {
  uint32_t relation_oid = 0;
  std::span<const Cell> cells;
};

struct Update {
  uint32_t relation_oid = 0;
  std::span<const Cell>
      old_cells;  // Empty unless the key changed or the identity is the whole row.
  std::span<const Cell> cells;
};

// From pg_logical_emit_message.
struct LogicalMessage {
  bool transactional = false;
  std::string_view prefix;
  std::string_view content;
  Lsn end_lsn;
};

// A delete, truncate, origin or type: well formed, but never an event.
struct Other {
  char tag = 0;
};

struct Frame {
  Lsn lsn;  // Of a change. Changes do not arrive in this order, and several may share one.
  absl::Time send_time;
  std::variant<Other, Keepalive, Begin, Commit, Relation, Insert, Update, LogicalMessage> message;
};

}  // namespace walpost::pgoutput
