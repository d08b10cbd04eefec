#include "debezium/import/translate.h"

#include <utility>

#include "absl/strings/match.h"
#include "base/status.h"
#include "config/document.h"
#include "debezium/import/translation.h"

namespace walpost::debezium {
namespace {

// False if the deployment is of a kind whose other options mean nothing here.
bool CheckKind(Translation& t) {
  const Option* type = t.Connector("connector.class");
  if (type == nullptr) {
    t.Fail(ConfigError("the connector's configuration lacks \"connector.class\""));
  } else if (const std::string name = "." + t.Text(type);
             !name.ends_with(".PostgresConnector") && name != ".Postgres") {
    t.RefuseValue(*type, "walpost replaces only Debezium's PostgresConnector.");
    return false;
  }
  if (const Option* sink = t.Worker("debezium.sink.type");
      !absl::EqualsIgnoreCase(t.Text(sink, "kafka"), "kafka")) {
    t.RefuseValue(*sink, "walpost sends events only to Kafka.");
  }
  return true;
}

// True for Debezium 1, which has other names for some options and sends no context headers.
bool TranslateIdentity(Translation& t) {
  const Option* prefix = t.Connector("topic.prefix");
  const Option* old_prefix = t.Connector("database.server.name");
  const bool is_version_1 = prefix == nullptr && old_prefix != nullptr;
  if (is_version_1) std::swap(prefix, old_prefix);
  t.NotNeeded(old_prefix);
  if (prefix == nullptr)
    t.Fail(ConfigError("the connector's configuration lacks \"topic.prefix\""));
  t.Pass("outbox.source_name", prefix);
  t.Pass("debezium.topic_prefix", prefix);
  if (t.Flag(t.Connector("extended.headers.enabled"), !is_version_1)) {
    t.Set("outbox.context_headers", "true");
  }
  // Debezium Server stores its offset under the name of its sink.
  if (t.deployment().is_server) t.Set("debezium.connector", "kafka");
  t.Pass("debezium.connector", t.Connector("name"));
  t.Pass("debezium.offsets_topic", t.Worker("offset.storage.topic"));
  t.Pass("debezium.offsets_topic", t.Connector("offsets.storage.topic"));
  return is_version_1;
}

void TranslateFilters(Translation& t, bool is_version_1) {
  for (const std::string kind : {"table", "schema", "column"}) {
    for (const auto& [side, old_name] :
         {std::pair("include", ".whitelist"), std::pair("exclude", ".blacklist")}) {
      const Option* option = t.Connector(absl::StrFormat("%s.%s.list", kind, side));
      if (option == nullptr && is_version_1) option = t.Connector(kind + old_name);
      const std::string key = absl::StrFormat("outbox.%s.%ss", side, kind);
      std::vector<std::string> patterns = t.List(option);
      if (key == "outbox.include.tables") {
        if (t.IsOverridden("outbox.tables")) continue;
        if (patterns.empty()) patterns = {".*"};
      }
      t.SetList(key, patterns, option);
    }
  }
}

void TranslateSnapshot(Translation& t) {
  const Option* mode = t.Connector("snapshot.mode");
  t.Set("debezium.snapshot_mode", t.Text(mode, "initial"), mode);
  if (t.IsOverridden("postgres.existing_rows")) return;
  std::string existing = t.Choose(mode, {{"initial", "send"},
                                         {"when_needed", "send"},
                                         {"exported", "send"},
                                         {"always", "always"},
                                         {"no_data", "skip"},
                                         {"never", "skip"},
                                         {"configuration_based", "configured"}});
  if (existing == "always") {
    t.Warn(mode,
           "walpost sends old rows once, not at every start; walpost replay sends them again");
    existing = "send";
  } else if (existing == "configured") {
    const std::string prefix = "snapshot.mode.configuration.based.";
    existing = t.Flag(t.Connector(prefix + "snapshot.data"), false) ? "send" : "skip";
    if (!t.Flag(t.Connector(prefix + "start.stream"), false)) {
      t.RefuseValue(*mode, "Without " + prefix + "start.stream, Debezium does not stream.");
    }
  }
  t.Set("postgres.existing_rows", existing, mode);
  if (existing == "skip") return;
  for (const char* name : {"snapshot.select.statement.overrides",
                           "snapshot.include.collection.list", "snapshot.query.mode.custom.name"}) {
    if (const Option* option = t.Connector(name)) {
      t.Refuse(*option, "walpost sends either all old rows or none.",
               "Choose with --set postgres.existing_rows=send or skip.");
    }
  }
}

void TranslateGuarantee(Translation& t) {
  const std::string required =
      t.Choose(t.Connector("exactly.once.support"), {{"requested", ""}, {"required", "yes"}});
  const std::string enabled = t.Choose(t.Worker("exactly.once.source.support"),
                                       {{"disabled", ""}, {"preparing", ""}, {"enabled", "yes"}});
  if (!required.empty() || !enabled.empty()) t.Set("delivery.guarantee", "exactly_once");

  for (const auto& [name, strict] : {std::pair("errors.tolerance", "none"),
                                     std::pair("event.processing.failure.handling.mode", "fail")}) {
    const Option* option = t.Connector(name);
    if (absl::EqualsIgnoreCase(t.Text(option, strict), strict)) continue;
    t.Warn(option,
           "walpost halts on an event that it cannot send, where Debezium drops it; see "
           "delivery.on_undeliverable");
  }
}

config::Translated Translate(const Deployment& deployment,
                             const config::TranslationContext& context,
                             config::Problems& problems) {
  Translation t(deployment, context, problems);
  if (CheckKind(t)) {
    TranslateFilters(t, TranslateIdentity(t));
    TranslateDatabase(t);
    TranslateSnapshot(t);
    TranslateGuarantee(t);
    TranslateProducer(t);
    TranslateTopicCreation(t);
    TranslateTransforms(t);
    TranslateRest(t, TranslateConverters(t));
  }
  return t.Finish();
}

}  // namespace

absl::StatusOr<config::Translator> ReadDeployment(std::span<const std::string> paths,
                                                  const config::Environment& environment) {
  std::vector<File> files;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(std::string text, config::ReadFile(path));
    files.push_back({path, std::move(text)});
  }
  ASSIGN_OR_RETURN(Deployment deployment, ParseDeployment(files, environment));
  return config::Translator(std::bind_front(Translate, std::move(deployment)));
}

}  // namespace walpost::debezium
