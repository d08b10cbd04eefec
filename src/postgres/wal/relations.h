#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "outbox/mapper.h"
#include "pgoutput/messages.h"
#include "postgres/catalog.h"

namespace walpost::postgres {

// Knows, for each table that a stream has announced, whether it is an outbox and how its rows map.
class Relations {
 public:
  struct Outbox {
    // Columns are bound by name for each Relation message, since the WAL is older than the table.
    absl::StatusOr<std::unique_ptr<outbox::Binding>> binding;
    size_t column_count = 0;
  };

  Relations(outbox::Mapper& mapper, std::string publication, std::vector<OutboxTable> tables)
      : mapper_(mapper), publication_(std::move(publication)), tables_(std::move(tables)) {}

  absl::Status Learn(const pgoutput::Relation& relation, Connection& catalog);
  // Null unless the table is an outbox or a part of one. Valid until the next Learn.
  const Outbox* Find(uint32_t oid) const {
    const auto found = outboxes_.find(oid);
    return found == outboxes_.end() ? nullptr : &found->second;
  }

 private:
  absl::StatusOr<const OutboxTable*> FindParent(const pgoutput::Relation& relation,
                                                Connection& catalog) const;

  outbox::Mapper& mapper_;
  const std::string publication_;
  const std::vector<OutboxTable> tables_;
  absl::node_hash_map<uint32_t, Outbox> outboxes_;
};

}  // namespace walpost::postgres
