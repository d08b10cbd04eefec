#include "debezium/connector.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "kafka/history.h"

namespace walpost::debezium {

using config::Node;

absl::StatusOr<Connector> Connector::Find(const Config& config, const std::string& connect_url,
                                          const StopFlag& stop) {
  Connector connector(config, stop);
  const std::string& url = connect_url.empty() ? config.debezium().connect_url() : connect_url;
  if (url.empty()) return connector;
  if (config.debezium().connector().empty()) {
    return ConfigError("the connector's name is not known")
        .Hint("Give its file with --debezium, or its name with --set debezium.connector=NAME.");
  }
  connector.api_.emplace(url, config.debezium().connector(), stop);
  RETURN_IF_ERROR(connector.LearnFacts());
  return connector;
}

// The file that walpost was given may be older than what is deployed.
absl::Status Connector::LearnFacts() {
  ASSIGN_OR_RETURN(const Node live, api_->Call("GET", "/config"));
  // The worker resolves ${...}, and does not tell to what.
  const auto is_reference = [](const std::string& value) { return absl::StrContains(value, "${"); };
  const auto require = [&](const char* option, const char* otherwise,
                           const std::string& ours) -> absl::Status {
    const std::string theirs = live[option].text.empty() ? otherwise : live[option].text;
    if (theirs == ours || is_reference(theirs)) return absl::OkStatus();
    return ConfigError("%s has %s %s, but walpost is configured with %s", Display(), option,
                       Quoted(theirs), Quoted(ours))
        .Hint("Give --debezium the connector's file as it is deployed now.");
  };
  RETURN_IF_ERROR(require("slot.name", "debezium", config_->postgres().slot()));
  RETURN_IF_ERROR(
      require("publication.name", "dbz_publication", config_->postgres().publication()));
  // A table that was added since the import would stop being relayed, and nothing would show it.
  if (const auto& patterns = config_->outbox().include().tables(); !patterns.empty()) {
    const std::string& tables = live["table.include.list"].text;
    for (absl::string_view pattern : absl::StrSplit(tables, ',', absl::SkipWhitespace())) {
      pattern = absl::StripAsciiWhitespace(pattern);
      // A comma may also stand inside a pattern.
      if (absl::StrContains(absl::StrJoin(patterns, ","), pattern)) continue;
      RETURN_IF_ERROR(require("table.include.list", "", absl::StrJoin(patterns, ",")));
    }
  }
  if (const std::string& drops = live["slot.drop.on.stop"].text; !is_reference(drops)) {
    facts_.set_drops_slot_on_stop(
        absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(drops), "true"));
  }
  if (const std::string& prefix = live["topic.prefix"].text;
      !prefix.empty() && !is_reference(prefix)) {
    facts_.set_topic_prefix(prefix);
  }
  return absl::OkStatus();
}

std::string Connector::Display() const {
  return facts_.connector().empty() ? "the connector" : "connector " + Quoted(facts_.connector());
}

bool Connector::offset_is_readable() const {
  return !facts_.topic_prefix().empty() &&
         (api_ || (!facts_.offsets_topic().empty() && !facts_.connector().empty()));
}

absl::StatusOr<std::optional<Offset>> Connector::ReadOffset() const {
  if (!offset_is_readable()) return std::nullopt;
  ASSIGN_OR_RETURN(const Node stored, api_ ? OffsetFromApi() : OffsetFromTopic());
  if (stored.kind != Node::kMap) return std::nullopt;
  return Offset::Parse(stored);
}

absl::StatusOr<Node> Connector::OffsetFromApi() const {
  ASSIGN_OR_RETURN(const Node answer, api_->Call("GET", "/offsets"));
  for (const Node& entry : answer["offsets"].children) {
    if (entry["partition"]["server"].text == facts_.topic_prefix()) return entry["offset"];
  }
  return Node();
}

absl::StatusOr<Node> Connector::OffsetFromTopic() const {
  const std::string& topic = facts_.offsets_topic();
  ASSIGN_OR_RETURN(kafka::History history, kafka::History::Open(config_->kafka(), *stop_));
  ASSIGN_OR_RETURN(const auto ranges, history.Ranges(topic, absl::InfinitePast()));
  if (ranges.empty()) {
    return ConfigError("offsets topic %s does not exist", Quoted(topic))
        .Hint("Set debezium.offsets_topic to the worker's offset.storage.topic.");
  }
  std::string latest = "null";
  RETURN_IF_ERROR(history.Read(ranges, [&](size_t, const kafka::Reader::Message& message) {
    // Ours is ["<connector>",{"server":"<topic.prefix>"}].
    const absl::StatusOr<Node> key =
        config::ParseJson(std::string(message.record.key.value_or("")), topic);
    if (key.ok() && key->children.size() == 2 && key->children[0].text == facts_.connector() &&
        key->children[1]["server"].text == facts_.topic_prefix()) {
      latest = message.record.value.value_or("null");
    }
    return true;
  }));
  return config::ParseJson(latest, "the offset in " + topic);
}

absl::StatusOr<Connector::State> Connector::ReadState() const {
  ASSIGN_OR_RETURN(const Node status, api_->Call("GET", "/status"));
  const std::vector<Node>& tasks = status["tasks"].children;
  const Node& deepest = tasks.empty() ? status["connector"] : tasks.front();
  const std::string& trace = deepest["trace"].text;
  State state{.stopped = tasks.empty() && deepest["state"].text == "STOPPED",
              .running = !tasks.empty() && deepest["state"].text == "RUNNING"};
  if (deepest["state"].text == "FAILED") state.failure = Quoted(trace.substr(0, trace.find('\n')));
  return state;
}

absl::StatusOr<std::vector<std::string>> Connector::Topics() const {
  ASSIGN_OR_RETURN(const Node answer, api_->Call("GET", "/topics"));
  std::vector<std::string> topics;
  for (const Node& topic : answer[facts_.connector()]["topics"].children) {
    topics.push_back(topic.text);
  }
  return topics;
}

}  // namespace walpost::debezium
