#include "outbox/fixture.h"

#include <glog/logging.h>
#include <google/protobuf/text_format.h>

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "kafka/topic_names.h"

namespace walpost::outbox {
namespace {

Column MakeColumn(absl::string_view text) {
  static const std::map<std::string, uint32_t> kOids = {
      {"bool", 16},        {"bytea", 17},         {"int8", 20},       {"int2", 21},
      {"int4", 23},        {"text", 25},          {"json", 114},      {"point", 600},
      {"float4", 700},     {"float8", 701},       {"date", 1082},     {"time", 1083},
      {"timestamp", 1114}, {"timestamptz", 1184}, {"interval", 1186}, {"timetz", 1266},
      {"numeric", 1700},   {"uuid", 2950},        {"jsonb", 3802},    {"mood", 70000}};
  const std::pair<absl::string_view, std::string> with_default = absl::StrSplit(text, " = ");
  std::pair<std::string, absl::string_view> words = absl::StrSplit(with_default.first, ' ');
  Column column{.name = words.first, .default_expression = with_default.second};
  column.in_primary_key = absl::ConsumeSuffix(&words.second, "*");
  column.not_null = absl::ConsumeSuffix(&words.second, "!") || column.in_primary_key;
  const bool is_array = absl::ConsumeSuffix(&words.second, "[]");
  const std::vector<std::string> type =
      absl::StrSplit(words.second, absl::ByAnyChar("(:)"), absl::SkipEmpty());
  if (type.size() == 2) column.type_modifier = std::stoi(type[1]);
  if (type.size() == 3) {
    column.type_modifier = (std::stoi(type[1]) << 16 | (std::stoi(type[2]) & 0x7FF)) + 4;
  }
  column.type_name = (is_array ? "_" : "") + type[0];
  (is_array ? column.element_oid : column.type_oid) = kOids.at(type[0]);
  column.is_enum = type[0] == "mood";
  if (column.is_enum) column.enum_labels = {"calm", "very busy"};
  return column;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Mapper>> MakeMapper(const Config& config) {
  return Mapper::Create(config, kafka::EventTopicRules(config));
}

Config MakeConfig(std::string_view outbox, std::string_view rest) {
  Config config;
  CHECK(google::protobuf::TextFormat::MergeFromString(
      absl::StrFormat(R"(kafka { checkpoint_topic: "walpost.checkpoints" }
                         outbox { topic: "outbox.event.{aggregatetype}"
                                  columns { id: "id" key: "aggregateid" payload: "payload" } }
                         outbox { %s } %s)",
                      outbox, rest),
      &config));
  if (config.outbox().tables().empty()) config.mutable_outbox()->add_tables("public.outbox");
  return config;
}

TableShape MakeShape(std::string_view columns) {
  TableShape shape{"public", "outbox"};
  for (const absl::string_view column : absl::StrSplit(ToAbsl(columns), ", ")) {
    shape.columns.push_back(MakeColumn(column));
  }
  return shape;
}

std::vector<pgoutput::Cell> MakeRow(const Values& values) {
  using Kind = pgoutput::Cell::Kind;
  std::vector<pgoutput::Cell> cells;
  for (const std::string& value : values) {
    if (value == "NULL" || value == "UNCHANGED") {
      cells.push_back({value == "NULL" ? Kind::kNull : Kind::kUnchanged});
    } else {
      cells.push_back({Kind::kText, value});
    }
  }
  return cells;
}

std::string Show(const absl::Status& status) {
  return (ConfigError.Is(status)     ? "config error: "
          : Undeliverable.Is(status) ? "undeliverable: "
                                     : "") +
         OneLine(status);
}

std::string Show(const absl::Status& status, const Record& record) {
  if (!status.ok()) return Show(status);
  if (record.filtered) return "filtered";
  std::string text = absl::StrFormat("%s | %s | %s |", record.topic, record.key.value_or("NULL"),
                                     record.value.value_or("NULL"));
  for (const Header& header : record.headers) {
    absl::StrAppendFormat(&text, " %s=%s", header.name, header.value.value_or("NULL"));
  }
  if (record.partition) absl::StrAppend(&text, " | partition ", *record.partition);
  if (record.timestamp_ms != absl::ToUnixMillis(kCommit.commit_time)) {
    absl::StrAppend(&text, " | at ", record.timestamp_ms);
  }
  return text;
}

Table::Table(const Config& config, std::string_view columns) {
  status = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(mapper, MakeMapper(config));
    ASSIGN_OR_RETURN(binding, mapper->Bind(MakeShape(columns)));
    return absl::OkStatus();
  }();
}

std::string Table::Map(const Values& values) {
  if (!status.ok()) return Show(status);
  row = values;
  return Show(binding->Map(MakeRow(row), kCommit, record), record);
}

}  // namespace walpost::outbox
