#include "base/clock.h"

#include <ctime>

namespace walpost {
namespace {

class RealClock final : public Clock {
 public:
  absl::Time Now() const override { return Read(CLOCK_MONOTONIC); }
  absl::Time WallNow() const override { return Read(CLOCK_REALTIME); }

 private:
  static absl::Time Read(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return absl::TimeFromTimespec(time);
  }
};

}  // namespace

const Clock& SystemClock() {
  static const RealClock kClock;
  return kClock;
}

}  // namespace walpost
