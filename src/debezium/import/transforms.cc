#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "debezium/import/translation.h"

namespace walpost::debezium {
namespace {

constexpr const char* kKafka = "org.apache.kafka.connect.transforms.";
constexpr const char* kRouter = "io.debezium.transforms.outbox.EventRouter";
constexpr const char* kDecoder =
    "io.debezium.connector.postgresql.transforms.DecodeLogicalDecodingMessageContent";

// One transform or predicate.
class Plugin {
 public:
  Plugin(Translation& t, const std::string& list, const std::string& alias)
      : t_(&t),
        prefix_(absl::StrCat(list, ".", alias, ".")),
        options_(Under(t.deployment().connector, prefix_)) {}

  const Options& options() const { return options_; }
  const Option* Take(const std::string& name) { return t_->Take(options_, name); }

  const Option* Require(const std::string& name) {
    const Option* option = Take(name);
    if (option == nullptr) {
      t_->Fail(ConfigError("the connector's configuration lacks %s", Quoted(prefix_ + name)));
    }
    return option;
  }

  // Connect also takes a class without its package.
  bool Is(const std::string& type) {
    const std::string written = t_->Text(Take("type"));
    return written == type || written == type.substr(type.rfind('.') + 1);
  }
  bool IsKafkas(const char* name) { return Is(absl::StrCat(kKafka, name)); }

  void Refuse(const std::string& why) {
    if (const Option* type = Require("type")) t_->RefuseValue(*type, why);
    for (const auto& [name, unused] : options_) Take(name);
  }

 private:
  Translation* t_;
  std::string prefix_;
  Options options_;
};

void TranslatePredicate(Translation& t, Plugin& transform, const std::string& key) {
  const bool negate = t.Flag(transform.Take("negate"), false);
  const Option* alias = transform.Take("predicate");
  if (alias == nullptr) return;
  Plugin predicate(t, "predicates", t.Text(alias));
  if (predicate.IsKafkas("predicates.TopicNameMatches")) {
    t.Pass(key + "topic", predicate.Require("pattern"));
  } else if (predicate.IsKafkas("predicates.HasHeaderKey")) {
    t.Pass(key + "header", predicate.Require("name"));
  } else if (predicate.IsKafkas("predicates.RecordIsTombstone")) {
    t.Set(key + "tombstone", "true");
  } else {
    predicate.Refuse("walpost has TopicNameMatches, HasHeaderKey and RecordIsTombstone.");
  }
  if (negate) t.Set(key + "negate", "true");
}

// The action of a transform other than the router and the decoder.
std::string TranslateAction(Translation& t, Plugin& transform, const std::string& key,
                            bool routed) {
  if (transform.IsKafkas("RegexRouter")) {
    t.Pass(key + "regex", transform.Require("regex"));
    t.Pass(key + "replacement", transform.Require("replacement"));
    return "rename_topic";
  }
  // It also changes the key, but the router then replaces that.
  if (!routed && (transform.Is("io.debezium.transforms.ByLogicalTableRouter") ||
                  transform.Is("io.debezium.transforms.ToLogicalTopicRouter"))) {
    t.Pass(key + "regex", transform.Require("topic.regex"));
    t.Pass(key + "replacement", transform.Require("topic.replacement"));
    for (const auto& [name, unused] : Under(transform.options(), "key.")) {
      t.NotNeeded(transform.Take("key." + name));
    }
    return "rename_topic";
  }
  if (transform.IsKafkas("InsertHeader")) {
    t.Pass(key + "header", transform.Require("header"));
    t.Pass(key + "value", transform.Take("value.literal"));
    return "add_header";
  }
  if (transform.IsKafkas("DropHeaders")) {
    const Option* headers = transform.Require("headers");
    t.SetList(key + "headers", t.List(headers), headers);
    return "drop_headers";
  }
  if (!transform.IsKafkas("Filter")) {
    transform.Refuse(
        "Beside one EventRouter, walpost has RegexRouter, InsertHeader, DropHeaders and Kafka's "
        "Filter, and before it DecodeLogicalDecodingMessageContent and ByLogicalTableRouter.");
  }
  return "drop";
}

void TranslateDecoder(Translation& t, Plugin& decoder) {
  const Option* include = t.Connector("message.prefix.include.list");
  const Option* exclude = t.Connector("message.prefix.exclude.list");
  t.SetList("outbox.include.message_prefixes",
            include == nullptr ? std::vector<std::string>{".*"} : t.List(include), include);
  t.SetList("outbox.exclude.message_prefixes", t.List(exclude), exclude);
  if (!t.IsOverridden("outbox.send_nontransactional_messages")) {
    t.Set("outbox.send_nontransactional_messages", "true");
    t.Warn(decoder.Take("type"),
           "like Debezium, walpost sends a message that is not transactional even after a "
           "rollback; --set outbox.send_nontransactional_messages=false leaves those out");
  }
  if (t.Flag(decoder.Take("fields.null.include"), false)) t.Set("outbox.keep_nulls", "true");
  // It leaves everything but messages alone, so a predicate adds nothing.
  t.NotNeeded(decoder.Take("predicate"));
  t.NotNeeded(decoder.Take("negate"));
}

}  // namespace

void TranslateTransforms(Translation& t) {
  const Option* list = t.Connector("transforms");
  const std::vector<std::string> aliases = t.Aliases(list);
  bool routed = false;
  int steps = 0;
  for (const std::string& alias : aliases) {
    Plugin transform(t, "transforms", alias);
    if (!routed && transform.Is(kDecoder)) {
      TranslateDecoder(t, transform);
      continue;
    }
    const std::string key = absl::StrCat("outbox.transforms.", steps, ".");
    if (!routed && transform.Is(kRouter)) {
      routed = true;
      TranslateEventRouter(t, transform.options());
      // A first step that always routes goes without saying.
      if (steps == 0 && transform.Take("predicate") == nullptr) continue;
      t.Set(key + "action", "route");
    } else {
      t.Set(key + "action", TranslateAction(t, transform, key, routed));
    }
    TranslatePredicate(t, transform, key + "when.");
    ++steps;
  }
  if (routed) return;
  t.Fail(ConfigError("%s\"transforms\" holds no %s", list == nullptr ? "" : list->place + ": ",
                     kRouter)
             .Detail("walpost relays outbox events, and does not capture plain table changes."));
}

}  // namespace walpost::debezium
