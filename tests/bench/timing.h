#pragma once

#include <functional>

#include "support/walpost.h"

namespace walpost::bench {

struct Timing {
  double seconds = 0;
  double peak_rss_mb = 0;
};

// Runs a command, and `meanwhile` every few milliseconds until it ends. Throws if it fails.
Timing Time(
    test::Walpost& walpost, const test::Args& command,
    const std::function<void()>& meanwhile = [] {});

}  // namespace walpost::bench
