#include "postgres/wal/relations.h"

#include <glog/logging.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::postgres {
namespace {

// Whether the table is published in its own right, then a row for each of its ancestors.
constexpr const char* kLineage = R"sql(
WITH RECURSIVE line(oid) AS (
  SELECT $1::oid UNION SELECT inhparent FROM pg_inherits JOIN line ON inhrelid = line.oid)
SELECT line.oid, EXISTS (
  SELECT FROM pg_class c JOIN pg_publication p ON p.pubname = $2 WHERE c.oid = $1
  AND c.oid IN (SELECT relid FROM pg_get_publication_tables(p.pubname)))
FROM line)sql";

bool HasColumnsOf(const pgoutput::Relation& relation, const outbox::TableShape& shape) {
  return std::ranges::all_of(relation.attributes, [&](const pgoutput::Attribute& attribute) {
    return std::ranges::count(shape.columns, attribute.name, &outbox::Column::name) > 0;
  });
}

}  // namespace

// Unless a publication says otherwise, rows arrive under the name of their partition.
absl::StatusOr<const OutboxTable*> Relations::FindParent(const pgoutput::Relation& relation,
                                                         Connection& catalog) const {
  if (std::ranges::none_of(tables_, &OutboxTable::has_children)) return nullptr;
  ASSIGN_OR_RETURN(const Result line,
                   catalog.Query(kLineage, {absl::StrCat(relation.oid), publication_}));
  for (const Result::Row ancestor : line) {
    const auto parent = std::ranges::find(tables_, ancestor.Oid(0), &OutboxTable::oid);
    if (parent != tables_.end()) return &*parent;
  }
  if (line[0].Bool(1)) return nullptr;
  // It was published then and is not now: a partition since dropped or detached, or not yet
  // visible.
  for (const OutboxTable& table : tables_) {
    if (!table.has_children) continue;
    ASSIGN_OR_RETURN(const outbox::TableShape shape, DescribeTable(catalog, table));
    if (HasColumnsOf(relation, shape) && 2 * relation.attributes.size() > shape.columns.size())
      return &table;
  }
  return nullptr;
}

absl::Status Relations::Learn(const pgoutput::Relation& relation, Connection& catalog) {
  outbox::TableShape shape{std::string(relation.schema), std::string(relation.name)};
  if (!mapper_.IsOutbox(shape.schema, shape.name)) {
    // A renamed table keeps its OID.
    const auto renamed = std::ranges::find(tables_, relation.oid, &OutboxTable::oid);
    const OutboxTable* table = renamed == tables_.end() ? nullptr : &*renamed;
    if (table == nullptr) {
      ASSIGN_OR_RETURN(table, FindParent(relation, catalog));
    }
    if (table != nullptr) {
      shape = {table->schema, table->name};
    } else if (!outboxes_.contains(relation.oid)) {
      VLOG(1) << "table " << Quoted(shape.schema + "." + shape.name)
              << " is published but is no outbox";
      return absl::OkStatus();
    }
  }
  ASSIGN_OR_RETURN(shape.columns, DescribeColumns(catalog, relation.oid, relation.attributes));
  outboxes_.insert_or_assign(relation.oid, Outbox{mapper_.Bind(shape), shape.columns.size()});
  return absl::OkStatus();
}

}  // namespace walpost::postgres
