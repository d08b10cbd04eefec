#pragma once

#include <map>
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
  // The outbox that the relation with this OID ever was part of; empty if none.
  std::string OutboxOf(const std::string& oid) const {
    return outboxes_.contains(oid) ? outboxes_.at(oid) : "";
  }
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
  std::map<std::string, std::string> outboxes_;  // By OID.
  int serial_ = 0;
};

}  // namespace walpost::test::explore
