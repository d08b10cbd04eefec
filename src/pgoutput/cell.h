#pragma once

#include <cstdint>
#include <string_view>

namespace walpost::pgoutput {

// One column of one row. The bytes belong to whoever read the row.
struct Cell {
  enum class Kind : uint8_t {
    kNull,
    kText,
    kBinary,     // The type's binary send format.
    kUnchanged,  // An out-of-line value that the server did not send.
  };

  Kind kind = Kind::kNull;
  std::string_view bytes;
};

}  // namespace walpost::pgoutput
