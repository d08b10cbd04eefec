#pragma once

#include <string_view>

#include "format/buffer.h"

// Numbers as Java spells them.
namespace walpost::format {

// The shortest digits that identify a finite value: 100.0, 0.001, 1.0E-4, 1.23456789E7.
void AppendJavaDouble(double value, Buffer& out);
void AppendJavaFloat(float value, Buffer& out);

// A valid JSON number as AppendJavaDouble spells it, unless that would change its value.
void AppendRespelledFraction(std::string_view token, Buffer& out);

// Java's BigDecimal: `digits` times ten to the power of minus `scale`.
struct BigDecimal {
  bool negative = false;
  std::string_view digits;  // No leading zeros; "0" for zero.
  int scale = 0;

  // Reads plain digits such as -12.340, keeping their scale. The digits view `scratch`.
  static bool Parse(std::string_view text, Buffer& scratch, BigDecimal& decimal);

  void StripTrailingZeros(int down_to_scale);
  // As toString: 12.34, 0E-8, 1.2E+3.
  void AppendText(Buffer& out) const;
  // The unscaled integer in big-endian two's complement, in as few bytes as it takes.
  void AppendUnscaledBytes(Buffer& out) const;
};

}  // namespace walpost::format
