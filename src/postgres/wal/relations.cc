#include "postgres/wal/relations.h"

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "postgres/quote.h"
#include "relay/halt.h"

namespace walpost::postgres {
namespace {

std::optional<OutboxName> Get(const absl::flat_hash_map<uint32_t, OutboxName>& names,
                              uint32_t oid) {
  const auto found = names.find(oid);
  return found == names.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

Relations::Relations(ConfigProvider provider, outbox::Mapper& mapper,
                     const std::vector<OutboxTable>& tables)
    : mapper_(mapper), lookup_(std::move(provider)) {
  for (const OutboxTable& table : tables) outboxes_[table.oid] = {table.schema, table.name};
}

void Relations::Recall(const Roster* roster, const relay::Orders& orders) {
  for (const Roster::Outbox& outbox :
       (roster != nullptr ? *roster : Roster::default_instance()).outboxes()) {
    const OutboxName name =
        Get(outboxes_, outbox.oid()).value_or(OutboxName{outbox.schema(), outbox.name()});
    // The configuration may no longer name it.
    if (!mapper_.IsOutbox(name.schema, name.name)) continue;
    if (!outboxes_.contains(outbox.oid())) former_outboxes_[outbox.oid()] = name;
    for (const Roster::Relation& relation : outbox.relations()) parts_[relation.oid()] = name;
  }
  decisions_ = orders.decisions;
  for (auto& [oid, relation] : relations_) {
    if (relation.ownership.undecided) Settle(oid, relation);
  }
}

std::optional<OutboxName> Relations::OutboxOf(uint32_t oid) const {
  return outboxes_.contains(oid) ? Get(outboxes_, oid) : Get(former_outboxes_, oid);
}

void Relations::Announce(const pgoutput::Relation& relation, uint32_t xid) {
  announced_ = {relation.oid, {std::string(relation.schema), std::string(relation.name)}};
  RelationLookup::Question question{.oid = relation.oid, .xid = xid};
  for (const pgoutput::Attribute& attribute : relation.attributes) {
    question.columns.push_back(
        {std::string(attribute.name), attribute.type_oid, attribute.type_modifier});
  }
  if (!mapper_.IsOutbox(relation.schema, relation.name)) {
    for (const auto& [oid, name] : outboxes_) question.outboxes.push_back(oid);
    if (const std::optional<OutboxName> name = OutboxOf(relation.oid))
      question.former_name = Identifier(name->schema, name->name);
  }
  lookup_.Ask(std::move(question));
}

Lineage Relations::Trace(uint32_t oid, const outbox::TableShape& shape,
                         const RelationLookup::Answer& answer) const {
  Lineage lineage{.may_have_joined_since = answer.may_have_joined_since,
                  .itself = OutboxOf(oid),
                  .recorded = Get(parts_, oid),
                  .tie = answer.tie,
                  .announced_before = relations_.contains(oid)};
  if (mapper_.IsOutbox(shape.schema, shape.name)) {
    // Receipts go by the name of the whole, even if a pattern matches its parts too.
    lineage.named = lineage.recorded && !lineage.itself ? *lineage.recorded
                                                        : OutboxName{shape.schema, shape.name};
  }
  for (const auto& [ancestor, name] : answer.ancestors) {
    lineage.ancestor = mapper_.IsOutbox(name.schema, name.name) ? name : OutboxOf(ancestor);
    if (lineage.ancestor) break;
  }
  lineage.name_had_other_holder =
      answer.former_name_is_taken || std::ranges::any_of(former_outboxes_, [&](const auto& former) {
        return former.first != oid && former.second == lineage.itself;
      });
  // A table that lacks its parent's columns cannot have been its child. Having them shows nothing.
  if (answer.outbox_may_have_had_parts && !outboxes_.empty()) {
    const OutboxName& any = outboxes_.begin()->second;
    lineage.may_be_part = mapper_.Bind({any.schema, any.name, shape.columns}).ok();
  }
  return lineage;
}

absl::Status Relations::Learn() {
  std::optional<absl::StatusOr<RelationLookup::Answer>> taken = lookup_.Take();
  if (!taken) return absl::OkStatus();
  ASSIGN_OR_RETURN(RelationLookup::Answer answer, *std::move(taken));
  auto [oid, shape] = *std::exchange(announced_, std::nullopt);
  shape.columns = std::move(answer.columns);
  const Lineage lineage = Trace(oid, shape, answer);
  if (lineage.ancestor) parts_[oid] = *lineage.ancestor;
  Relation& relation = relations_[oid] = {std::move(shape), JudgeOwnership(lineage), nullptr};
  Settle(oid, relation);
  return absl::OkStatus();
}

void Relations::Settle(uint32_t oid, Relation& relation) {
  if (const auto order = decisions_.find(oid);
      relation.ownership.undecided && order != decisions_.end()) {
    const std::string& chosen = order->second.outbox();
    relation.ownership.undecided = !chosen.empty();
    for (const auto& [outbox_oid, name] : outboxes_) {
      if (name.Display() == chosen) relation.ownership = {name};
    }
  }
  const std::optional<OutboxName>& outbox = relation.ownership.outbox;
  if (!outbox) return;
  outbox::TableShape shape = relation.shape;
  shape.part_of = outbox->Display();
  if (!mapper_.IsOutbox(shape.schema, shape.name)) {
    shape.schema = outbox->schema;
    shape.name = outbox->name;
  }
  relation.binding = mapper_.Bind(shape);
}

absl::Status Relations::Undecided(uint32_t oid, const Relation& relation) {
  return relay::AsUndecided(
      Undeliverable("cannot tell whether rows of table %s were events",
                    Quoted(relation.shape.schema + "." + relation.shape.name))
          .Detail("The slot holds inserts into it, but it has since been dropped, detached or "
                  "attached, and nothing "
                  "shows whether it was part of the outbox at the time.")
          .Hint("If it was, run walpost decide %1$d outbox. If not, run walpost decide %1$d other.",
                oid));
}

}  // namespace walpost::postgres
