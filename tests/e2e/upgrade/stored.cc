#include "e2e/upgrade/stored.h"

#include <optional>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace walpost::test {
namespace {

constexpr char kNull[] = "\\N";

std::string Escape(const std::optional<std::string>& bytes) {
  return bytes ? absl::CEscape(*bytes) : kNull;
}

std::optional<std::string> Unescape(const std::string& field) {
  if (field == kNull) return std::nullopt;
  std::string bytes;
  if (!absl::CUnescape(field, &bytes)) throw std::runtime_error("badly escaped: " + field);
  return bytes;
}

}  // namespace

Args StoredFlags(const std::string& scene) {
  Args settings = {std::string("name=") + kStoredRelay, "outbox.columns.created=created_at"};
  if (scene == "parked") settings.emplace_back("delivery.on_undeliverable=quarantine");
  if (scene == "left") settings.emplace_back("outbox.columns.sent=sent_at");
  if (scene.starts_with("encrypted")) settings.emplace_back("encryption.key_file=keys.json");
  if (scene == "encrypted_fields") settings.emplace_back("encryption.fields=card.number,items[*]");
  Args flags;
  for (const std::string& setting : settings) flags.insert(flags.end(), {"--set", setting});
  return flags;
}

std::string FormatRecords(const std::vector<KafkaRecord>& records) {
  std::string text;
  for (const KafkaRecord& record : records) {
    absl::StrAppend(&text, record.timestamp_ms, "\t", Escape(record.key), "\t",
                    Escape(record.value));
    for (const auto& [name, value] : record.headers)
      absl::StrAppend(&text, "\t", Escape(name), "\t", Escape(value));
    text += "\n";
  }
  return text;
}

std::vector<KafkaRecord> ParseRecords(const std::string& text, const std::string& topic) {
  std::vector<KafkaRecord> records;
  for (const std::string& line : Args(absl::StrSplit(text, '\n', absl::SkipEmpty()))) {
    const Args fields = absl::StrSplit(line, '\t');
    KafkaRecord record{.topic = topic,
                       .partition = 0,
                       .timestamp_ms = std::stoll(fields.at(0)),
                       .key = Unescape(fields.at(1)),
                       .value = Unescape(fields.at(2))};
    for (size_t i = 3; i < fields.size(); i += 2)
      record.headers.emplace_back(Unescape(fields[i]).value(), Unescape(fields.at(i + 1)));
    records.push_back(std::move(record));
  }
  return records;
}

Args IfReleasedIsGiven(const Args& values) {
  return Environment("WALPOST_RELEASED").empty() ? Args() : values;
}

}  // namespace walpost::test
