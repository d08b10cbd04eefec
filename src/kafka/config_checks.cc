#include "kafka/config_checks.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "config/problems.h"
#include "kafka/topic_names.h"
#include "walpost/config.pb.h"

namespace walpost::kafka {
namespace {

// A librdkafka property that the guarantees rest on.
struct Fixed {
  const char* names;  // With its aliases.
  const char* safe;   // Spellings of the one value allowed, if any is.
  const char* why;
};

constexpr const char* kTrue = "true t 1";
constexpr const char* kFalse = "false f 0";
constexpr std::array kFixed = {
    Fixed{"acks request.required.acks", "all -1",
          "An event that not every in-sync replica has can be lost."},
    Fixed{"enable.idempotence", kTrue, "Without it, a retry can reorder events."},
    Fixed{"enable.gapless.guarantee", kTrue, "Without it, events can overtake one that failed."},
    Fixed{"max.in.flight max.in.flight.requests.per.connection", "1",
          "walpost limits requests in flight itself, or a lost event could pass for delivered."},
    Fixed{"retries message.send.max.retries", "2147483647",
          "walpost retries for as long as an outage lasts."},
    Fixed{"message.timeout.ms delivery.timeout.ms", "0",
          "An event that expires can be overtaken by later ones."},
    Fixed{"delivery.report.only.error", kFalse, "walpost needs every acknowledgement."},
    Fixed{"queuing.strategy", "fifo", "Events must leave in the order of their commits."},
    Fixed{"partitioner", "murmur2_random",
          "Keys must go to the partitions that a Java producer would choose."},
    Fixed{"api.version.request", kTrue, "Headers and idempotence need it."},
    Fixed{"isolation.level", "read_committed", "walpost must not read aborted records."},
    Fixed{"enable.auto.commit auto.commit.enable", kFalse, "walpost keeps its own positions."},
    Fixed{"test.mock.num.brokers", "0", "A mock broker acknowledges events and then forgets them."},
    Fixed{"transactional.id", "", "Set delivery.guarantee to exactly_once for transactions."},
    Fixed{"bootstrap.servers metadata.broker.list", "", "Brokers are set with kafka.brokers."},
};

bool AmongWords(const char* words, absl::string_view word) {
  const auto split = absl::StrSplit(words, ' ', absl::SkipEmpty());
  return std::find(split.begin(), split.end(), word) != split.end();
}

absl::Status CheckProperty(const std::string& name, const std::string& value) {
  const std::string lower = absl::AsciiStrToLower(name);
  // librdkafka takes a topic's properties with this prefix too.
  const absl::string_view bare = absl::StripPrefix(lower, "topic.");
  for (const Fixed& fixed : kFixed) {
    if (!AmongWords(fixed.names, bare)) continue;
    if (AmongWords(fixed.safe, absl::AsciiStrToLower(absl::StripAsciiWhitespace(value)))) break;
    return ConfigError("kafka.properties.%s cannot be changed", name)
        .Detail("%s", fixed.why)
        .Hint("Remove it.");
  }
  if (name.find_first_of(":= ") == std::string::npos) return absl::OkStatus();
  return ConfigError("%s is not the name of a Kafka property", config::QuotedKey(name))
      .Hint("In YAML, write name: value.");
}

}  // namespace

void CheckConfig(const Config& config, const config::ReportProblem& report) {
  const auto require = [&](bool holds, const char* key, const std::string& value,
                           const char* rule) {
    if (!holds) report(key, config::BadValue(config, key, value, rule));
  };
  const std::string& topic = config.kafka().checkpoint_topic();
  require(IsTopicName(topic), "kafka.checkpoint_topic", topic, kTopicNameRule);
  if (const std::string& receipts = config.kafka().receipts_topic(); !receipts.empty()) {
    require(IsTopicName(receipts), "kafka.receipts_topic", receipts, kTopicNameRule);
    require(receipts != topic, "kafka.receipts_topic", receipts,
            "Receipts expire and checkpoints must not, so each needs a topic of its own.");
  }
  for (const std::string& broker : config.kafka().brokers()) {
    // What is not an address may be a login, so it is not quoted.
    if (!broker.empty() && broker.find_first_of("\"'@;=") == std::string::npos) continue;
    report("kafka.brokers",
           ConfigError("kafka.brokers holds something other than host:port")
               .Hint("Separate brokers with commas, without quotes or a user name."));
  }
  const std::map<std::string, std::string> properties(config.kafka().properties().begin(),
                                                      config.kafka().properties().end());
  for (const auto& [name, value] : properties) {
    report("kafka.properties." + name, CheckProperty(name, value));
  }
}

}  // namespace walpost::kafka
