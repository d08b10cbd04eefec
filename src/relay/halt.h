#pragma once

#include <string_view>

#include "base/status.h"
#include "base/text.h"

namespace walpost::relay {

// The error of an event that cannot be sent, with the way past it added to its hint.
inline absl::Status OfferingSkip(const absl::Status& error, std::string_view id) {
  constexpr size_t kLongestShownId = 300;
  const std::string hint = HintOf(error);
  return Error(error).Hint("%s%sTo pass over it for good: walpost skip %s --reason TEXT", hint,
                           hint.empty() ? "" : " ",
                           id.size() > kLongestShownId ? "ID" : ShellWord(id));
}

}  // namespace walpost::relay
