#pragma once

#include <compare>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

namespace walpost {

// A position in PostgreSQL's write-ahead log. Zero means "none".
struct Lsn {
  uint64_t value = 0;

  // Reads PostgreSQL's spelling, such as 16/B374D848.
  static std::optional<Lsn> Parse(std::string_view text);
  std::string ToString() const;

  explicit operator bool() const { return value != 0; }
  auto operator<=>(const Lsn&) const = default;
};

// Bytes of WAL from `from` to `to`; zero if `to` is the earlier.
inline uint64_t BytesBetween(Lsn from, Lsn to) { return to > from ? to.value - from.value : 0; }

std::ostream& operator<<(std::ostream& out, Lsn lsn);

}  // namespace walpost
