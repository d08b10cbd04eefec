// Topic names, the checks of the configuration, and the wording of a failed login.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/x509.h>

#include "kafka/config_checks.h"
#include "kafka/login_error.h"
#include "kafka/topic_names.h"
#include "walpost/config.pb.h"

namespace walpost::kafka {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Texts = std::vector<std::pair<std::string, std::string>>;

Config MakeConfig(const std::string& checkpoints = "walpost.checkpoints",
                  const std::string& receipts = "") {
  Config config;
  config.set_name("shop");
  config.mutable_kafka()->set_checkpoint_topic(checkpoints);
  config.mutable_kafka()->set_receipts_topic(receipts);
  return config;
}

std::string Problems(const Config& config) {
  std::string problems;
  CheckConfig(config, [&](const std::string& key, const absl::Status& status) {
    if (!status.ok()) problems += key + ": " + OneLine(status) + "\n";
  });
  return problems;
}

std::string ProblemsWith(const std::string& property, const std::string& value) {
  Config config = MakeConfig();
  (*config.mutable_kafka()->mutable_properties())[property] = value;
  return Problems(config);
}

TEST(TopicNamesTest, FollowsKafkasRule) {
  for (const char* name : {"a", "Az09._-", "..."}) EXPECT_TRUE(IsTopicName(name)) << name;
  for (const char* name : {"", ".", "..", "a b", "a/b", "é"})
    EXPECT_FALSE(IsTopicName(name)) << name;
  EXPECT_TRUE(IsTopicName(std::string(249, 'a')));
  EXPECT_FALSE(IsTopicName(std::string(250, 'a')));
}

TEST(TopicNamesTest, TheReceiptsTopicIsLegalAndKeepsTheCheckpointsPrefix) {
  EXPECT_EQ(ReceiptsTopic(MakeConfig()), "walpost.receipts.shop");
  EXPECT_EQ(ReceiptsTopic(MakeConfig("team-checkpoints")), "team-receipts.shop");
  EXPECT_EQ(ReceiptsTopic(MakeConfig("state")), "state.receipts.shop");
  EXPECT_EQ(ReceiptsTopic(MakeConfig("state", "mine")), "mine");
  Config config = MakeConfig();
  config.set_name("my db/slot_1");
  EXPECT_EQ(ReceiptsTopic(config), "walpost.receipts.my-db-slot_1");
  config.set_name(std::string(300, 'n'));
  EXPECT_TRUE(IsTopicName(ReceiptsTopic(config)));
}

TEST(TopicNamesTest, NoEventGoesToWalpostsOwnTopics) {
  const outbox::TopicRules rules = EventTopicRules(MakeConfig());
  EXPECT_TRUE(rules.Check("walpost.events").ok());
  for (const char* topic : {"walpost.checkpoints", "walpost.receipts.shop", "a b"})
    EXPECT_TRUE(Undeliverable.Is(rules.Check(topic))) << topic;
}

TEST(ConfigChecksTest, RefusesWhatWouldBreakAGuaranteeUnderAnyAlias) {
  for (const auto& [name, value] : Texts{{"acks", "1"},
                                         {"acks", ""},
                                         {"request.required.acks", "0"},
                                         {"topic.acks", "1"},
                                         {"ACKS", "1"},
                                         {"enable.idempotence", "false"},
                                         {"max.in.flight.requests.per.connection", "5"},
                                         {"delivery.timeout.ms", "120000"},
                                         {"partitioner", "consistent"},
                                         {"isolation.level", "read_uncommitted"},
                                         {"transactional.id", ""},
                                         {"metadata.broker.list", "a:1"}}) {
    EXPECT_THAT(ProblemsWith(name, value), HasSubstr(name + " cannot be changed"));
  }
}

TEST(ConfigChecksTest, AllowsTheSafeValueInAnySpellingAndAllOtherProperties) {
  for (const auto& [name, value] : Texts{{"acks", " ALL "},
                                         {"acks", "-1"},
                                         {"enable.idempotence", "1"},
                                         {"enable.auto.commit", "False"},
                                         {"linger.ms", "50"}}) {
    EXPECT_EQ(ProblemsWith(name, value), "");
  }
}

TEST(ConfigChecksTest, ReceiptsAndCheckpointsNeedALegalTopicEach) {
  EXPECT_THAT(Problems(MakeConfig("a b")), StartsWith("kafka.checkpoint_topic: "));
  EXPECT_THAT(Problems(MakeConfig("a", "b c")), StartsWith("kafka.receipts_topic: "));
  EXPECT_THAT(Problems(MakeConfig("a", "a")), HasSubstr("a topic of its own"));
}

TEST(ConfigChecksTest, ABrokerThatIsNoAddressIsRefusedWithoutBeingShown) {
  for (const char* broker : {"", "app:hunter2@kafka:9092", "'hunter2:9092'", "a:1;hunter2:1"}) {
    Config config = MakeConfig();
    config.mutable_kafka()->add_brokers("[::1]:9092");
    EXPECT_EQ(Problems(config), "");
    config.mutable_kafka()->add_brokers(broker);
    EXPECT_THAT(Problems(config), AllOf(StartsWith("kafka.brokers: "), Not(HasSubstr("hunter2"))));
  }
}

TEST(LoginErrorTest, SaysWhichSideRefusedAndWhy) {
  const std::string unverified = "SSL handshake failed: certificate verify failed";
  const std::vector<std::tuple<rd_kafka_resp_err_t, std::string, int, std::string>> cases = {
      {RD_KAFKA_RESP_ERR__AUTHENTICATION, "Invalid password", X509_V_OK,
       "did not accept the login"},
      {RD_KAFKA_RESP_ERR__SSL, unverified, X509_V_ERR_CERT_HAS_EXPIRED, "has expired"},
      {RD_KAFKA_RESP_ERR__SSL, unverified, X509_V_ERR_HOSTNAME_MISMATCH, "another host name"},
      {RD_KAFKA_RESP_ERR__SSL, unverified, X509_V_ERR_IP_ADDRESS_MISMATCH, "another host name"},
      {RD_KAFKA_RESP_ERR__SSL, unverified, X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT, "not trusted"},
      // The verdict may be that of an earlier connection.
      {RD_KAFKA_RESP_ERR__SSL, "SSL handshake failed: wrong version number",
       X509_V_ERR_CERT_HAS_EXPIRED, "could not set up TLS"},
      {RD_KAFKA_RESP_ERR__TRANSPORT, "bad certificate: SSL alert number 42", X509_V_OK,
       "the client certificate"},
  };
  for (const auto& [code, text, verdict, message] : cases) {
    const absl::Status status = LoginError(code, text, verdict);
    EXPECT_TRUE(AccessError.Is(status)) << text;
    EXPECT_THAT(MessageOf(status), HasSubstr(message));
    EXPECT_EQ(DetailOf(status), text + ".");
  }
}

TEST(LoginErrorTest, ALoginThatFailsForAPassingReasonIsNone) {
  for (const char* text :
       {"SASL PLAIN mechanism handshake failed: Local: Broker transport failure",
        "SASL authentication error: [0a1b]: Too many connects",
        "Failed to acquire SASL OAUTHBEARER token: kafka.token_command printed nothing"}) {
    EXPECT_TRUE(LoginError(RD_KAFKA_RESP_ERR__AUTHENTICATION, text, X509_V_OK).ok()) << text;
  }
}

TEST(LoginErrorTest, AConnectionThatMerelyDropsIsNone) {
  for (const rd_kafka_resp_err_t code : {RD_KAFKA_RESP_ERR__SSL, RD_KAFKA_RESP_ERR__TRANSPORT})
    EXPECT_TRUE(LoginError(code, "Receive failed: Connection reset by peer", X509_V_OK).ok());
}

}  // namespace
}  // namespace walpost::kafka
