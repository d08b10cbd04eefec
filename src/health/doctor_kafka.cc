#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "config/control.h"
#include "health/doctor_checks.h"
#include "health/status.h"

namespace walpost::health {
namespace {

// The first that can both renew a login and say what the ACLs allow.
constexpr int kFirstRecommended = 0x02030000;

std::string Property(const KafkaConfig& kafka, const std::string& name) {
  return kafka.properties().contains(name) ? absl::AsciiStrToLower(kafka.properties().at(name))
                                           : "";
}

void CheckLibrary(const KafkaConfig& kafka, int version, Findings& findings) {
  const std::string name = absl::StrFormat("librdkafka %d.%d.%d", version >> 24,
                                           (version >> 16) & 0xFF, (version >> 8) & 0xFF);
  findings.Begin("libraries", name);
  const bool scram =
      (Property(kafka, "sasl.mechanism") + Property(kafka, "sasl.mechanisms")).starts_with("scram");
  if (scram && version < kafka::kFirstWithScramFix) {
    findings.Warn(Failure("%s cannot log in to Kafka 4 with SCRAM", name)
                      .Hint("Use a build of walpost with 2.6.1 or later."));
  } else if (version < kFirstRecommended) {
    findings.Warn(Failure("%s is too old to check ACLs, and may not renew a SASL login", name)
                      .Hint("Use a build of walpost with 2.6.1 or later."));
  }
}

void CheckTransport(const KafkaConfig& kafka, Findings& findings) {
  const std::string protocol = Property(kafka, "security.protocol");
  const bool local = std::ranges::all_of(kafka.brokers(), [](const std::string& broker) {
    return broker.starts_with("127.") || broker.starts_with("localhost:") ||
           broker.starts_with("[::1]");
  });
  const bool tls = protocol.ends_with("ssl");
  findings.Begin("kafka_tls",
                 tls ? "the brokers' certificates are verified" : "the connection is local");
  if (!tls && !local) {
    findings.Warn(Failure("events%s travel to Kafka unencrypted",
                          protocol.starts_with("sasl") ? " and the login" : "")
                      .Hint("Set kafka.properties.security.protocol to SSL or SASL_SSL."));
  } else if (tls && (Property(kafka, "enable.ssl.certificate.verification") == "false" ||
                     Property(kafka, "ssl.endpoint.identification.algorithm") == "none")) {
    findings.Warn(Failure("the brokers' identity is not verified")
                      .Hint("Remove enable.ssl.certificate.verification and "
                            "ssl.endpoint.identification.algorithm from kafka.properties."));
  }
}

void CheckTopic(const TopicFacts& topic, const KafkaConfig& kafka, Findings& findings) {
  const std::string name = Quoted(topic.name);
  const bool checkpoints = topic.name == kafka.checkpoint_topic();
  if (const report::Diagnosis trouble = JudgeTopic(topic); !trouble.message().empty()) {
    findings.Fail(
        Failure("%s", trouble.message()).Detail("%s", trouble.detail()).Hint("%s", trouble.hint()));
  }
  if (!topic.info.ok()) return;
  if (topic.info->partitions == 0) {
    if (kafka.has_create_topics() && !checkpoints) return;
    return findings.Warn(
        Failure("topic %s does not exist", name)
            .Hint("%s", checkpoints ? "Run walpost init."
                                    : "Unless the broker creates topics, create it, or set "
                                      "kafka.create_topics."));
  }
  if (!topic.settings_known) {
    return findings.Warn(Failure("cannot read the settings of topic %s", name)
                             .Hint("Grant DescribeConfigs on it, if the broker offers that."));
  }
  // A single broker is a trial, and can do no better. One that has no such setting waits for a
  // majority.
  if (topic.info->brokers > 1 &&
      std::min(topic.min_in_sync.value_or(2), topic.info->replicas) < 2) {
    findings.Warn(Failure("topic %s acknowledges a record that only one broker has", name)
                      .Detail("Losing that broker would lose events that the slot has let go of.")
                      .Hint("Give it 3 replicas and min.insync.replicas=2."));
  }
  if (!checkpoints && topic.cleanup_policy.find("compact") != std::string::npos) {
    findings.Warn(Failure("topic %s is compacted, so it keeps only each key's last event", name)
                      .Hint("Unless that is meant, set its cleanup.policy to delete."));
  }
  if (const absl::Status size = JudgeEventSize(topic); !size.ok()) {
    const absl::Status problem =
        WithContext(size, "event " + Quoted(topic.largest.id) + " is too large");
    // It may fit once it is compressed.
    const std::string codec =
        Property(kafka, "compression.type") + Property(kafka, "compression.codec");
    codec.empty() || codec == "none" ? findings.Fail(problem) : findings.Warn(problem);
  }
}

}  // namespace

void CheckKafka(const Config& config, const DoctorFacts& facts, Findings& findings) {
  const KafkaConfig& kafka = config.kafka();
  const absl::Status& read = facts.kafka;
  findings.Begin("kafka", absl::StrJoin(kafka.brokers(), ",") + " answers");
  findings.Fail(read);
  CheckTransport(kafka, findings);
  CheckLibrary(kafka, facts.librdkafka_version, findings);
  if (!read.ok()) return;

  std::vector<const TopicFacts*> event_topics;
  if (!config::StoresInPostgres(config))
    findings.Begin("checkpoint_topic",
                   Quoted(kafka.checkpoint_topic()) + " is compacted and readable");
  for (const TopicFacts& topic : facts.observed.topics) {
    if (topic.name == kafka.checkpoint_topic() && !config::StoresInPostgres(config)) {
      CheckTopic(topic, kafka, findings);
    } else {
      event_topics.push_back(&topic);
    }
  }
  findings.Begin("topics",
                 event_topics.empty()
                     ? "none is in use yet"
                     : absl::StrFormat("%d checked for leaders, replicas, ACLs and limits",
                                       event_topics.size()));
  for (const TopicFacts* topic : event_topics) CheckTopic(*topic, kafka, findings);
}

}  // namespace walpost::health
