#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace walpost::config {

// Gathers what is wrong with a configuration, so that the user can mend it all in one go.
class Problems {
 public:
  // `origin` is a file and line, a variable or a flag; it may be empty. Ignores an OK status, and
  // one that says what an earlier one said.
  void Add(const std::string& origin, const absl::Status& status);

  // OK, the one problem, or an error that lists them all in its detail.
  absl::Status ToStatus() const;

 private:
  std::vector<std::string> messages_;
  std::vector<absl::Status> problems_;
  bool more_ = false;
};

// The candidate that `word` is most likely a slip for; empty if none is close.
std::string Nearest(const std::string& word, const std::vector<std::string>& candidates);

// A key in quotes, cut where a value seems to have run into it, since that may be a secret.
std::string QuotedKey(const std::string& key);

}  // namespace walpost::config
