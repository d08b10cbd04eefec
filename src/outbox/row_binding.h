#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "outbox/column_finder.h"
#include "outbox/mapper.h"

namespace walpost::outbox {

struct Rules;

// Binds the rules, which must outlive the result, to a table or to the members of a message.
absl::StatusOr<std::unique_ptr<Binding>> BindRows(const Rules& rules, const TableShape& shape,
                                                  ColumnFinder::Subject subject);

// Empties a record, keeping its memory.
void Reset(Record& record);

}  // namespace walpost::outbox
