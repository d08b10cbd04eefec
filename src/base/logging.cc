#include "base/logging.h"

#include <glog/logging.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <deque>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/wakeup.h"

namespace walpost {
namespace {

constexpr absl::Duration kFoldWindow = absl::Minutes(1);
constexpr size_t kMostRemembered = 256;
// Masking a very short secret would shred ordinary words, and so give it away.
constexpr size_t kShortestMasked = 6;

struct Secrets {
  std::mutex mutex;
  std::deque<std::string> values;
};

Secrets& KnownSecrets() {
  static auto* const kSecrets = new Secrets;
  return *kSecrets;
}

class StderrSink final : public google::LogSink {
 public:
  void Configure(bool json) { json_ = json; }

  void send(google::LogSeverity severity, const char* /*path*/, const char* /*file*/, int /*line*/,
            const google::LogMessageTime& /*time*/, const char* message, size_t size) override {
    const std::string text = Printable(WithoutSecrets(std::string(message, size)));
    const std::scoped_lock lock(mutex_);
    // Information marks changes of state, and each of those matters.
    if (severity == google::GLOG_INFO) return Write(severity, text, 0);
    if (recent_.size() > kMostRemembered) recent_.clear();
    Repeat& repeat = recent_[text];
    if (MonotonicNow() - repeat.written < kFoldWindow) {
      ++repeat.folded;
      return;
    }
    Write(severity, text, repeat.folded);
    repeat = {MonotonicNow(), 0};
  }

 private:
  struct Repeat {
    absl::Time written = absl::InfinitePast();
    int folded = 0;
  };

  void Write(int severity, const std::string& text, int folded) {
    if (const int dropped = std::exchange(dropped_, 0); dropped > 0) {
      Write(google::GLOG_WARNING,
            absl::StrFormat("lost %d lines while the log was not being read", dropped), 0);
      if (dropped_ > 0) {
        dropped_ = dropped + 1;
        return;
      }
    }
    static constexpr std::array kLevels = {"info", "warning", "error", "fatal"};
    const std::string time = HumanTime(absl::Now());
    std::string line;
    if (json_) {
      line = absl::StrFormat(R"({"time":"%s","level":"%s","message":"%s")", time, kLevels[severity],
                             absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}));
      line += folded > 0 ? absl::StrFormat(R"(,"repeats":%d})", folded) : "}";
    } else {
      line = absl::StrFormat("%s %-7s %s", time, kLevels[severity], text);
      if (folded > 0) absl::StrAppendFormat(&line, " (and %d times since last shown)", folded);
    }
    line += '\n';
    dropped_ = WriteToStderr(line) ? 0 : dropped_ + 1;
  }

  bool json_ = false;
  int dropped_ = 0;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Repeat> recent_;
};

}  // namespace

void StartLogging(LogLevel level, bool json) {
  static StderrSink* const kSink = [] {
    google::InitGoogleLogging("walpost");
    for (const auto severity :
         {google::GLOG_INFO, google::GLOG_WARNING, google::GLOG_ERROR, google::GLOG_FATAL}) {
      google::SetLogDestination(severity, "");
    }
    FLAGS_stderrthreshold = google::GLOG_FATAL;
    auto* sink = new StderrSink;
    google::AddLogSink(sink);
    return sink;
  }();
  kSink->Configure(json);
  FLAGS_v = level == LogLevel::kDebug ? 1 : 0;
  FLAGS_minloglevel = std::max(0, static_cast<int>(level) - 1);
}

bool WriteToStderr(std::string_view text) {
  constexpr absl::Duration kPatience = absl::Seconds(1);
  static std::atomic<bool> stuck = false;
  while (!text.empty()) {
    pollfd descriptor{STDERR_FILENO, POLLOUT};
    const absl::Time deadline = MonotonicNow() + (stuck ? absl::ZeroDuration() : kPatience);
    do PollUntil({&descriptor, 1}, deadline);
    while (descriptor.revents == 0 && MonotonicNow() < deadline);
    stuck = descriptor.revents == 0;
    // A pipe that is writable takes this much without blocking.
    const ssize_t count =
        stuck ? -1 : write(STDERR_FILENO, text.data(), std::min<size_t>(text.size(), PIPE_BUF));
    if (count <= 0) return false;
    text.remove_prefix(count);
  }
  return true;
}

void MaskSecrets(const std::vector<std::string>& secrets) {
  Secrets& known = KnownSecrets();
  const std::scoped_lock lock(known.mutex);
  for (const std::string& secret : secrets) {
    if (secret.size() < kShortestMasked || std::ranges::count(known.values, secret) > 0) continue;
    known.values.push_back(secret);
    if (known.values.size() > kMostRemembered) known.values.pop_front();
  }
}

std::string WithoutSecrets(std::string text) {
  Secrets& known = KnownSecrets();
  const std::scoped_lock lock(known.mutex);
  for (const std::string& secret : known.values) absl::StrReplaceAll({{secret, "***"}}, &text);
  return text;
}

}  // namespace walpost
