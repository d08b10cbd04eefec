#include "format/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::format {
namespace {

constexpr uint32_t kWhole = PCRE2_ANCHORED | PCRE2_ENDANCHORED;
constexpr int kMaxGroups = 99;
constexpr uint32_t kMaxSteps = 1'000'000;
constexpr uint32_t kMaxHeapKiB = 8192;
constexpr size_t kMaxResultBytes = size_t{1} << 20;

// What one thread needs to run a match.
class Matcher {
 public:
  static Matcher& OfThisThread() {
    thread_local Matcher matcher;
    return matcher;
  }

  int Run(const pcre2_code& code, std::string_view text) {
    const char* bytes = text.empty() ? "" : text.data();
    return pcre2_match(&code, reinterpret_cast<PCRE2_SPTR>(bytes), text.size(), 0, 0, data_.get(),
                       context_.get());
  }
  const PCRE2_SIZE* offsets() const { return pcre2_get_ovector_pointer(data_.get()); }

 private:
  Matcher() {
    pcre2_set_match_limit(context_.get(), kMaxSteps);
    pcre2_set_heap_limit(context_.get(), kMaxHeapKiB);
  }

  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data_{
      pcre2_match_data_create(kMaxGroups + 1, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context_{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

int GroupCount(const pcre2_code& code) {
  uint32_t count = 0;
  pcre2_pattern_info(&code, PCRE2_INFO_CAPTURECOUNT, &count);
  return static_cast<int>(count);
}

// Takes what follows a $ off the front of `rest`. Negative if it names no group.
int TakeGroup(const pcre2_code& code, std::string_view& rest) {
  if (rest.starts_with('{')) {
    const size_t close = rest.find('}');
    if (close == std::string_view::npos) return -1;
    const std::string name(rest.substr(1, close - 1));
    rest.remove_prefix(close + 1);
    return pcre2_substring_number_from_name(&code, reinterpret_cast<PCRE2_SPTR>(name.c_str()));
  }
  // Digits belong to the number for as long as it still names a group.
  int group = -1;
  while (!rest.empty() && absl::ascii_isdigit(static_cast<unsigned char>(rest.front()))) {
    const int longer = (group < 0 ? 0 : group * 10) + (rest.front() - '0');
    if (longer > GroupCount(code)) break;
    group = longer;
    rest.remove_prefix(1);
  }
  return group;
}

}  // namespace

absl::StatusOr<Pattern> Pattern::Compile(std::string_view regex) {
  return CompileWith(regex, kWhole);
}

absl::StatusOr<Pattern> Pattern::CompileIgnoringCase(std::string_view regex) {
  return CompileWith(regex, kWhole | PCRE2_CASELESS);
}

absl::StatusOr<Pattern> Pattern::CompileWith(std::string_view regex, uint32_t options) {
  const std::string text(regex);
  int error = 0;
  PCRE2_SIZE offset = 0;
  Pattern pattern;
  pattern.code_.reset(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text.c_str()), text.size(),
                    options | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &error, &offset, nullptr),
      pcre2_code_free);
  if (pattern.code_ == nullptr) {
    std::array<PCRE2_UCHAR, 256> reason{};
    pcre2_get_error_message(error, reason.data(), reason.size());
    return ConfigError("%s is not a regular expression: %s at offset %d", Quoted(regex),
                       reinterpret_cast<const char*>(reason.data()), offset);
  }
  if (GroupCount(*pattern.code_) > kMaxGroups) {
    return ConfigError("regular expression %s has more than %d groups", Quoted(regex), kMaxGroups);
  }
  return pattern;
}

bool Pattern::Matches(std::string_view text) const {
  return Matcher::OfThisThread().Run(*code_, text) > 0;
}

absl::StatusOr<Rewrite> Rewrite::Compile(std::string_view regex, std::string_view replacement) {
  Rewrite rewrite;
  ASSIGN_OR_RETURN(rewrite.whole_, Pattern::Compile(regex));
  ASSIGN_OR_RETURN(rewrite.first_, Pattern::CompileWith(regex, 0));
  RETURN_IF_ERROR(rewrite.ReadReplacement(replacement));
  return rewrite;
}

absl::Status Rewrite::ReadReplacement(std::string_view replacement) {
  pieces_.emplace_back();
  for (std::string_view rest = replacement; !rest.empty();) {
    char c = rest.front();
    rest.remove_prefix(1);
    if (c == '$') {
      pieces_.back().group = TakeGroup(*first_.code_, rest);
      if (pieces_.back().group < 0) {
        return ConfigError("replacement %s refers to a group that the regular expression lacks",
                           Quoted(replacement))
            .Hint("Write $1 for the first group, or ${name} for the group (?<name>...).");
      }
      pieces_.emplace_back();
      continue;
    }
    if (c == '\\' && !rest.empty()) {
      c = rest.front();
      rest.remove_prefix(1);
    }
    pieces_.back().literal += c;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> Rewrite::Apply(std::string_view text) {
  if (const auto known = results_.find(ToAbsl(text)); known != results_.end()) {
    return std::string_view(known->second);
  }
  ASSIGN_OR_RETURN(std::string result, Compute(text));
  if (result_bytes_ > kMaxResultBytes) {
    results_.clear();
    result_bytes_ = 0;
  }
  result_bytes_ += text.size() + result.size() + (2 * sizeof(std::string));
  return std::string_view(results_.emplace(text, std::move(result)).first->second);
}

absl::StatusOr<std::string> Rewrite::Compute(std::string_view text) const {
  Matcher& matcher = Matcher::OfThisThread();
  int groups = matcher.Run(*whole_.code_, text);
  if (groups > 0) groups = matcher.Run(*first_.code_, text);
  if (groups == PCRE2_ERROR_NOMATCH) return std::string(text);
  if (groups <= 0) {
    return Undeliverable("a regular expression takes too many steps on the event's topic")
        .Hint("Simplify outbox.route.regex, or the regex of the transform.");
  }
  const PCRE2_SIZE* offsets = matcher.offsets();
  std::string result(text.substr(0, offsets[0]));
  for (const Piece& piece : pieces_) {
    result += piece.literal;
    if (piece.group < 0 || piece.group >= groups) continue;
    const PCRE2_SIZE* span = offsets + (ptrdiff_t{2} * piece.group);
    if (span[0] != PCRE2_UNSET) result += text.substr(span[0], span[1] - span[0]);
  }
  result += text.substr(offsets[1]);
  return result;
}

}  // namespace walpost::format
