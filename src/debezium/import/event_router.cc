#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "debezium/import/translation.h"

namespace walpost::debezium {
namespace {

void SetColumnOfRecord(Translation& t, const std::string& key, const std::string& column,
                       const Option* from) {
  if (t.deployment().is_server) {
    t.Warn(from, "Debezium Server discards a record's " + key + ", so walpost does not set it");
  } else {
    t.Set("outbox.columns." + key, column, from);
  }
}

void TranslatePlacement(Translation& t, const Option* option) {
  int headers = 0;
  int members = 0;
  for (const std::string& entry : t.List(option)) {
    std::vector<std::string> parts = absl::StrSplit(entry, ':');
    for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
    // Java's split drops empty parts at the end.
    while (!parts.empty() && parts.back().empty()) parts.pop_back();
    const std::string place =
        parts.size() == 2 || parts.size() == 3 ? absl::AsciiStrToLower(parts[1]) : "";
    if (place == "partition") {
      SetColumnOfRecord(t, place, parts[0], option);
    } else if (place == "header" || place == "envelope") {
      const std::string key = place == "header" ? absl::StrCat("outbox.header_fields.", headers++)
                                                : absl::StrCat("outbox.value_fields.", members++);
      t.Set(key + ".column", parts[0], option);
      if (parts.size() == 3) t.Set(key + ".name", parts[2], option);
    } else {
      t.RefuseValue(*option,
                    "Each item must be column:placement or column:placement:alias, and "
                    "the placements are header, envelope and partition.");
    }
  }
}

void TranslateRoute(Translation& t, const Options& router) {
  const Option* column = t.Take(router, "route.by.field");
  const Option* regex = t.Take(router, "route.topic.regex");
  const Option* replacement = t.Take(router, "route.topic.replacement");
  if (t.IsOverridden("outbox.topic")) return;
  t.Set("outbox.route.column", "aggregatetype");
  t.Set("outbox.route.regex", "(?<routedByValue>.*)");
  t.Set("outbox.route.replacement", "outbox.event.${routedByValue}");
  t.Pass("outbox.route.column", column);
  t.Pass("outbox.route.regex", regex);
  t.Pass("outbox.route.replacement", replacement);
}

void TranslateOperations(Translation& t, const Options& router) {
  const Option* option = t.Connector("skipped.operations");
  const std::vector<std::string> skipped = t.List(option);
  if (std::ranges::count(skipped, "c") > 0) t.RefuseValue(*option, "Inserts are the events.");
  const std::string on_update = t.Choose(t.Take(router, "table.op.invalid.behavior"),
                                         {{"warn", "warn"}, {"error", "warn"}, {"fatal", "halt"}});
  if (std::ranges::count(skipped, "u") > 0) return;
  t.Set("outbox.on_update", on_update);
  t.Set("outbox.send_key_changes", "true");
}

}  // namespace

void TranslateEventRouter(Translation& t, const Options& router) {
  const auto take = [&](const std::string& name) { return t.Take(router, name); };
  const auto set_if = [&](bool condition, const std::string& key) {
    if (condition) t.Set("outbox." + key, "true");
  };
  for (const std::string column : {"id", "key", "payload"}) {
    t.Pass("outbox.columns." + column, take("table.field.event." + column));
  }
  if (const Option* timestamp = take("table.field.event.timestamp")) {
    SetColumnOfRecord(t, "timestamp", t.Text(timestamp), timestamp);
  }
  t.Pass("outbox.columns.value_schema_version", take("table.field.event.schema.version"));
  t.Pass("outbox.columns.span_context", take("tracing.span.context.field"));
  TranslateRoute(t, router);
  TranslatePlacement(t, take("table.fields.additional.placement"));
  TranslateOperations(t, router);

  const bool older_option = t.Flag(take("table.fields.additional.error.on.missing"), true);
  const Option* missing = take("table.field.additional.missing");
  t.Set("outbox.missing_columns",
        missing == nullptr && !older_option
            ? "omit"
            : t.Choose(missing, {{"error", "refuse"}, {"ignore", "omit"}}));
  set_if(t.Flag(take("table.expand.json.payload"), false), "expand_json");
  set_if(t.Flag(take("route.tombstone.on.empty.payload"), false), "tombstone_on_empty");
  set_if(t.Choose(take("table.json.payload.null.behavior"),
                  {{"ignore", "drop"}, {"optional_bytes", "keep"}}) == "keep",
         "keep_nulls");
  set_if(t.Choose(take("table.json.payload.empty.array.behavior"),
                  {{"ignore", "drop"}, {"optional_string", "keep"}}) == "keep",
         "keep_empty_arrays");
  t.Choose(take("field.name.adjustment.mode"), {{"none", ""}});
  for (const char* name :
       {"table.field.event.type", "tracing.operation.name", "tracing.with.context.field.only"}) {
    t.NotNeeded(take(name));
  }
}

}  // namespace walpost::debezium
