#include "bench/timing.h"

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <thread>

namespace walpost::bench {

Timing Time(test::Walpost& walpost, const test::Args& command,
            const std::function<void()>& meanwhile) {
  using Clock = std::chrono::steady_clock;
  using std::chrono::milliseconds;
  const Clock::time_point start = Clock::now();
  test::Process& process = walpost.Start(command);
  Timing timing;
  for (; process.Running(); std::this_thread::sleep_for(milliseconds(4))) {
    timing.peak_rss_mb = std::max(timing.peak_rss_mb, process.PeakRssBytes() / 1e6);
    meanwhile();
  }
  timing.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  if (process.Wait().exit_code != 0) throw std::runtime_error(command[0] + ": " + process.err());
  return timing;
}

}  // namespace walpost::bench
