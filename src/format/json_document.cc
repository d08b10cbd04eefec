#include "format/json_document.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "format/json_text.h"

namespace walpost::format {
namespace {

constexpr size_t kKeptNodes = size_t{1} << 16;

// Null unless there is at least one.
const char* SkipDigits(const char* start, const char* end) {
  const char* at = start;
  while (at != end && *at >= '0' && *at <= '9') ++at;
  return at == start ? nullptr : at;
}

const char* SkipEscape(const char* at, const char* end) {
  if (end - at < 2) return nullptr;
  if (at[1] != 'u') {
    return std::string_view("\"\\/bfnrt").find(at[1]) == std::string_view::npos ? nullptr : at + 2;
  }
  return end - at >= 6 && std::all_of(at + 2, at + 6, absl::ascii_isxdigit) ? at + 6 : nullptr;
}

}  // namespace

inline const char* JsonDocument::SkipBlanks(const char* at) const {
  while (at != end_ && static_cast<unsigned char>(*at) <= ' ' &&
         (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')) {
    ++at;
  }
  return at;
}

inline const char* JsonDocument::AddLeaf(const char* begin, const char* end, Kind kind,
                                         bool plain) {
  Node& node = nodes_.emplace_back();
  node.begin = begin;
  node.size = static_cast<uint32_t>(end - begin);
  node.next = static_cast<Index>(nodes_.size());
  node.kind = kind;
  node.plain = plain;
  return end;
}

inline const char* JsonDocument::ParseString(const char* at) {
  const char* begin = at++;
  for (bool plain = true; at != nullptr; plain = false) {
    at = FindSpecialByte(at, end_);
    if (at == end_ || static_cast<unsigned char>(*at) < ' ') break;
    if (*at == '"') return AddLeaf(begin, at + 1, Kind::kString, plain);
    at = *at == '\\' ? SkipEscape(at, end_) : at + 1;
  }
  return nullptr;
}

const char* JsonDocument::ParseNumber(const char* at) {
  const char* begin = at;
  if (*at == '-') ++at;
  at = IsAt(at, '0') ? at + 1 : SkipDigits(at, end_);
  const char* integer_end = at;
  if (at != nullptr && IsAt(at, '.')) at = SkipDigits(at + 1, end_);
  if (at != nullptr && (IsAt(at, 'e') || IsAt(at, 'E'))) {
    at = SkipDigits(IsAt(at + 1, '+') || IsAt(at + 1, '-') ? at + 2 : at + 1, end_);
  }
  if (at == nullptr) return nullptr;
  return AddLeaf(begin, at, at == integer_end ? Kind::kInteger : Kind::kFraction, false);
}

const char* JsonDocument::ParseWord(const char* at, std::string_view word, Kind kind) {
  if (!std::string_view(at, end_).starts_with(word)) return nullptr;
  return AddLeaf(at, at + word.size(), kind, false);
}

inline const char* JsonDocument::ParseValue(const char* at, int depth) {
  if (at == end_) return nullptr;
  switch (*at) {
    case '"':
      return ParseString(at);
    case '{':
    case '[':
      return ParseContainer(at, depth + 1);
    case 't':
      return ParseWord(at, "true", Kind::kBoolean);
    case 'f':
      return ParseWord(at, "false", Kind::kBoolean);
    case 'n':
      return ParseWord(at, "null", Kind::kNull);
    default:
      return ParseNumber(at);
  }
}

[[gnu::flatten]] const char* JsonDocument::ParseContainer(const char* at, int depth) {
  if (depth > kMaxDepth) {
    too_deep_ = true;
    return nullptr;
  }
  const bool is_object = *at == '{';
  const char close = is_object ? '}' : ']';
  const size_t index = nodes_.size();
  at = SkipBlanks(AddLeaf(at, at + 1, is_object ? Kind::kObject : Kind::kArray, false));
  for (bool more = !IsAt(at, close); more;) {
    if (is_object) {
      at = IsAt(at, '"') ? ParseString(at) : nullptr;
      if (at == nullptr) return nullptr;
      at = SkipBlanks(at);
      if (!IsAt(at, ':')) return nullptr;
      at = SkipBlanks(at + 1);
    }
    at = ParseValue(at, depth);
    if (at == nullptr) return nullptr;
    at = SkipBlanks(at);
    more = IsAt(at, ',');
    if (more) at = SkipBlanks(at + 1);
  }
  if (!IsAt(at, close)) return nullptr;
  Node& node = nodes_[index];
  node.size = static_cast<uint32_t>(at + 1 - node.begin);
  node.next = static_cast<Index>(nodes_.size());
  return at + 1;
}

JsonDocument::Outcome JsonDocument::Parse(std::string_view text) {
  if (nodes_.capacity() > kKeptNodes && text.size() < kKeptNodes) nodes_ = std::vector<Node>();
  nodes_.clear();
  if (text.size() > std::numeric_limits<uint32_t>::max()) return Outcome::kMalformed;
  end_ = text.data() + text.size();
  too_deep_ = false;
  const char* at = ParseValue(SkipBlanks(text.data()), 0);
  if (at != nullptr && SkipBlanks(at) == end_) return Outcome::kParsed;
  return too_deep_ ? Outcome::kTooDeep : Outcome::kMalformed;
}

std::string JsonDocument::Explain(Outcome outcome) {
  if (outcome != Outcome::kTooDeep) return "is not valid JSON";
  return absl::StrCat("is nested more than ", kMaxDepth, " levels deep");
}

std::string_view JsonDocument::Text(Index index, Buffer& scratch) const {
  const std::string_view token = source(index);
  if (kind(index) != Kind::kString) return token;
  if (is_plain(index)) return token.substr(1, token.size() - 2);
  scratch.Clear();
  AppendDecodedJsonString(token, scratch);
  return scratch.view();
}

std::optional<JsonDocument::Index> JsonDocument::Find(Index object, std::string_view name) const {
  std::optional<Index> found;
  if (kind(object) != Kind::kObject) return found;
  Buffer scratch;
  ForEachMember(object, [&](Index member, Index value) {
    if (Text(member, scratch) == name) found = value;
  });
  return found;
}

std::string JsonDocument::TextOf(Index object, std::string_view name) const {
  Buffer scratch;
  const std::optional<Index> value = Find(object, name);
  return std::string(value ? Text(*value, scratch) : "");
}

// Clears the usual small object without allocating.
bool JsonDocument::MayRepeatNames(Index object) const {
  std::array<Index, 48> names;  // Only those set are read.
  size_t count = 0;
  for (Index name = object + 1; name != nodes_[object].next; name = nodes_[name + 1].next) {
    if (count == names.size() || !is_plain(name)) return true;
    const std::string_view text = source(name);
    for (size_t i = 0; i < count; ++i) {
      const Node& earlier = nodes_[names[i]];
      if (earlier.size == text.size() && earlier.begin[1] == text[1] && source(names[i]) == text) {
        return true;
      }
    }
    names[count++] = name;
  }
  return false;
}

void JsonDocument::MergeDuplicateMembers() {
  for (Index object = 0; object < nodes_.size(); ++object) {
    if (kind(object) != Kind::kObject || !MayRepeatNames(object)) continue;
    absl::flat_hash_map<std::string, Index> first_of;
    Buffer spelling;
    ForEachMember(object, [&](Index name, Index value) {
      spelling.Clear();
      AppendRespelledJsonString(source(name), spelling);
      const auto [first, is_new] = first_of.emplace(spelling.view(), name);
      if (is_new) return;
      nodes_[first->second].next = value;
      nodes_[name].next = kRoot;
    });
  }
}

}  // namespace walpost::format
