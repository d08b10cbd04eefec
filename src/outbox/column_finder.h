#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "outbox/record.h"
#include "outbox/row.h"

namespace walpost::outbox {

// Finds a shape's columns by name, and remembers which were asked for. Errors are ConfigErrors.
class ColumnFinder {
 public:
  enum class Subject : uint8_t { kTable, kMessage };
  static constexpr std::string_view kUnknownType = "unknown";

  // A column is hidden, as if the table lacked it, where `hidden` is long enough and true.
  ColumnFinder(const TableShape& shape, Subject subject, std::vector<bool> hidden = {});

  // `key` is the configuration key that gave the name, after "outbox.". A name in other letter
  // case will do if only one column has it.
  absl::StatusOr<int> Require(std::string_view name, std::string_view key);

  // Null if the name is empty, or if the column is missing and either may be or is a message's.
  absl::StatusOr<std::optional<int>> Optional(std::string_view name, std::string_view key,
                                              bool may_be_missing = false);

  // The columns that have one of these names, whatever their case and underscores.
  std::vector<int> Named(std::initializer_list<std::string_view> names) const;

  int Use(int index);
  const std::vector<int>& used() const { return used_; }

  bool is_message() const { return subject_ == Subject::kMessage; }
  const TableShape& shape() const { return shape_; }
  const Column& column(int index) const { return shape_.columns[index]; }
  // Whether the column's type passes the test. A message's null member has every type.
  bool Holds(int index, bool (*is_type)(uint32_t oid)) const {
    return is_type(column(index).type_oid) || column(index).type_name == kUnknownType;
  }
  // As in: table "public.outbox".
  std::string Describe() const;
  absl::Status Ambiguous(const std::vector<int>& candidates, std::string_view key) const;
  absl::Status WrongType(int index, std::string_view key, std::string_view wanted) const;

 private:
  bool IsVisible(size_t index) const { return index >= hidden_.size() || !hidden_[index]; }
  std::optional<int> Find(std::string_view name, bool any_case) const;

  const TableShape& shape_;
  Subject subject_;
  std::vector<bool> hidden_;
  std::vector<int> used_;
};

// A cell's bytes, unless it is NULL or the table has no such column.
inline Bytes TextAt(Row row, std::optional<int> index) {
  if (!index || row[*index].kind == pgoutput::Cell::Kind::kNull) return std::nullopt;
  return row[*index].bytes;
}

}  // namespace walpost::outbox
