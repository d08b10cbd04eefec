#pragma once

#include <set>
#include <string>
#include <vector>

#include "e2e/random/stage.h"

namespace walpost::test::explore {

// A table that holds an outbox's rows: the outbox itself, a partition or a child.
struct Relation {
  std::string table;
  std::string name;
  int part = 0;        // The value of the column `part` in its rows.
  bool added = false;  // After the outbox was set up.
};

// The DBA's tables and publication.
class Schema {
 public:
  explicit Schema(Stage& stage) : stage_(stage) {}

  // Creates an outbox in the set-up's shape, and names it in walpost's configuration.
  void CreateOutbox(const std::string& table);
  void CreatePublication();

  // Creates a descendant; or with `standalone`, a table that Attach makes one.
  Relation AddChild(const std::string& table, bool unlogged, bool standalone);
  void Attach(const Relation& child);
  // Drops or detaches it.
  void Remove(const Relation& child, bool drop);
  void Truncate(const std::string& table);
  // Renames the outbox, and puts an empty one in its place.
  void Swap(const std::string& table);

  const Args& tables() const { return tables_; }
  const std::vector<Relation>& relations() const { return relations_; }
  // Whether the relation with this OID ever was part of an outbox.
  bool WasOutbox(const std::string& oid) const { return oids_.contains(oid); }
  // Whether the server would put an insert into this relation in the slot now.
  bool Streams(const std::string& relation);
  // Whether the publication has this table by name.
  bool Lists(const std::string& table);

 private:
  void CreateTables(const std::string& table);
  void Record(const std::string& relation);
  void LoseRows(const EventFilter& filter);

  Stage& stage_;
  Args tables_;
  std::vector<Relation> relations_;
  std::set<std::string> oids_;
  int serial_ = 0;
};

}  // namespace walpost::test::explore
