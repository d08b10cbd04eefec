#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/lsn.h"
#include "outbox/record.h"
#include "relay/facts.h"
#include "relay/position.h"

namespace walpost::relay {

// One step of the stream.
struct Item {
  enum class Kind : uint8_t {
    kNone,  // Nothing to read just now.
    kBegin,
    kEvent,
    kOtherChange,  // An insert, update or message that is no event. It still takes an ordinal.
    kNoise,        // Any other message. It only shows that the server is alive.
    kCommit,
    kKeepalive,
  };

  Kind kind = Kind::kNone;
  Lsn lsn;  // kBegin: where the commit starts. kCommit: where it ends. kKeepalive: the WAL end.
  absl::Time commit_time;        // kBegin. InfiniteFuture if it is not known.
  absl::Duration age;            // kBegin: from the commit to the sending, on the server's clock.
  bool reply_requested = false;  // kKeepalive.
  bool standing_by = false;      // kKeepalive: other pollers serve all of the keys.
  bool time_is_stable = true;    // kBegin: false if a second sending has another commit_time.
};

// Gives events in order, from a replication slot or from a polled table. What is not confirmed
// comes again after the next Open. Only Open, Inspect and a graceful Close may block. After an
// error the caller closes it, and may open it again.
class Source {
 public:
  virtual ~Source() = default;

  // Connects if need be. Fails with InUse if another process holds the slot. Gives false if there
  // is no slot that could be streamed from.
  virtual absl::StatusOr<bool> Open() = 0;
  // Asks the server afresh. Once Open has given true, it fails unless the slot is still ours.
  virtual absl::StatusOr<ServerFacts> Inspect() = 0;

  // Takes what is on record about whose changes are events: before the first Next, and whenever it
  // changes.
  virtual void Recall(const ControlState& control) = 0;
  // Never blocks.
  virtual absl::Status Next(Item& item) = 0;
  // The record of the last kEvent, valid until Next. It may be asked for again. The error is
  // Undeliverable if the fault is the event's.
  virtual absl::Status Map(Position position, outbox::Record& record) = 0;
  // Whether logical messages are part of the stream, and so take ordinals.
  virtual bool streams_messages() const = 0;

  // Never blocks. A zero `confirmed` moves nothing.
  virtual absl::Status Report(Lsn received, Lsn confirmed, bool request_reply) = 0;
  // The server hangs up if it gets no report for this long; zero if it never does.
  virtual absl::Duration report_timeout() const = 0;

  // With `gracefully`, waits briefly until the server has read the last report.
  virtual void Close(bool gracefully) = 0;

  // A polled table has no history to check, and its rows can change while they wait. A row that is
  // read again may have another position. The calls below tell of the last kEvent's row.
  virtual bool polls() const { return false; }
  virtual uint32_t row_version() const { return 0; }
  // It is given up, so it is neither marked nor read again.
  virtual void Skip() {}
  // It is about to be parked, so marking it is left to the quarantine. Gives its name.
  virtual std::string HandOver() { return {}; }
  // It was not dealt with, and is to be read afresh, like all after it.
  virtual void Rewind() {}
};

}  // namespace walpost::relay
