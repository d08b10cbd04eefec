#include "base/logging.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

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

  void Write(int severity, const std::string& text, int folded) const {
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
    std::fputs(line.c_str(), stderr);
  }

  bool json_ = false;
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
