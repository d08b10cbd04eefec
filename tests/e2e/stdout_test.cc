// destination: stdout. No test here has a broker.
#include "absl/strings/str_split.h"
#include "config/document.h"
#include "e2e/fixture.h"

namespace walpost::test {
namespace {

using Numbers = std::vector<int>;

// Throws unless each line is a whole record.
Numbers NumbersIn(const std::string& lines) {
  Numbers numbers;
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    const std::string value = config::ParseJson(std::string(line), "a line").value()["value"].text;
    numbers.push_back(std::stoi(value.substr(value.find(':') + 1)));
  }
  return numbers;
}

class StdoutTest : public EndToEndTest {
 protected:
  void Init(Args flags = {}) {
    flags.insert(flags.begin(), {"init", "--create-table", "--postgres", url(), "--slot", name(),
                                 "--set", "destination=stdout"});
    walpost_.Must(flags);
  }
  Numbers CatchUp() { return NumbersIn(walpost_.Must({"run", "--until-caught-up"}).out); }
  // Runs a line of shell, in which $0 is walpost.
  Process& Shell(const std::string& line) {
    return shell_.emplace(Args{"bash", "-o", "pipefail", "-c", line, walpost_.binary},
                          ProcessOptions{.directory = walpost_.folder().Path("")});
  }

  Walpost walpost_;
  std::optional<Process> shell_;
};

TEST_F(StdoutTest, PrintsEachEventOnceAndServesTheCommands) {
  Init();
  InsertEvents(3);
  EXPECT_EQ(CatchUp(), (Numbers{1, 2, 3}));
  InsertEvents(1);
  EXPECT_EQ(CatchUp(), Numbers{4});
  const std::string id = db().Value("SELECT id FROM outbox WHERE payload ->> 'n' = '2'");
  for (const Args& args : {Args{"doctor"}, Args{"verify"}, Args{"trace", id}, Args{"drain"},
                           Args{"init", "--dry-run"}}) {
    const Outcome outcome = walpost_.Must(args);
    EXPECT_EQ((outcome.out + outcome.err).find("afka"), std::string::npos) << outcome;
  }
  EXPECT_EQ(NumbersIn(walpost_.Must({"replay", "--id", id, "--yes"}).out), Numbers{2});

  EXPECT_EQ(walpost_.Must({"verify", "--repair"}).out, "");
  InsertEvents(1);
  db().Sql("SELECT pg_drop_replication_slot($1)", {name()});
  EXPECT_EQ(walpost_.Call({"run"}).exit_code, 3);
  EXPECT_EQ(walpost_.Call({"verify"}).exit_code, 1);
  EXPECT_EQ(NumbersIn(walpost_.Must({"recover", "--yes"}).out), Numbers{5});
  walpost_.Must({"prune", "--older-than", "0s", "--yes"});
  EXPECT_EQ(db().Number("SELECT count(*) FROM outbox"), 0);
}

TEST_F(StdoutTest, WorksWithPolling) {
  Init({"--set", "source=poll"});
  InsertEvents(2);
  EXPECT_EQ(CatchUp(), (Numbers{1, 2}));
  EXPECT_EQ(CatchUp(), Numbers{});
}

TEST_F(StdoutTest, AReaderThatStallsOrLeavesLosesNothing) {
  constexpr int kEvents = 5000;
  Init();
  InsertEvents(kEvents);
  Process& stalled = Shell(
      R"(mkfifo pipe; exec 3<>pipe; exec "$0" run --set delivery.shutdown_timeout=100ms >pipe)");
  ASSERT_TRUE(WaitFor([&] {
    return walpost_.Call({"status", "--json"}).out.find(R"("bottleneck":"destination")") !=
           std::string::npos;
  }));
  stalled.Kill();
  const Outcome left = Shell(R"("$0" run --until-caught-up | true)").Wait();
  EXPECT_EQ(left.exit_code, 2) << left;
  // Only what a pipe holds is gone.
  const Numbers rest = CatchUp();
  ASSERT_GT(rest.size(), kEvents - 1000);
  EXPECT_EQ(rest.back(), kEvents);
  EXPECT_EQ(rest.front(), kEvents + 1 - rest.size());
}

TEST_F(StdoutTest, BeginsANewLineAfterATornOne) {
  Init();
  InsertEvents(1);
  const Outcome outcome =
      Shell(R"(printf '{"top' >file; "$0" run --until-caught-up >>file; tail -n +2 file)").Wait();
  EXPECT_EQ(NumbersIn(outcome.out), Numbers{1}) << outcome;
}

TEST_F(StdoutTest, TakesNoSlotThatFeedsAnotherDestination) {
  db().Sql(ReadFile(SourcePath("sql/outbox.sql")) + ReadFile(SourcePath("sql/sent_marker.sql")) +
           "CREATE PUBLICATION walpost FOR TABLE outbox");
  db().Sql("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {name()});
  InsertEvents(1);
  walpost_.flags = {"--postgres", url(), "--slot", name(), "--set", "destination=stdout"};
  for (const Args& args :
       {Args{"run"}, Args{"run", "--init"}, Args{"init", "--existing", "skip"},
        Args{"run", "--set", "source=poll", "--set", "outbox.columns.sent=sent_at", "--set",
             "outbox.columns.created=created_at"}}) {
    const Outcome refused = walpost_.Call(args);
    EXPECT_EQ(refused.exit_code, 2) << refused;
    EXPECT_NE(refused.err.find("is not set up for"), std::string::npos) << refused;
    EXPECT_EQ(refused.out, "");
  }
  walpost_.Must({"init", "--adopt"});
  EXPECT_EQ(CatchUp(), Numbers{1});
}

}  // namespace
}  // namespace walpost::test
