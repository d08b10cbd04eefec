#include "cli/screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "cli/table.h"

namespace walpost::cli {
namespace {

constexpr std::array kCodes = {0, 2, 32, 33, 31};

std::string_view Variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value == nullptr ? "" : value;
}

}  // namespace

Screen::Screen() {
  if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && Variable("TERM") != "dumb")
    width_ = size.ws_col > 0 ? size.ws_col : 80;
  coloured_ = terminal() && Variable("NO_COLOR").empty();
}

Screen& Screen::Cell(std::string_view text, size_t width, Colour colour) {
  const std::string safe = Printable(text);
  text_ += coloured_ && colour != Colour::kPlain
               ? absl::StrFormat("\x1b[%dm%s\x1b[0m", kCodes.at(static_cast<size_t>(colour)), safe)
               : safe;
  const size_t used = Characters(safe);
  if (used < width) text_.append(width - used, ' ');
  column_ += std::max(used, width);
  return *this;
}

void Screen::Line(std::string_view text, Colour colour) {
  const size_t indent = column_;
  std::string line;
  for (const std::string& word : std::vector<std::string>(absl::StrSplit(ToAbsl(text), ' '))) {
    if (terminal() && !line.empty() && indent + Characters(line + word) >= width_) {
      Cell(std::exchange(line, {}), 0, colour);
      text_ += "\n" + std::string(indent, ' ');
    }
    line += (line.empty() ? "" : " ") + word;
  }
  Cell(line, 0, colour);
  text_ += '\n';
  column_ = 0;
}

void Screen::Show(bool replace) const {
  std::fputs(((replace ? "\x1b[H\x1b[J" : "") + text_).c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace walpost::cli
