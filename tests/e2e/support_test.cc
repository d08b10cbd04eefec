// The other tests believe what these tools tell them, so the tools are tested too.
#include <csignal>

#include "e2e/fixture.h"
#include "support/tcp_proxy.h"

namespace walpost::test {
namespace {

using SupportTest = EndToEndTest;

TEST_F(SupportTest, ProcessReportsOutputAndExit) {
  const Outcome outcome = RunCommand({"sh", "-c", "cat; echo $WORD >&2; exit 7"},
                                     {.environment = {{"WORD", "err"}}, .input = "out"});
  EXPECT_EQ(outcome.exit_code, 7);
  EXPECT_EQ(outcome.out, "out");
  EXPECT_EQ(outcome.err, "err\n");

  Process sleeper({"sleep", "100"});
  sleeper.Freeze();
  EXPECT_GT(sleeper.PeakRssBytes(), 0);
  sleeper.Kill();
  EXPECT_EQ(sleeper.Wait().exit_code, 128 + SIGKILL);
}

TEST_F(SupportTest, KafkaGivesBackWhatWasProduced) {
  EXPECT_TRUE(kafka().Read(Topic()).empty());
  EXPECT_TRUE(kafka().Leaders(Topic()).empty());

  kafka().CreateTopic(Topic(), 3);
  kafka().Produce({{.topic = Topic(), .partition = 2, .timestamp_ms = 1700000000000, .key = ""},
                   {.topic = Topic(), .partition = 0, .value = "v", .headers = {{"h", "x"}}}});
  const std::vector<KafkaRecord> records = kafka().Await(Topic(), 2);
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(testing::PrintToString(records[0]), Topic() + "[0]@0 key=null value=v h:x");
  EXPECT_EQ(testing::PrintToString(records[1]), Topic() + "[2]@0 key= value=null");
  EXPECT_EQ(records[1].timestamp_ms, 1700000000000);
  EXPECT_EQ(kafka().EndOffsets(Topic()), (std::vector<int64_t>{1, 0, 1}));
}

TEST_F(SupportTest, ProxyDelaysAndCuts) {
  TcpProxy proxy(postgres().port());
  const std::string through_proxy = "postgresql://postgres@" + proxy.address();
  SqlSession session(through_proxy);
  proxy.Delay(50ms);
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(session.Value("SELECT repeat('x', 9000000)").size(), 9000000);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 100ms);

  proxy.Refuse();
  EXPECT_THROW(session.Sql("SELECT 1"), std::runtime_error);
  EXPECT_THROW(SqlSession{through_proxy}, std::runtime_error);
  proxy.Heal();
  EXPECT_EQ(SqlSession(through_proxy).Number("SELECT 1"), 1);
}

}  // namespace
}  // namespace walpost::test
