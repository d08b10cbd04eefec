#pragma once

#include "format/buffer.h"
#include "outbox/record.h"

namespace walpost::standard_output {

// Appends the record as one JSON object and a line end. Bytes that are not UTF-8 go as base64,
// under a name that ends in _base64.
void AppendJsonLine(const outbox::Record& record, format::Buffer& out);

}  // namespace walpost::standard_output
