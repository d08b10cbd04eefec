#pragma once

#include <string>

#include "postgres/connection.h"
#include "quarantine/tables.h"
#include "relay/quarantine_store.h"

namespace walpost::quarantine {

// Carries out the relay's requests on the quarantine table. It blocks, so it runs beside the relay.
class QuarantineKeeper {
 public:
  // Creates the tables if they are missing. The connection must outlive the result. `polled` are
  // the tables whose rows are marked as their events leave.
  static absl::StatusOr<QuarantineKeeper> Open(postgres::Connection& connection,
                                               const Config& config,
                                               std::vector<postgres::MarkedTable> polled = {});

  absl::StatusOr<relay::QuarantineReply> Carry(const relay::QuarantineRequest& request);

 private:
  QuarantineKeeper(postgres::Connection& connection, QuarantineTables tables, std::string relay,
                   std::vector<postgres::MarkedTable> polled)
      : connection_(connection),
        tables_(std::move(tables)),
        relay_(std::move(relay)),
        polled_(std::move(polled)) {}

  absl::Status CreateTables();
  absl::Status CheckTables();
  absl::Status AddPolledRows();
  absl::Status Change(const relay::QuarantineRequest& request);
  absl::Status ReadLanes(relay::QuarantineReply& reply);
  absl::Status Release(relay::Position through, relay::QuarantineReply& reply);
  // Fills in the tables, and gives the relay's name as $1.
  absl::StatusOr<postgres::Result> Query(const std::string& sql,
                                         postgres::Connection::Parameters parameters = {});

  postgres::Connection& connection_;
  QuarantineTables tables_;
  std::string relay_;
  std::vector<postgres::MarkedTable> polled_;
  uint64_t count_ = 0;
  absl::Time next_count_ = absl::InfinitePast();
};

}  // namespace walpost::quarantine
