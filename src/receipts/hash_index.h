#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace walpost::receipts {

// Finds the items of a vector by their member `identity`, a hash that several may share. It takes
// about 8 bytes an item, where a general map would take several times that.
template <typename Item>
class HashIndex {
 public:
  explicit HashIndex(const std::vector<Item>& items) : items_(items) {}

  void Clear() {
    slots_.clear();
    indexed_ = 0;
  }

  // Gives `visit` the index of each item with this identity.
  template <typename Visit>
  void ForEach(uint64_t identity, Visit visit) {
    if (indexed_ < items_.size() || slots_.empty()) Extend();
    for (size_t slot = SlotOf(identity); slots_[slot] != kEmpty; slot = SlotOf(slot + 1)) {
      if (items_[slots_[slot]].identity == identity) visit(size_t{slots_[slot]});
    }
  }

 private:
  static constexpr uint32_t kEmpty = UINT32_MAX;

  size_t SlotOf(uint64_t hash) const { return hash & (slots_.size() - 1); }

  void Extend() {
    if (const size_t wanted = std::bit_ceil(items_.size() + (items_.size() / 2) + 1);
        wanted > slots_.size()) {
      slots_.assign(wanted, kEmpty);
      indexed_ = 0;
    }
    for (; indexed_ < items_.size(); ++indexed_) {
      size_t slot = SlotOf(items_[indexed_].identity);
      while (slots_[slot] != kEmpty) slot = SlotOf(slot + 1);
      slots_[slot] = indexed_;
    }
  }

  const std::vector<Item>& items_;
  std::vector<uint32_t> slots_;
  uint32_t indexed_ = 0;
};

}  // namespace walpost::receipts
