#include "format/field_name.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>

#include "absl/strings/ascii.h"

namespace walpost::format {
namespace {

bool IsSeparator(char c) { return c == '_' || c == '-'; }

bool IsAscii(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isascii); }

std::string Fold(std::string_view name) {
  std::string folded(name);
  std::erase_if(folded, IsSeparator);
  absl::AsciiStrToLower(&folded);
  return folded;
}

PCRE2_SPTR Units(const std::string& text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

}  // namespace

FieldName::FieldName(std::string_view text) : text_(text), folded_(Fold(text)) {
  if (IsAscii(text)) return;
  // PCRE2 brings Unicode's letter cases with it, where the C library would need a locale.
  int error = 0;
  PCRE2_SIZE offset = 0;
  unicode_.reset(
      pcre2_compile(Units(folded_), folded_.size(),
                    PCRE2_LITERAL | PCRE2_CASELESS | PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED,
                    &error, &offset, nullptr),
      pcre2_code_free);
}

bool FieldName::Resembles(std::string_view name) const {
  if (unicode_ != nullptr && !IsAscii(name)) [[unlikely]] {
    const std::string folded = Fold(name);
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
        pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    return pcre2_match(unicode_.get(), Units(folded), folded.size(), 0, 0, match.get(), nullptr) >
           0;
  }
  size_t matched = 0;
  for (const char c : name) {
    if (IsSeparator(c)) continue;
    if (matched == folded_.size() || absl::ascii_tolower(c) != folded_[matched]) return false;
    ++matched;
  }
  return matched == folded_.size();
}

}  // namespace walpost::format
