#include "setup/layout.h"

#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "format/pg_text.h"
#include "outbox/column_finder.h"
#include "walpost/outbox_config.pb.h"

namespace walpost::setup {
namespace {

using Names = std::initializer_list<std::string_view>;

struct Role {
  const char* key;  // Under outbox.columns.
  Names usual;
  Names otherwise;
  bool (*suits)(const outbox::Column&) = nullptr;
  bool essential = false;
};

bool IsTime(const outbox::Column& column) { return format::oid::IsTimestamp(column.type_oid); }
bool IsJson(const outbox::Column& column) { return format::oid::IsJson(column.type_oid); }

// A marker starts out unset: a time that is filled in at the insert says something else.
bool IsMarker(const outbox::Column& column) {
  const std::string& initial = column.default_expression;
  if (column.type_oid == format::oid::kBool) return initial != "true";
  return IsTime(column) && !column.not_null && (initial.empty() || initial.starts_with("NULL"));
}

bool IsSetByUser(const google::protobuf::Message& message, const char* key) {
  const auto* field = message.GetDescriptor()->FindFieldByName(key);
  const std::string value = message.GetReflection()->GetString(message, field);
  return !value.empty() && value != field->options().GetExtension(walpost::key).default_();
}

absl::Status Recognise(const outbox::ColumnFinder& finder, const Role& role,
                       OutboxConfig::Columns& columns) {
  if (IsSetByUser(columns, role.key)) return absl::OkStatus();
  for (const Names names : {role.usual, role.otherwise}) {
    std::vector<int> found = finder.Named(names);
    std::erase_if(found, [&](int i) { return role.suits && !role.suits(finder.column(i)); });
    if (found.empty()) continue;
    if (found.size() > 1) return finder.Ambiguous(found, std::string("columns.") + role.key);
    columns.GetReflection()->SetString(&columns, columns.GetDescriptor()->FindFieldByName(role.key),
                                       finder.column(found.front()).name);
    return absl::OkStatus();
  }
  if (!role.essential) return absl::OkStatus();
  return ConfigError("cannot tell which column of %s is the event's %s", finder.Describe(),
                     role.key)
      .Hint("Name it with --set outbox.columns.%s=COLUMN.", role.key);
}

absl::Status RecogniseTopic(const outbox::ColumnFinder& finder, OutboxConfig& config) {
  if (IsSetByUser(config, "topic") || !config.route().column().empty()) return absl::OkStatus();
  std::vector<int> found = finder.Named({"aggregatetype", "topic"});
  if (found.empty()) found = finder.Named({"type", "eventtype"});
  if (found.size() > 1) return finder.Ambiguous(found, "topic");
  if (found.empty()) {
    return ConfigError("cannot tell which topic the events of %s go to", finder.Describe())
        .Hint("Name one with --set outbox.topic=orders, or a column with outbox.topic='{COLUMN}'.");
  }
  const char* prefix = finder.Named({"aggregatetype"}).empty() ? "{" : "outbox.event.{";
  config.set_topic(prefix + finder.column(found.front()).name + "}");
  return absl::OkStatus();
}

}  // namespace

absl::Status RecogniseLayout(const outbox::TableShape& shape, OutboxConfig& config) {
  const outbox::ColumnFinder finder(shape, outbox::ColumnFinder::Subject::kTable);
  for (const Role& role : {
           Role{"id", {"id"}, {"eventid", "messageid"}, nullptr, true},
           Role{"key", {"aggregateid"}, {"key", "messagekey", "partitionkey"}, nullptr, true},
           Role{"payload", {"payload"}, {"body", "content", "data", "eventdata"}, nullptr, true},
           Role{"headers", {"headers"}, {}, IsJson},
           Role{"created",
                {"createdat"},
                {"created", "createdon", "insertedat", "occurredat", "occurredon", "timestamp"},
                IsTime},
           Role{"sent",
                {"publishedat", "sentat"},
                {"published", "publishedon", "sent", "senton", "processedat", "processedon"},
                IsMarker},
       }) {
    RETURN_IF_ERROR(Recognise(finder, role, *config.mutable_columns()));
  }
  RETURN_IF_ERROR(RecogniseTopic(finder, config));
  if (!config.headers().empty() || !config.header_fields().empty()) return absl::OkStatus();
  for (const int index : finder.Named({"type", "eventtype", "schemaversion", "eventversion"})) {
    (*config.mutable_headers())[finder.column(index).name] = finder.column(index).name;
  }
  // Tracing libraries know this header in one spelling only.
  for (const int index : finder.Named({"traceparent"})) {
    (*config.mutable_headers())["traceparent"] = finder.column(index).name;
  }
  return absl::OkStatus();
}

}  // namespace walpost::setup
