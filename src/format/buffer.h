#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace walpost::format {

// Bytes built anew for each event, in memory that is kept. Unlike std::string's, its appends are
// inlined and can write in place. Growing it invalidates views.
class Buffer {
 public:
  // The most room that an append asks for beyond what it writes.
  static constexpr size_t kSlack = 32;

  // Lets go of the memory that one huge event took, once a small one has followed it.
  void Clear() {
    if (storage_.size() > kKeptBytes && size_ < kKeptBytes / 2) [[unlikely]] {
      Release();
    }
    size_ = 0;
  }

  // Room for `count` more bytes; Advance says how many were written.
  char* Reserve(size_t count) {
    if (storage_.size() - size_ < count) [[unlikely]] {
      Grow(count);
    }
    return storage_.data() + size_;
  }
  void Advance(size_t count) { size_ += count; }

  void Append(char c) {
    *Reserve(1) = c;
    ++size_;
  }
  void Append(std::string_view text) {
    if (text.empty()) return;
    std::memcpy(Reserve(text.size()), text.data(), text.size());
    size_ += text.size();
  }
  // As Append, for a text that may be read up to `readable_end`. A short one is then copied at a
  // fixed size, which needs no call.
  void AppendPart(std::string_view text, const char* readable_end) {
    if (text.size() > kSlack || static_cast<size_t>(readable_end - text.data()) < kSlack) {
      Append(text);
      return;
    }
    std::memcpy(Reserve(kSlack), text.data(), kSlack);
    size_ += text.size();
  }
  void AppendInteger(int64_t value) {
    constexpr size_t kMaxLength = 20;
    char* start = Reserve(kMaxLength);
    size_ += static_cast<size_t>(std::to_chars(start, start + kMaxLength, value).ptr - start);
  }
  void Truncate(size_t size) { size_ = size; }

  size_t size() const { return size_; }
  // Its data is never null, which librdkafka would take for a null value.
  std::string_view view() const { return {storage_.data(), size_}; }

 private:
  static constexpr size_t kKeptBytes = size_t{1} << 20;

  void Grow(size_t count);
  void Release();

  std::string storage_;
  size_t size_ = 0;
};

}  // namespace walpost::format
