#pragma once

#include <map>
#include <optional>
#include <string>

#include "command/sender.h"
#include "postgres/wal/peek.h"
#include "quarantine/keeper.h"
#include "receipts/census.h"

namespace walpost::receipts {

// Makes first deliveries in the relay's stead, by the relay's rules: an event waits behind parked
// ones of its key, and one that cannot be sent is skipped only on an order. Hold the slot's lock.
class Courier {
 public:
  // All must outlive this. With `park_at`, a position that the relay has passed or will start from,
  // an event that cannot be sent is parked if the configuration says so.
  Courier(Connections& connections, const relay::Orders& orders, Lsn park_at = {})
      : connections_(connections), orders_(orders), park_at_(park_at), sender_(connections) {}

  // After an Undeliverable error, all before the event is delivered, and usable() tells whether
  // others may follow.
  absl::Status Send(const CensusRow& row);
  absl::Status Send(const postgres::PeekedEvent& event, bool several_tables);
  absl::Status Flush();

  bool usable() const { return !sender_.failed(); }
  Sender& sender() { return sender_; }
  uint64_t sent() const { return sender_.delivered(); }
  uint64_t parked() const { return parked_; }
  uint64_t skipped() const { return skipped_; }

 private:
  absl::Status Send(const outbox::Record& record, const absl::Status& fault, const SkipOrder* skip,
                    const std::string& name);
  absl::Status OpenQuarantine(bool create);
  absl::Status Park(const outbox::Record& record, Lsn lsn, const absl::Status& problem,
                    relay::ParkedEvent::Lacks lacks);

  Connections& connections_;
  const relay::Orders& orders_;
  const Lsn park_at_;
  Sender sender_;
  bool lanes_known_ = false;
  std::optional<postgres::Connection> parking_connection_;
  std::optional<quarantine::QuarantineKeeper> keeper_;
  std::map<std::string, relay::Lane> lanes_;
  std::string lane_;
  relay::QuarantineRequest to_park_;
  size_t bytes_to_park_ = 0;
  uint64_t ordinal_ = 0;
  uint64_t parked_ = 0;
  uint64_t skipped_ = 0;
};

}  // namespace walpost::receipts
