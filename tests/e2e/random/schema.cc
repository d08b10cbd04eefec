#include "e2e/random/schema.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace walpost::test::explore {
namespace {

using Shape = Setup::Shape;

constexpr char kStreams[] = R"(
  SELECT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $2)
     AND (SELECT relpersistence = 'p' FROM pg_class WHERE oid = $1::regclass)
     AND EXISTS (
       SELECT FROM pg_publication JOIN pg_publication_tables USING (pubname)
       WHERE pubinsert AND to_regclass(schemaname || '.' || tablename) IN (
         SELECT $1::regclass UNION SELECT relid FROM pg_partition_ancestors($1::regclass)
         UNION SELECT relid FROM pg_partition_tree($1::regclass))))";

// A DBA's publication has updates and deletes too, which a table without a key would then refuse.
std::string Identity(const std::string& relation) {
  return "ALTER TABLE " + relation + " REPLICA IDENTITY FULL";
}

}  // namespace

void Schema::CreateOutbox(const std::string& table) {
  CreateTables(table);
  tables_.push_back(table);
  stage_.Set("outbox.tables", "public." + absl::StrJoin(tables_, ",public."));
}

void Schema::CreateTables(const std::string& table) {
  const Setup& setup = stage_.setup;
  stage_.Execute(absl::StrFormat(
      "CREATE TABLE %s (id %s NOT NULL, aggregatetype text NOT NULL, aggregateid text NOT NULL, "
      "payload jsonb, part int NOT NULL, created_at %s NOT NULL DEFAULT clock_timestamp()%s)%s",
      table, setup.integer_ids ? "bigint" : "uuid", setup.local_time ? "timestamp" : "timestamptz",
      setup.marker ? ", sent_at timestamptz" : "",
      setup.shape == Shape::kPartitioned           ? " PARTITION BY LIST (part)"
      : setup.shape == Shape::kPartitionedByMarker ? " PARTITION BY LIST (sent_at)"
                                                   : ""));
  Record(table);
  if (setup.shape != Shape::kPartitioned) relations_.push_back({table, table});
  if (setup.shape == Shape::kPartitionedByMarker) {
    for (const char* bounds : {"FOR VALUES IN (NULL)", "DEFAULT"}) {
      const std::string half = absl::StrCat(table, "_", ++serial_);
      stage_.Execute(absl::StrFormat("CREATE TABLE %s PARTITION OF %s %s", half, table, bounds));
      Record(half);
    }
  }
  const int children = setup.shape == Shape::kPartitioned ? 2 : setup.shape == Shape::kInherited;
  for (int i = 0; i < children; ++i) {
    AddChild(table, false, false);
    relations_.back().added = false;
  }
}

void Schema::Record(const std::string& relation) {
  stage_.db.Sql(Identity(relation));
  outboxes_[stage_.db.Value("SELECT $1::regclass::oid", {relation})] =
      relation.substr(0, relation.find('_'));
}

void Schema::CreatePublication() {
  using enum Setup::Publication;
  const Setup::Publication kind = stage_.setup.publication;
  if (kind == kOwn) return;
  const bool has_schemas = stage_.db.Number("SHOW server_version_num") >= 150000;
  stage_.Execute("CREATE PUBLICATION walpost FOR " +
                 (kind == kTables                  ? "TABLE " + absl::StrJoin(tables_, ", ")
                  : kind == kSchema && has_schemas ? "TABLES IN SCHEMA public"
                                                   : "ALL TABLES"));
}

Relation Schema::AddChild(const std::string& table, bool unlogged, bool standalone) {
  const int part = ++serial_;
  Relation child{table, absl::StrCat(table, "_", part), part, true};
  stage_.Execute(
      absl::StrFormat("CREATE %sTABLE %s %s; %s", unlogged ? "UNLOGGED " : "", child.name,
                      standalone ? "(LIKE " + table + " INCLUDING DEFAULTS)"
                      : stage_.setup.shape == Shape::kInherited
                          ? "() INHERITS (" + table + ")"
                          : absl::StrFormat("PARTITION OF %s FOR VALUES IN (%d)", table, part),
                      Identity(child.name)));
  Record(child.name);
  if (!standalone) relations_.push_back(child);
  return child;
}

void Schema::Attach(const Relation& child) {
  stage_.Execute(stage_.setup.shape == Shape::kInherited
                     ? absl::StrFormat("ALTER TABLE %s INHERIT %s", child.name, child.table)
                     : absl::StrFormat("ALTER TABLE %s ATTACH PARTITION %s FOR VALUES IN (%d)",
                                       child.table, child.name, child.part));
  relations_.push_back(child);
}

void Schema::Remove(const Relation& child, bool drop) {
  stage_.Execute(
      drop ? "DROP TABLE " + child.name
      : stage_.setup.shape == Shape::kInherited
          ? absl::StrFormat("ALTER TABLE %s NO INHERIT %s", child.name, child.table)
          : absl::StrFormat("ALTER TABLE %s DETACH PARTITION %s", child.table, child.name));
  const std::string name = child.name;
  LoseRows([&](const Event& event) { return event.relation == name; });
  std::erase_if(relations_, [&](const Relation& other) { return other.name == name; });
}

void Schema::Truncate(const std::string& table) {
  stage_.Execute("TRUNCATE " + table);
  LoseRows([&](const Event& event) { return event.table == table; });
}

void Schema::Swap(const std::string& table) {
  const bool listed = Lists(table);
  stage_.Execute(absl::StrFormat("ALTER TABLE %s RENAME TO %s_old%d", table, table, ++serial_));
  LoseRows([&](const Event& event) { return event.table == table; });
  std::erase_if(relations_, [&](const Relation& other) { return other.table == table; });
  CreateTables(table);
  if (listed) stage_.Execute("ALTER PUBLICATION walpost ADD TABLE " + table);
}

void Schema::LoseRows(const EventFilter& filter) {
  for (Event* event : stage_.oracle.Where(filter)) event->row = Event::Row::kGoneWithTable;
}

bool Schema::Streams(const std::string& relation) {
  return stage_.db.Holds(kStreams, {relation, stage_.name});
}

bool Schema::Lists(const std::string& table) {
  return stage_.db.Holds("SELECT true FROM pg_publication_rel WHERE prrelid = $1::regclass",
                         {table});
}

}  // namespace walpost::test::explore
