#include "health/systemd.h"

#ifdef WALPOST_SYSTEMD
#include <systemd/sd-daemon.h>
#endif

namespace walpost::health {

void SystemdWatchdog::Feed(absl::Time now, [[maybe_unused]] const char* state) {
  if (now < fed_ + absl::Seconds(1)) return;
  fed_ = now;
#ifdef WALPOST_SYSTEMD
  // A standby, or a relay that waits for a server, has started too. Saying so again is harmless.
  sd_notifyf(0, "READY=1\nWATCHDOG=1\nSTATUS=%s", state);
#endif
}

}  // namespace walpost::health
