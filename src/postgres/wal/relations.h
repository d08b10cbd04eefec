#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "outbox/mapper.h"
#include "pgoutput/messages.h"
#include "postgres/catalog.h"
#include "postgres/wal/relation_lookup.h"
#include "relay/control_state.h"

namespace walpost::postgres {

// Knows, for each table that a stream has announced, whether its changes are events and how its
// rows map. No call blocks.
class Relations {
 public:
  struct Relation {
    // Its changes are events, or may be.
    bool matters() const { return ownership.outbox || ownership.undecided; }

    outbox::TableShape shape;  // As announced, since the WAL is older than the table.
    Ownership ownership;
    absl::StatusOr<std::unique_ptr<outbox::Binding>> binding;
  };

  // `tables` are the outboxes as the catalog has them now.
  Relations(ConfigProvider provider, outbox::Mapper& mapper,
            const std::vector<OutboxTable>& tables);

  void Recall(const Roster* roster, const relay::Orders& orders);

  // Starts to find out about a relation, which transaction `xid` is about to change.
  void Announce(const pgoutput::Relation& relation, uint32_t xid);
  // True until that has ended. The stream must wait meanwhile, for fd().
  bool learning() const { return announced_.has_value(); }
  absl::Status Learn();
  int fd() const { return lookup_.fd(); }

  // Null unless it matters. The pointer lasts as long as this object.
  const Relation* Find(uint32_t oid) const {
    const auto found = relations_.find(oid);
    return found == relations_.end() || !found->second.matters() ? nullptr : &found->second;
  }
  // The error for a change to an undecided relation.
  static absl::Status Undecided(uint32_t oid, const Relation& relation);

 private:
  std::optional<OutboxName> OutboxOf(uint32_t oid) const;
  Lineage Trace(uint32_t oid, const outbox::TableShape& shape,
                const RelationLookup::Answer& answer) const;
  void Settle(uint32_t oid, Relation& relation);

  outbox::Mapper& mapper_;
  RelationLookup lookup_;
  absl::flat_hash_map<uint32_t, OutboxName> outboxes_;
  absl::flat_hash_map<uint32_t, OutboxName> former_outboxes_;
  absl::flat_hash_map<uint32_t, OutboxName> parts_;  // On record, or seen by this stream.
  std::map<uint32_t, TableOrder> decisions_;
  std::optional<std::pair<uint32_t, outbox::TableShape>> announced_;
  absl::node_hash_map<uint32_t, Relation> relations_;
};

}  // namespace walpost::postgres
