#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "format/buffer.h"
#include "format/json_document.h"
#include "outbox/mapper.h"

namespace walpost::outbox {

struct Rules;

// Reads a logical message's JSON object as a row, whose members are the columns, and maps that.
class MessageMapper {
 public:
  explicit MessageMapper(const Rules& rules) : rules_(rules) {}

  absl::Status Map(std::string_view prefix, std::string_view content, const Commit& commit,
                   Record& record);

 private:
  absl::Status ReadRow(std::string_view prefix, std::string_view content);
  absl::StatusOr<Binding*> BindingFor(std::string_view prefix);

  const Rules& rules_;
  format::JsonDocument document_;
  format::Buffer decoded_;
  std::vector<pgoutput::Cell> cells_;
  format::Buffer signature_;  // The prefix, and the members' names and types.
  absl::flat_hash_map<std::string, std::unique_ptr<Binding>> bindings_;
};

}  // namespace walpost::outbox
