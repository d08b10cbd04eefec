#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace walpost::pgoutput {

// Reads big-endian fields and never leaves its buffer. A read past the end yields zeros and is
// remembered, so that callers check once, after the last field.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view Bytes(size_t count) {
    if (count > rest_.size()) [[unlikely]] {
      overrun_ = true;
      rest_ = {};
      return {};
    }
    const std::string_view bytes(rest_.data(), count);
    rest_.remove_prefix(count);
    return bytes;
  }

  template <typename Integer>
  Integer Read() {
    const std::string_view bytes = Bytes(sizeof(Integer));
    if (bytes.empty()) return 0;
    uint64_t value = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof(Integer); ++i)
      value = value << 8 | static_cast<uint8_t>(bytes[i]);
    return static_cast<Integer>(value);
  }

  // Text that ends in a zero byte.
  std::string_view String() {
    const std::string_view text = Bytes(rest_.find('\0'));
    Bytes(1);
    return text;
  }

  size_t remaining() const { return rest_.size(); }
  bool overrun() const { return overrun_; }

 private:
  std::string_view rest_;
  bool overrun_ = false;
};

}  // namespace walpost::pgoutput
