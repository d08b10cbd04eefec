#include "format/buffer.h"

namespace walpost::format {

void Buffer::Grow(size_t count) { storage_.resize(size_ + count + (size_ / 2) + 64); }

void Buffer::Release() {
  storage_.clear();
  storage_.shrink_to_fit();
}

}  // namespace walpost::format
