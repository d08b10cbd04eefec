#include "debezium/comparison.h"

#include <algorithm>
#include <map>

#include "absl/strings/escaping.h"
#include "base/text.h"
#include "format/json_document.h"
#include "format/json_text.h"
#include "outbox/payload_reader.h"

namespace walpost::debezium {
namespace {

using format::JsonDocument;
using report::Difference;
using Text = std::optional<std::string>;

constexpr size_t kContextBytes = 24;

std::string Escaped(std::string_view text) {
  return '"' + absl::Utf8SafeCEscape(ToAbsl(text)) + '"';
}

// Decoding would turn half a surrogate pair into a question mark.
std::string Respelled(std::string_view token) {
  format::Buffer text;
  format::AppendRespelledJsonString(token, text);
  return std::string(text.view());
}

// Spells a JSON value in one way, whatever its spacing, escapes and order of members.
void AppendCanonical(const JsonDocument& json, JsonDocument::Index index, std::string& out) {
  const JsonDocument::Kind kind = json.kind(index);
  if (kind == JsonDocument::Kind::kObject) {
    std::map<std::string, JsonDocument::Index> members;
    json.ForEachMember(index, [&](JsonDocument::Index name, JsonDocument::Index value) {
      members[Respelled(json.source(name))] = value;
    });
    out += '{';
    for (const auto& [name, value] : members) AppendCanonical(json, value, out += name);
    out += '}';
  } else if (kind == JsonDocument::Kind::kArray) {
    out += '[';
    json.ForEachElement(index, [&](JsonDocument::Index each) { AppendCanonical(json, each, out); });
    out += ']';
  } else if (kind == JsonDocument::Kind::kString) {
    out += Respelled(json.source(index));
  } else {
    std::string_view word = json.source(index);
    // Reading a number as a double would hide lost digits, so only trailing zeros go.
    if (kind == JsonDocument::Kind::kFraction && word.find_first_of("eE") == word.npos) {
      word = word.substr(0, word.find_last_not_of('0') + 1);
    }
    out += word;
  }
  out += ',';
}

Text CanonicalJson(const Text& text) {
  JsonDocument json;
  if (!text || json.Parse(*text) != JsonDocument::Outcome::kParsed) return std::nullopt;
  std::string canonical;
  AppendCanonical(json, JsonDocument::kRoot, canonical);
  return canonical;
}

std::string Excerpt(const Text& text, size_t at) {
  if (!text) return "(null)";
  const size_t from = at - std::min(at, kContextBytes);
  const size_t end = at + kContextBytes;
  return (from > 0 ? "..." : "") + Printable(text->substr(from, end - from)) +
         (end < text->size() ? "..." : "");
}

Difference Differ(const char* part, const Text& walpost, const Text& debezium) {
  Difference difference;
  difference.set_kind(Difference::DIFFERENT);
  difference.set_part(part);
  if (walpost && debezium) {
    difference.set_first_differing_byte(std::ranges::mismatch(*walpost, *debezium).in1 -
                                        walpost->begin());
  }
  difference.set_walpost(Excerpt(walpost, difference.first_differing_byte()));
  difference.set_debezium(Excerpt(debezium, difference.first_differing_byte()));
  return difference;
}

}  // namespace

Comparable::Comparable(const outbox::Record& record)
    : topic(record.topic), partition(record.partition), key(record.key), value(record.value) {
  for (const outbox::Header& header : record.headers) {
    if (header.name == "id" && identity.empty()) identity = header.value.value_or("");
    if (outbox::IsVolatileHeader(header.name)) continue;
    headers.append(header.name).append("=");
    headers.append(header.value ? Escaped(*header.value) : "null").append(" ");
  }
  if (identity.empty()) identity = key.value_or("") + '\0' + value.value_or("");
}

Difference Compare(const Comparable& walpost, const Comparable& debezium) {
  if (walpost.topic != debezium.topic) return Differ("topic", walpost.topic, debezium.topic);
  if (walpost.key != debezium.key) return Differ("key", walpost.key, debezium.key);
  if (walpost.partition && walpost.partition != debezium.partition) {
    Difference difference = Differ("partition", std::to_string(*walpost.partition),
                                   std::to_string(debezium.partition.value_or(-1)));
    difference.clear_first_differing_byte();
    return difference;
  }
  Difference difference;
  difference.set_kind(Difference::IDENTICAL);
  if (walpost.value != debezium.value) {
    difference = Differ("value", walpost.value, debezium.value);
    const Text canonical = CanonicalJson(walpost.value);
    if (!canonical || canonical != CanonicalJson(debezium.value)) return difference;
    difference.set_kind(Difference::SAME_JSON);
  }
  if (walpost.headers == debezium.headers) return difference;
  return Differ("headers", walpost.headers, debezium.headers);
}

}  // namespace walpost::debezium
