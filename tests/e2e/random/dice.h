#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace walpost::test::explore {

// Chance that a seed repeats on every machine, which the standard distributions do not promise.
class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  uint32_t Roll() { return engine_(); }
  int Below(size_t count) { return static_cast<int>(engine_() % count); }
  bool OneIn(size_t count) { return Below(count) == 0; }

  template <typename Range>
  auto& From(Range& range) {
    return *std::next(std::begin(range), Below(std::size(range)));
  }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return From(choices);
  }

 private:
  std::mt19937 engine_;
};

}  // namespace walpost::test::explore
