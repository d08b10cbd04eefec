#pragma once

#include <chrono>
#include <thread>

namespace walpost::test {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using Duration = std::chrono::milliseconds;

// Generous, because only a failing test waits it out and CI machines are busy.
inline constexpr Duration kPatience = 60s;

// Polls until `condition` holds. False if it still does not at the deadline.
template <typename Condition>
[[nodiscard]] bool WaitFor(Condition condition, Duration deadline = kPatience) {
  const auto end = std::chrono::steady_clock::now() + deadline;
  for (Duration pause = 2ms; !condition(); pause += pause < 50ms ? 2ms : 0ms) {
    if (std::chrono::steady_clock::now() >= end) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace walpost::test
