#pragma once

#include <poll.h>

#include <atomic>
#include <span>

#include "absl/time/time.h"

namespace walpost {

// Sleeps until a descriptor is ready or the monotonic deadline, but for at most an hour. Negative
// descriptors are ignored.
void PollUntil(std::span<pollfd> descriptors, absl::Time deadline);

// A descriptor that any thread, or a signal handler, can make readable.
class Wakeup {
 public:
  Wakeup();
  ~Wakeup();
  Wakeup(const Wakeup&) = delete;
  Wakeup& operator=(const Wakeup&) = delete;

  void Notify() const;
  void Clear() const;
  // Sleeps until notified or the monotonic deadline, then clears.
  void WaitUntil(absl::Time deadline) const;
  int fd() const { return fd_; }

 private:
  int fd_;
};

// A request to stop, which stays raised. Whatever waits on a server also waits on one of these.
class StopFlag {
 public:
  void Raise() {
    raised_ = true;
    wakeup_.Notify();
  }
  bool raised() const { return raised_; }
  // Sleeps, and returns false if the flag is or becomes raised.
  bool Sleep(absl::Duration duration) const;
  // Sleeps until `work` is notified or the flag is raised.
  void SleepUntilNotified(const Wakeup& work) const;
  int fd() const { return wakeup_.fd(); }

 private:
  std::atomic<bool> raised_ = false;
  Wakeup wakeup_;
};

// From the first call on, SIGTERM and SIGINT raise this flag. A second signal ends the process.
const StopFlag& StopOnSignals();

}  // namespace walpost
