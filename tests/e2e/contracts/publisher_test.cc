#include "stdout/publisher.h"

#include <fcntl.h>

#include <map>
#include <numeric>

#include "absl/strings/str_split.h"
#include "config/document.h"
#include "e2e/contracts/fixture.h"

namespace walpost::test {
namespace {

using Values = std::map<std::string, std::vector<std::string>>;  // By key.

class PublisherContract : public ContractTest {
 protected:
  void SetUp() override {
    if (GetParam() == "stdout") {
      file_ = open(folder_.Path("events").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
      publisher_ = std::make_unique<standard_output::Publisher>(wakeup_, file_);
    } else {
      kafka().CreateTopic(Topic(), 3);
      const Config config = Configure({"destination=" + GetParam()});
      publisher_ = service::RealWiring().destination(config).publisher(
          [held = Config(config)] { return held; }, wakeup_);
    }
    Open();
  }
  ~PublisherContract() override {
    publisher_.reset();
    close(file_);
  }

  void Open() {
    publisher_->Open();
    ASSERT_TRUE(WhenWoken([&] { return publisher_->PollOpen().value(); }));
  }
  void Send(const std::string& key, std::string value, relay::Ticket ticket) {
    const std::string topic = Topic();
    ASSERT_TRUE(WhenWoken([&] {
      publisher_->Poll(deliveries_);
      return publisher_->Send({.topic = topic, .key = key, .value = value}, ticket).value();
    }));
    // It has made its own copy.
    std::ranges::fill(value, '?');
  }
  void AwaitAcks(size_t count) {
    ASSERT_TRUE(WhenWoken([&] {
      publisher_->Poll(deliveries_);
      return deliveries_.acked.size() >= count || !deliveries_.failure.ok();
    }));
    ASSERT_OK(deliveries_.failure);
  }
  Values Arrived() {
    Values values;
    if (GetParam() == "kafka") {
      for (const KafkaRecord& record : kafka().Read(Topic()))
        values[record.key.value_or("")].push_back(record.value.value_or(""));
      return values;
    }
    const std::string text = folder_.Read("events");
    for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      const config::Node record = config::ParseJson(std::string(line), "a line").value();
      values[record["key"].text].push_back(record["value"].text);
    }
    return values;
  }

  std::unique_ptr<relay::Publisher> publisher_;
  relay::Deliveries deliveries_;

 private:
  ScratchDir folder_{"publisher"};
  int file_ = -1;
};

TEST_P(PublisherContract, AcknowledgesEachRecordOnceItHasArrivedInItsKeysOrder) {
  std::vector<relay::Ticket> tickets(5000);
  std::iota(tickets.begin(), tickets.end(), 1);
  Values sent;
  for (const relay::Ticket ticket : tickets) {
    const std::string key = std::to_string(ticket % 7);
    Send(key, sent[key].emplace_back(std::to_string(ticket) + std::string(ticket % 2000, '"')),
         ticket);
  }
  AwaitAcks(tickets.size());
  std::ranges::sort(deliveries_.acked);
  EXPECT_EQ(deliveries_.acked, tickets);
  EXPECT_TRUE(Arrived() == sent);
}

TEST_P(PublisherContract, ReportsNothingFromBeforeAClose) {
  for (relay::Ticket ticket = 1; ticket <= 100; ++ticket) Send("old", "1", ticket);
  publisher_->Close();
  deliveries_ = {};
  Open();
  Send("new", "2", 1000);
  AwaitAcks(1);
  EXPECT_THAT(deliveries_.acked, testing::ElementsAre(1000));
  EXPECT_THAT(Arrived()["new"], testing::ElementsAre("2"));
}

TEST_P(PublisherContract, StatesWhichTopicsItTakes) {
  const Config config = Configure({"destination=" + GetParam()});
  const outbox::TopicRules rules = service::RealWiring().destination(config).topic_rules(config);
  ASSERT_OK(rules.Check(Topic()));
  EXPECT_TRUE(Undeliverable.Is(rules.Check("")));
}

INSTANTIATE_TEST_SUITE_P(Each, PublisherContract, testing::Values("kafka", "stdout"),
                         NameOfParameter);

}  // namespace
}  // namespace walpost::test
