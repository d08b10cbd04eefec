#include "config/problems.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/status.h"
#include "base/text.h"

namespace walpost::config {
namespace {

constexpr size_t kMostProblems = 100;

size_t EditDistance(const std::string& from, const std::string& to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

void Problems::Add(const std::string& origin, const absl::Status& status) {
  if (status.ok() || std::ranges::count(messages_, MessageOf(status)) > 0) return;
  more_ = problems_.size() == kMostProblems;
  if (more_) return;
  messages_.push_back(MessageOf(status));
  problems_.push_back(origin.empty() ? status : WithContext(status, origin));
}

absl::Status Problems::ToStatus() const {
  if (problems_.empty()) return absl::OkStatus();
  if (problems_.size() == 1) return problems_.front();
  std::string list;
  for (const absl::Status& problem : problems_) {
    list += (list.empty() ? "" : "\n") + OneLine(problem);
  }
  return ConfigError("the configuration has %s%d problems", more_ ? "more than " : "",
                     problems_.size())
      .Detail("%s", list);
}

std::string Nearest(const std::string& word, const std::vector<std::string>& candidates) {
  std::string nearest;
  size_t least = std::clamp<size_t>(word.size() / 3, 2, 4) + 1;
  for (const std::string& candidate : candidates) {
    if (word.size() > candidate.size() + least) continue;
    if (const size_t distance = EditDistance(word, candidate); distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string QuotedKey(const std::string& key) {
  const size_t cut = key.find_first_of(":= ");
  return Quoted(cut == std::string::npos ? key : key.substr(0, cut + 1) + "...");
}

}  // namespace walpost::config
