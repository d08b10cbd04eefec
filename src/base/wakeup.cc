#include "base/wakeup.h"

#include <glog/logging.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/clock.h"

namespace walpost {

void PollUntil(std::span<pollfd> descriptors, absl::Time deadline) {
  const timespec timeout =
      absl::ToTimespec(std::clamp(deadline - MonotonicNow(), absl::ZeroDuration(), absl::Hours(1)));
  ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr);
}

Wakeup::Wakeup() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) { PCHECK(fd_ >= 0); }
Wakeup::~Wakeup() { close(fd_); }

void Wakeup::Notify() const { eventfd_write(fd_, 1); }

void Wakeup::Clear() const {
  eventfd_t count = 0;
  eventfd_read(fd_, &count);
}

void Wakeup::WaitUntil(absl::Time deadline) const {
  pollfd descriptor{fd_, POLLIN};
  PollUntil({&descriptor, 1}, deadline);
  Clear();
}

void StopFlag::SleepUntilNotified(const Wakeup& work) const {
  std::array descriptors = {pollfd{work.fd(), POLLIN}, pollfd{fd(), POLLIN}};
  PollUntil(descriptors, absl::InfiniteFuture());
}

bool StopFlag::Sleep(absl::Duration duration) const {
  pollfd descriptor{fd(), POLLIN};
  const absl::Time deadline = MonotonicNow() + duration;
  while (!raised() && MonotonicNow() < deadline) PollUntil({&descriptor, 1}, deadline);
  return !raised();
}

const StopFlag& StopOnSignals() {
  static auto* const kFlag = new StopFlag;
  struct sigaction action{};
  action.sa_handler = [](int signal) {
    if (kFlag->raised()) _exit(128 + signal);
    kFlag->Raise();
  };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  return *kFlag;
}

}  // namespace walpost
