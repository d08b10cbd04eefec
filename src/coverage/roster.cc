#include "coverage/roster.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "base/text.h"
#include "postgres/quote.h"
#include "receipts/vantage.h"

namespace walpost::coverage {
namespace {

using Obstacle = relay::RelationFacts::Obstacle;

struct Entry {
  const Roster::Outbox* outbox = nullptr;
  const Roster::Relation* relation = nullptr;
};

// Those that have not left.
absl::flat_hash_map<uint32_t, Entry> Members(const Roster& roster) {
  absl::flat_hash_map<uint32_t, Entry> members;
  for (const Roster::Outbox& outbox : roster.outboxes()) {
    for (const Roster::Relation& relation : outbox.relations()) {
      if (relation.left_by() == 0) members[relation.oid()] = {&outbox, &relation};
    }
  }
  return members;
}

// The slot may still hold changes of a relation that has left.
void KeepLeavers(const Roster& known, const relay::ServerFacts& server, Roster& roster) {
  absl::flat_hash_set<uint32_t> present;
  for (const relay::RelationFacts& relation : server.relations) present.insert(relation.oid);
  for (const Roster::Outbox& before : known.outboxes()) {
    for (Roster::Relation relation : before.relations()) {
      if (present.contains(relation.oid())) continue;
      if (relation.left_by() == 0) relation.set_left_by(server.wal_end.value);
      // After a crash the slot can move back, but not past where it restarts.
      if (server.slot && server.slot->restart > Lsn{relation.left_by()}) continue;
      auto& outboxes = *roster.mutable_outboxes();
      const auto found = std::ranges::find(outboxes, before.oid(), &Roster::Outbox::oid);
      if (found != outboxes.end()) {
        *found->add_relations() = relation;
        continue;
      }
      Roster::Outbox& outbox = *outboxes.Add() = before;
      outbox.clear_relations();
      *outbox.add_relations() = relation;
    }
  }
}

}  // namespace

Roster UpdateRoster(const Roster* known, const relay::ServerFacts& server, Roster::Duty first_duty,
                    int64_t receipts_since_us, absl::Time now) {
  const Roster& before = known != nullptr ? *known : Roster::default_instance();
  const absl::flat_hash_map<uint32_t, Entry> members = Members(before);
  absl::flat_hash_set<std::pair<std::string, std::string>> names;
  for (const auto& [oid, entry] : members)
    names.emplace(entry.outbox->schema(), entry.outbox->name());
  Roster roster = before;
  roster.clear_outboxes();
  roster.set_system_id(server.origin.system_id());
  roster.set_database(server.origin.database());
  roster.set_receipts_since_us(receipts_since_us);
  const bool had_spell_without_receipts =
      known != nullptr && receipts_since_us != before.receipts_since_us();
  const relay::RelationFacts* root = nullptr;
  Roster::Duty newcomers = first_duty;
  for (const relay::RelationFacts& facts : server.relations) {
    const auto found = members.find(facts.oid);
    if (facts.oid == facts.outbox_oid) {
      root = &facts;
      Roster::Outbox& outbox = *roster.add_outboxes();
      outbox.set_oid(facts.oid);
      outbox.set_schema(facts.schema);
      outbox.set_name(facts.name);
      outbox.set_columns(facts.columns);
      // A table that takes over an outbox's name brings copies of rows, which have their receipts.
      newcomers = found != members.end()                       ? Roster::SEND_ALL
                  : known == nullptr                           ? first_duty
                  : names.contains({facts.schema, facts.name}) ? Roster::SEND_MISSING
                                                               : Roster::ADOPTED;
    }
    Roster::Relation& relation = *roster.mutable_outboxes()->rbegin()->add_relations();
    if (found == members.end()) {
      relation.set_oid(facts.oid);
      relation.set_filenode(facts.filenode);
      relation.set_duty(had_spell_without_receipts && newcomers != Roster::ADOPTED
                            ? Roster::INHERITED
                            : newcomers);
    } else {
      relation = *found->second.relation;
      const bool reshaped = receipts::IsReshaped(*found->second.outbox, *root);
      if (reshaped) roster.set_reshaped_at_us(absl::ToUnixMicros(now));
      // Rows may have been sent that have no matching receipt.
      if (reshaped || (had_spell_without_receipts && relation.stamp() != 0)) {
        relation.clear_stamp();
        relation.set_duty(Roster::INHERITED);
      }
    }
    if (facts.obstacle != Obstacle::kNone && relation.stamp() == 0 &&
        relation.duty() != Roster::ADOPTED)
      relation.set_duty(Roster::SEND_ALL);
  }
  KeepLeavers(before, server, roster);
  return roster;
}

std::vector<Unchecked> FindUnchecked(const Roster& roster, const relay::ServerFacts& server) {
  const absl::flat_hash_map<uint32_t, Entry> members = Members(roster);
  std::vector<Unchecked> unchecked;
  for (const relay::RelationFacts& facts : server.relations) {
    if (facts.obstacle != Obstacle::kNone) continue;
    const auto found = members.find(facts.oid);
    if (found == members.end()) {
      unchecked.push_back({&facts, Roster::SEND_ALL});
    } else if (found->second.relation->stamp() != facts.stamp) {
      unchecked.push_back({&facts, found->second.relation->duty()});
    }
  }
  return unchecked;
}

void MarkChecked(const std::vector<Unchecked>& checked, Roster& roster) {
  absl::flat_hash_map<uint32_t, const relay::RelationFacts*> facts;
  for (const Unchecked& one : checked) facts[one.relation->oid] = one.relation;
  for (Roster::Outbox& outbox : *roster.mutable_outboxes()) {
    for (Roster::Relation& relation : *outbox.mutable_relations()) {
      const auto found = facts.find(relation.oid());
      if (found == facts.end()) continue;
      relation.set_stamp(found->second->stamp);
      relation.set_filenode(found->second->filenode);
      relation.clear_duty();
    }
  }
}

void MarkAll(Roster::Duty duty, Roster& roster) {
  for (Roster::Outbox& outbox : *roster.mutable_outboxes()) {
    for (Roster::Relation& relation : *outbox.mutable_relations()) {
      if (relation.stamp() != 0) relation.set_duty(duty);
      relation.clear_stamp();
    }
  }
}

absl::Status FindObstacle(const relay::ServerFacts& server) {
  for (const relay::RelationFacts& relation : server.relations) {
    if (relation.obstacle == Obstacle::kNone) continue;
    const std::string sql = postgres::Identifier(relation.schema, relation.name);
    const auto stopped = [&](const char* why) {
      return Failure("table %s is part of the outbox, but %s",
                     Quoted(relation.schema + "." + relation.name), why)
          .Detail("Its rows stay in it, unsent. The relay sends them once that is mended.");
    };
    if (relation.obstacle == Obstacle::kUnlogged)
      return stopped("is unlogged").Hint("Run ALTER TABLE %s SET LOGGED.", sql);
    if (relation.obstacle == Obstacle::kForeign) {
      return stopped("is a foreign table")
          .Hint("Detach it from the outbox, and insert its unsent rows into an ordinary part.");
    }
    return stopped("is not published")
        .Hint("Run ALTER PUBLICATION %s ADD TABLE ONLY %s.",
              postgres::Identifier(server.origin.publication()), sql);
  }
  return absl::OkStatus();
}

}  // namespace walpost::coverage
