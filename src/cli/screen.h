#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace walpost::cli {

enum class Colour : uint8_t { kPlain, kDim, kGreen, kYellow, kRed };

// Text for standard output. Only on a terminal is it coloured (unless NO_COLOR is set) and wrapped.
// Whatever it is given stays text.
class Screen {
 public:
  Screen();

  bool terminal() const { return width_ > 0; }
  // Adds to the line, padded to `width`.
  Screen& Cell(std::string_view text, size_t width, Colour colour = Colour::kPlain);
  // Ends the line. Text that does not fit carries on under its own start.
  void Line(std::string_view text = "", Colour colour = Colour::kPlain);
  // With `replace`, in place of what the terminal shows.
  void Show(bool replace = false) const;

 private:
  size_t width_ = 0;
  bool coloured_ = false;
  size_t column_ = 0;
  std::string text_;
};

}  // namespace walpost::cli
