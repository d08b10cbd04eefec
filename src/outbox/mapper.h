#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/lsn.h"
#include "outbox/record.h"
#include "outbox/row.h"

namespace walpost {
class Config;
}

namespace walpost::outbox {

class EncryptedFields;
struct TopicRules;

// Where in the database's history an event lies.
struct Commit {
  absl::Time commit_time;
  Lsn commit_lsn;        // None for a row that was read from the table.
  uint64_t ordinal = 0;  // Its place in its transaction.
};

// Turns the rows of one table shape into records. Used by one thread at a time.
class Binding {
 public:
  virtual ~Binding() = default;

  // The record views the row and this binding, until the next call. The error is Undeliverable;
  // the record then still has its id, and whatever else could be worked out, but never plaintext
  // that should have been encrypted. A binary cell is accepted for bytea alone.
  virtual absl::Status Map(Row row, const Commit& commit, Record& record) = 0;

  // Applies outbox.on_update and outbox.send_key_changes, so most updates come back filtered.
  // `old_row` is empty if the server sent none.
  virtual absl::Status MapUpdate(Row old_row, Row row, const Commit& commit, Record& record) = 0;

  // Indexes of the columns that Map reads; the other cells may be left null.
  virtual const std::vector<int>& used_columns() const = 0;
};

// The one place where a row becomes a record, whichever way the row was read.
class Mapper {
 public:
  static absl::StatusOr<std::unique_ptr<Mapper>> Create(const Config& config,
                                                        const TopicRules& topics);
  virtual ~Mapper() = default;

  // Whether the configuration names this table as an outbox, or has a pattern that matches it.
  virtual bool IsOutbox(std::string_view schema, std::string_view table) const = 0;

  // Finds the configured columns by name. A missing or unusable one is a ConfigError. The binding
  // must not outlive this mapper.
  virtual absl::StatusOr<std::unique_ptr<Binding>> Bind(const TableShape& shape) = 0;

  // Whether logical messages can be events at all, and whether one with this prefix is.
  virtual bool wants_messages() const = 0;
  virtual bool IsOutboxMessage(std::string_view prefix) const = 0;
  // As Binding::Map, for a message whose content is a JSON object of column values.
  virtual absl::Status MapMessage(std::string_view prefix, std::string_view content,
                                  const Commit& commit, Record& record) = 0;

  // What all of its bindings have encrypted so far. Never null.
  virtual std::shared_ptr<const EncryptedFields> encrypted_fields() const = 0;
};

}  // namespace walpost::outbox
