#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "debezium/import/translation.h"

namespace walpost::debezium {
namespace {

// Java's name for a producer's property, and librdkafka's.
constexpr std::array<std::pair<const char*, const char*>, 8> kProperties = {{
    {"client.id", "client.id"},
    {"client.rack", "client.rack"},
    {"compression.type", "compression.type"},
    {"linger.ms", "linger.ms"},
    {"max.request.size", "message.max.bytes"},
    {"request.timeout.ms", "request.timeout.ms"},
    {"connections.max.idle.ms", "connections.max.idle.ms"},
    {"metadata.max.age.ms", "metadata.max.age.ms"},
}};

// The options of the producer that Connect would create.
Options ProducerOptions(const Deployment& deployment) {
  Options client = Under(deployment.connector, "producer.override.");
  client.merge(Under(deployment.worker, "producer."));
  // Connect wants the worker's security settings repeated for the producer. Where they are not,
  // the worker's own are what those brokers accept.
  if (!client.contains("bootstrap.servers") && !client.contains("security.protocol")) {
    for (const auto& [name, option] : deployment.worker) {
      if (name == "security.protocol" || name.starts_with("ssl.") || name.starts_with("sasl.")) {
        client.emplace(name, option);
      }
    }
  }
  return client;
}

// Refuses a Java class that could change records or their partitions.
void AllowOnly(Translation& t, const Option* option, std::initializer_list<const char*> harmless) {
  for (const std::string& type : t.List(option)) {
    if (std::ranges::none_of(harmless,
                             [&](const char* ending) { return type.ends_with(ending); })) {
      t.RefuseValue(*option,
                    "walpost cannot load a Java class, and this one could change records.");
    }
  }
  t.NotNeeded(option);
}

void TranslateNewTopics(Translation& t, const std::string& key, const Options& options) {
  t.Add({.key = key, .shape = config::Setting::kSection});
  for (const auto& [name, unused] : options) {
    const Option* option = t.Take(options, name);
    if (name == "partitions" || name == "replication.factor") {
      // -1 leaves the number to the broker.
      if (t.Text(option) == "-1") continue;
      t.Pass(key + (name == "partitions" ? ".partitions" : ".replicas"), option);
    } else if (name != "include" && name != "exclude") {
      t.Pass(absl::StrCat(key, ".config.", name), option);
    }
  }
}

}  // namespace

void TranslateProducer(Translation& t) {
  const Options client = ProducerOptions(t.deployment());
  t.Pass("kafka.brokers", t.Worker("bootstrap.servers"));
  t.Pass("kafka.brokers", t.Take(client, "bootstrap.servers"));
  for (const auto& [theirs, ours] : kProperties) {
    t.Pass(std::string("kafka.properties.") + ours, t.Take(client, theirs));
  }
  AllowOnly(t, t.Take(client, "partitioner.class"), {".DefaultPartitioner"});
  AllowOnly(t, t.Take(client, "interceptor.classes"), {".MonitoringProducerInterceptor"});
  for (const char* name : {"key.serializer", "value.serializer"}) {
    AllowOnly(t, t.Take(client, name), {".StringSerializer", ".ByteArraySerializer"});
  }
  if (const Option* ignore = t.Take(client, "partitioner.ignore.keys"); t.Flag(ignore, false)) {
    t.RefuseValue(*ignore, "walpost keeps each key in one partition, and so in order.");
  }
  TranslateSecurity(t, client);
}

void TranslateTopicCreation(Translation& t) {
  const Options& connector = t.deployment().connector;
  const Options defaults = Under(connector, "topic.creation.default.");
  if (defaults.empty() || t.deployment().is_server ||
      !t.Flag(t.Worker("topic.creation.enable"), true)) {
    return;
  }
  TranslateNewTopics(t, "kafka.create_topics", defaults);
  int index = 0;
  for (const std::string& group : t.Aliases(t.Connector("topic.creation.groups"))) {
    if (group == "default") continue;
    const std::string key = absl::StrCat("kafka.topic_groups.", index++);
    Options options = Under(connector, absl::StrCat("topic.creation.", group, "."));
    t.Add({.key = key, .shape = config::Setting::kSection});
    for (const char* side : {"include", "exclude"}) {
      const Option* patterns = t.Take(options, side);
      t.SetList(absl::StrCat(key, ".", side), t.List(patterns), patterns);
    }
    options.merge(Options(defaults));
    TranslateNewTopics(t, key + ".create", options);
  }
}

}  // namespace walpost::debezium
