#include "base/lsn.h"

#include <charconv>
#include <ostream>

#include "absl/strings/str_format.h"

namespace walpost {

std::optional<Lsn> Lsn::Parse(std::string_view text) {
  const char* const end = text.data() + text.size();
  uint32_t high = 0;
  uint32_t low = 0;
  const auto first = std::from_chars(text.data(), end, high, 16);
  if (first.ec != std::errc() || first.ptr == end || *first.ptr != '/') return std::nullopt;
  const auto second = std::from_chars(first.ptr + 1, end, low, 16);
  if (second.ec != std::errc() || second.ptr != end) return std::nullopt;
  return Lsn{uint64_t{high} << 32 | low};
}

std::string Lsn::ToString() const {
  return absl::StrFormat("%X/%X", value >> 32, value & 0xFFFFFFFF);
}

std::ostream& operator<<(std::ostream& out, Lsn lsn) { return out << lsn.ToString(); }

}  // namespace walpost
