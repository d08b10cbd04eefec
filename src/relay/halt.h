#pragma once

#include <string>
#include <string_view>

#include "base/status.h"
#include "base/text.h"

namespace walpost::relay {

// The error of an event that cannot be sent, with the way past it added to its hint.
inline absl::Status OfferingSkip(const absl::Status& error, std::string_view id) {
  constexpr size_t kLongestShownId = 300;
  const std::string hint = HintOf(error);
  if (id.empty()) return Error(error).Hint("Give its row an id, or delete the row.");
  return Error(error).Hint("%s%sTo pass over it for good: walpost skip %s --reason TEXT", hint,
                           hint.empty() ? "" : " ",
                           id.size() > kLongestShownId ? "ID" : ShellWord(id));
}

// Marks the error of a change that may be no event at all, and so is neither skipped nor parked.
inline absl::Status AsUndecided(absl::Status error) {
  error.SetPayload("undecided", absl::Cord());
  return error;
}
inline bool IsUndecided(const absl::Status& error) {
  return error.GetPayload("undecided").has_value();
}

}  // namespace walpost::relay
