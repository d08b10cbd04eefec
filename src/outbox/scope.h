#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "format/pattern.h"
#include "outbox/row.h"
#include "outbox/table_name.h"

namespace walpost {
class OutboxConfig;
}

namespace walpost::outbox {

// Which tables, columns and logical messages the configuration takes in.
class Scope {
 public:
  static absl::StatusOr<Scope> Create(const OutboxConfig& config);

  bool HasTable(std::string_view schema, std::string_view table) const;
  std::vector<bool> HiddenColumns(const TableShape& shape) const;
  bool wants_messages() const { return !prefix_.empty() || !prefixes_.include.empty(); }
  bool HasMessage(std::string_view prefix) const;

 private:
  struct Filter {
    std::vector<format::Pattern> include;  // Everything, if empty.
    std::vector<format::Pattern> exclude;

    bool Passes(std::string_view name) const;
  };

  std::vector<TableName> names_;
  std::string prefix_;
  Filter tables_;
  Filter schemas_;
  Filter columns_;
  Filter prefixes_;
};

}  // namespace walpost::outbox
