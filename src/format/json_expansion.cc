#include "format/json_expansion.h"

#include "format/java_number.h"
#include "format/json_text.h"

namespace walpost::format {

using Index = JsonDocument::Index;
using Kind = JsonDocument::Kind;

JsonDocument::Outcome JsonExpansion::Parse(std::string_view text) {
  end_ = text.data() + text.size();
  const JsonDocument::Outcome outcome = document_.Parse(text);
  if (outcome == JsonDocument::Outcome::kParsed && !options_.names_are_unique) {
    document_.MergeDuplicateMembers();
  }
  return outcome;
}

inline void JsonExpansion::AppendValue(Index value, Buffer& out) const {
  const std::string_view source = document_.source(value);
  const Kind kind = document_.kind(value);
  if (document_.is_plain(value)) {
    out.AppendPart(source, end_);
  } else if (kind == Kind::kString) {
    AppendRespelledJsonString(source, out);
  } else if (kind == Kind::kFraction) {
    AppendRespelledFraction(source, out);
  } else if (kind == Kind::kArray || kind == Kind::kObject) {
    AppendContainer(value, out);
  } else {
    out.AppendPart(source == "-0" ? source.substr(1) : source, end_);
  }
}

void JsonExpansion::AppendJson(Buffer& out) const { AppendValue(JsonDocument::kRoot, out); }

[[gnu::flatten]] void JsonExpansion::AppendContainer(Index container, Buffer& out) const {
  const std::string_view source = document_.source(container);
  out.Append(source.front());
  const size_t start = out.size();
  const auto append = [&](Index node, char after) {
    AppendValue(node, out);
    out.Append(after);
  };
  if (document_.kind(container) == Kind::kArray) {
    document_.ForEachElement(container, [&](Index element) { append(element, ','); });
  } else {
    document_.ForEachMember(container, [&](Index name, Index value) {
      if (!Keeps(value)) return;
      append(name, ':');
      append(value, ',');
    });
  }
  if (out.size() > start) out.Truncate(out.size() - 1);
  out.Append(source.back());
}

}  // namespace walpost::format
