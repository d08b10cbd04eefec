#pragma once

#include <stdexcept>
#include <string>

namespace walpost::test::explore {

// A broken promise. Any other exception is trouble in the test itself.
class Violation : public std::runtime_error {
 public:
  // `kind` names no event, so that two plays of one fault have the same.
  Violation(const std::string& kind, const std::string& detail)
      : std::runtime_error(kind + ": " + detail) {}

  std::string kind() const {
    const std::string text = what();
    return text.substr(0, text.find(": "));
  }
};

}  // namespace walpost::test::explore
