#include "command/progress_bar.h"

#include <glog/logging.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_format.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

namespace walpost {
namespace {

constexpr int kWidth = 20;
constexpr const char* kClearLine = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar(std::string label, uint64_t total)
    : label_(std::move(label)),
      total_(total),
      terminal_(isatty(STDERR_FILENO) != 0),
      start_(MonotonicNow()),
      drawn_(start_) {}

ProgressBar::~ProgressBar() {
  if (terminal_ && drawn_ != start_) std::fputs(kClearLine, stderr);
}

void ProgressBar::Draw() {
  const absl::Time now = MonotonicNow();
  if (now - drawn_ < (terminal_ ? absl::Milliseconds(100) : absl::Seconds(10))) return;
  drawn_ = now;
  const double rate = static_cast<double>(done_) / absl::ToDoubleSeconds(now - start_);
  std::string figures =
      absl::StrFormat("%s, %s/s", HumanCount(done_), HumanCount(static_cast<uint64_t>(rate)));
  if (total_ > done_) {
    const double share = static_cast<double>(done_) / static_cast<double>(total_);
    const auto filled = static_cast<size_t>(share * kWidth);
    figures = absl::StrFormat(
        "%s%.0f%% %s, %s left",
        terminal_ ? "[" + std::string(filled, '#') + std::string(kWidth - filled, '.') + "] " : "",
        100 * share, figures, HumanDuration((now - start_) * (1 / share - 1)));
  }
  if (terminal_) {
    absl::FPrintF(stderr, "%s%s %s", kClearLine, Printable(label_), figures);
  } else {
    LOG(INFO) << label_ << ": " << figures;
  }
}

}  // namespace walpost
