#include "relay/feedback.h"

#include <algorithm>

#include "base/status.h"
#include "base/units.h"
#include "relay/source.h"

namespace walpost::relay {
namespace {

constexpr absl::Duration kLongestInterval = absl::Seconds(1);
// A server that is shutting down asks again the moment it is answered.
constexpr absl::Duration kShortestInterval = absl::Milliseconds(10);

absl::Duration ReportInterval(absl::Duration timeout) {
  return timeout == absl::ZeroDuration()
             ? kLongestInterval
             : std::clamp(timeout / 4, kShortestInterval, kLongestInterval);
}

}  // namespace

Feedback::Feedback(Source& source, Lsn start, absl::Duration patience, absl::Time now)
    : source_(source),
      interval_(ReportInterval(source.report_timeout())),
      patience_(patience),
      received_(start),
      confirmed_(start),
      reported_(now),
      heard_(now) {}

void Feedback::Received(Lsn position, bool reply_requested) {
  received_ = std::max(received_, position);
  reply_owed_ |= reply_requested;
}

absl::Time Feedback::deadline() const {
  return reported_ + (reply_owed_ ? kShortestInterval : interval_);
}

absl::Duration Feedback::silence(absl::Time now) const {
  // The question goes out with the first report after a quiet interval.
  return std::max(absl::ZeroDuration(), now - heard_ - 2 * interval_);
}

absl::Status Feedback::Step(Lsn confirmable, absl::Time now) {
  if (out_of_patience(now)) {
    return Outage("PostgreSQL has not answered for %s", HumanDuration(silence(now)))
        .Hint("Check the network, and whether the server is overloaded.");
  }
  if (confirmable == confirmed_ && now < deadline()) return absl::OkStatus();
  reported_ = now;
  RETURN_IF_ERROR(source_.Report(received_, confirmable, now - heard_ >= interval_));
  confirmed_ = confirmable;
  // A server that is shutting down waits until the flush position reaches what it sent, or the
  // write position if there is none. So this lets it go without waiting for Kafka, and moves
  // nothing.
  if (std::exchange(reply_owed_, false) && confirmed_ < received_) {
    return source_.Report(received_, Lsn{}, false);
  }
  return absl::OkStatus();
}

}  // namespace walpost::relay
