// The options that no setting stands for.

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "debezium/import/translation.h"

namespace walpost::debezium {
namespace {

// In both tables, names are separated by spaces, and one that ends with a dot is a prefix.
struct Refused {
  const char* names;
  const char* harmless;  // Values that change nothing.
  const char* why;
  bool only_with_schemas = false;
};

constexpr std::array kRefused = {
    Refused{"column.mask. column.truncate.", "", "walpost does not alter the values of columns."},
    Refused{"converters post.processors", "", "walpost cannot load a Java class."},
    Refused{"topic.naming.strategy", "io.debezium.schema.SchemaTopicNamingStrategy",
            "walpost cannot load a Java class."},
    Refused{"topic.delimiter", ".", "Transforms see topics named with dots."},
    Refused{"provide.transaction.metadata", "false", "walpost sends no transaction records."},
    Refused{"signal.data.collection signal.enabled.channels", "source",
            "walpost takes no signals; walpost replay sends old rows again."},
    Refused{"notification.enabled.channels", "log jmx", "walpost sends no notifications."},
    Refused{"message.prefix.include.list", "",
            "walpost relays logical messages only as outbox events, which takes the transform "
            "DecodeLogicalDecodingMessageContent."},
    Refused{"field.name.adjustment.mode sanitize.field.names", "none false",
            "walpost does not rename fields."},
    Refused{"include.unknown.datatypes", "false", "walpost has no Java form for unknown types."},
    Refused{"hstore.handling.mode", "json", "walpost has only the default form of hstore."},
    Refused{"money.fraction.digits", "2", "walpost has only the default form of money."},
    Refused{"slot.stream.params", "", "walpost sets the parameters of its stream itself."},
    Refused{"lsn.flush.mode flush.lsn.source", "connector connector_and_driver true",
            "walpost always advances its slot once Kafka has acknowledged."},
    Refused{"schema.name.adjustment.mode", "none", "walpost does not rename schemas.", true},
    Refused{"column.propagate.source.type datatype.propagate.source.type include.schema.comments",
            "false", "walpost does not add to schemas.", true},
};

constexpr const char* kNotNeeded =
    "admin.override. config.action.reload connection. connector.plugin.version consumer.override. "
    "custom. database. driver. errors. event.converting.failure.handling.mode executor. "
    "guardrail. header.converter. heartbeat. include.schema.changes incremental.snapshot. "
    "internal. key.converter. legacy. lsn.flush.timeout. max.batch.size max.queue.size "
    "max.queue.size.in.bytes memory.management. message.key.columns message.prefix.exclude.list "
    "notification. offset. openlineage. poll. predicates predicates. producer.override. "
    "publish.via.partition.root query.fetch.size queue. read.only replica.identity.autoset.values "
    "retriable.restart.connector.wait.ms schema.history. schema.history.internal "
    "schema.refresh.mode signal. skip.messages.without.change slot.failover slot.max.retries "
    "slot.retry.delay.ms snapshot. sourceinfo.struct.maker statistics. status.update.interval.ms "
    "streaming.delay.ms table.ignore.builtin tasks.max tasks.max.enforce tombstones.on.delete "
    "topic.cache.size topic.creation. topic.heartbeat. topic.transaction transaction. "
    "unavailable.value.placeholder value.converter. xmin.fetch.interval.ms";

bool Names(const char* names, const std::string& name) {
  const auto split = absl::StrSplit(names, ' ');
  return std::any_of(split.begin(), split.end(), [&](absl::string_view known) {
    return absl::EndsWith(known, ".") ? absl::StartsWith(name, known) : name == known;
  });
}

bool IsHarmless(const Refused& rule, const std::string& value) {
  const auto split = absl::StrSplit(rule.harmless, ' ');
  return std::any_of(split.begin(), split.end(),
                     [&](absl::string_view known) { return absl::EqualsIgnoreCase(value, known); });
}

}  // namespace

void TranslateRest(Translation& t, bool with_schemas) {
  for (const auto& [name, option] : t.deployment().connector) {
    if (t.IsTaken(option) || option.value.empty()) continue;
    const std::string& canonical = name;
    const auto* const rule =
        std::ranges::find_if(kRefused, [&](const Refused& r) { return Names(r.names, canonical); });
    if (rule == kRefused.end() && !Names(kNotNeeded, name)) {
      t.Warn(&option, "ignored, since Debezium 3 does not read it either; is it misspelt?");
    } else if (rule == kRefused.end() || (rule->only_with_schemas && !with_schemas) ||
               IsHarmless(*rule, t.Text(&option))) {
      t.NotNeeded(&option);
    } else {
      // The name of this one holds its salt.
      Option shown = option;
      shown.name = shown.name.substr(0, shown.name.find(".with.salt."));
      t.Refuse(shown, rule->why);
    }
  }
  // The rest of a worker's options concern its JVM, its cluster and its other clients.
  for (const auto& [name, option] : t.deployment().worker) {
    const bool used_by_providers = name.starts_with("config.providers");
    if (!t.IsTaken(option) && !option.value.empty() && !used_by_providers) t.NotNeeded(&option);
  }
}

}  // namespace walpost::debezium
