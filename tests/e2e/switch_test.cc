#include <gmock/gmock.h>
#include <libpq-fe.h>

#include "e2e/chaos/audit.h"
#include "e2e/chaos/writers.h"
#include "e2e/fixture.h"
#include "support/connect_worker.h"

namespace walpost::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class SwitchTest : public EndToEndTest {
 protected:
  void CreateOutbox() { db().Sql(ReadFile(SourcePath("sql/outbox.sql"))); }

  void AwaitMoreRecords() {
    const int64_t before = kafka().EndOffsetSum(Topic());
    ASSERT_TRUE(WaitFor([&] { return kafka().EndOffsetSum(Topic()) > before + 100; }));
  }
};

TEST_F(SwitchTest, GoesFromALiveDebeziumToWalpostAndBackUnderTraffic) {
  CreateOutbox();
  kafka().CreateTopic(Topic(), 3);
  ConnectWorker worker(kafka(), {.settings = {{"offset.flush.interval.ms", "1000"},
                                              {"group.id", Unique("connect")},
                                              {"config.storage.topic", Unique("config")},
                                              {"offset.storage.topic", Unique("offsets")},
                                              {"status.storage.topic", Unique("status")}}});
  // In this mode, a handback that lost the offset would send the table again.
  const Settings connector =
      OutboxConnector(postgres(), name(), name(), {{"name", name()}, {"snapshot.mode", "initial"}});
  worker.PutConnector(name(), connector);
  const std::string yaml =
      Walpost()
          .Must({"debezium", "import", "--debezium", worker.properties_file(), "--debezium",
                 walpost().folder().Write("connector.json", ToJson(connector))})
          .out;
  walpost().folder().Write("walpost.yaml", yaml);
  const auto debezium = [&](Args args) {
    args.insert(args.begin(), "debezium");
    args.insert(args.end(), {"--connect", worker.url()});
    return walpost().Call(args, "", 2 * kPatience);
  };
  ASSERT_TRUE(WaitFor([&] {
    return db().Holds(
        "SELECT application_name = 'Debezium Streaming' AND state <> 'startup' "
        "FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid "
        "WHERE slot_name = $1",
        {name()});
  }));
  std::optional<Writers> writers(std::in_place, url(), Unique("order"), 1);
  AwaitMoreRecords();

  Outcome diff = debezium({"diff", "--events", "30", "--json"});
  EXPECT_EQ(diff.exit_code, 0) << diff;
  EXPECT_THAT(diff.out, HasSubstr(R"("events":30,"identical":30,)"));
  diff = debezium({"diff", "--events", "5", "--set", "outbox.columns.key=type"});
  EXPECT_EQ(diff.exit_code, 1);
  EXPECT_THAT(diff.out, HasSubstr("differs in its key from byte 0:\n  walpost   Happened\n"));
  diff =
      debezium({"diff", "--events", "5", "--set", "outbox.route.replacement=" + Unique("other")});
  EXPECT_THAT(diff.out, HasSubstr("differs in its topic from byte 0")) << diff;
  EXPECT_EQ(debezium({"takeover", "--slot", "another"}).exit_code, 2);

  const Outcome takeover = debezium({"takeover", "--json"});
  ASSERT_EQ(takeover.exit_code, 0) << takeover;
  // Even a clean stop leaves Debezium's last transaction in the slot.
  EXPECT_THAT(takeover.out, ContainsRegex(R"("changes_passed_over":[1-9].*"notes":\[\])"));
  EXPECT_THAT(debezium({"takeover"}).out, HasSubstr("was walpost's already"));
  Process& relay = walpost().Start();
  AwaitMoreRecords();
  EXPECT_THAT(debezium({"takeover"}).out, HasSubstr("was walpost's already"));

  Process& handback = walpost().Start({"debezium", "handback", "--connect", worker.url()});
  ASSERT_TRUE(WaitFor([&] { return handback.err().find("Stop walpost") != std::string::npos; }));
  EXPECT_EQ(relay.Terminate().exit_code, 0);
  ASSERT_EQ(handback.Wait(2 * kPatience).exit_code, 0);
  AwaitMoreRecords();
  EXPECT_THAT(debezium({"handback"}).out, HasSubstr("was Debezium's already"));

  writers.reset();
  Findings findings;
  EXPECT_TRUE(WaitFor([&] { return (findings = AuditTopic(db(), kafka(), Topic())).lost == 0; }));
  EXPECT_EQ(findings, Findings{.committed = findings.committed});
}

TEST_F(SwitchTest, DiffTellsKindsOfDifferenceApart) {
  walpost().folder().Write("walpost.yaml", "outbox: {headers: {}}");
  walpost().Must({"init", "--create-table"});
  kafka().CreateTopic(Topic(), 1);
  Process& diff = walpost().Start({"debezium", "diff", "--events", "5", "--timeout", "0"});
  ASSERT_TRUE(WaitFor([&] { return diff.err().find("watching") != std::string::npos; }));
  diff.Freeze();
  InsertEvents(5);
  const SqlRows ids = db().Sql("SELECT id FROM outbox ORDER BY payload");
  const auto record = [&](const std::string& id, const char* value) {
    return KafkaRecord{.topic = Topic(), .key = "key-0", .value = value, .headers = {{"id", id}}};
  };
  KafkaRecord with_header = record(ids[3][0], R"({"n": 4})");
  with_header.headers.emplace_back("tenant", "a");
  kafka().Produce({record(ids[0][0], R"({"n": 1})"), record("stranger", "{}"),
                   record(ids[1][0], R"({"\u006e":2})"), record(ids[2][0], R"({"n": 33})"),
                   with_header});
  diff.Thaw();
  const Outcome outcome = diff.Wait();
  EXPECT_EQ(outcome.exit_code, 1);
  for (const std::string& line :
       {ids[1][0] + "\" differs in its value from byte 2, though it is the same JSON",
        ids[2][0] + "\" differs in its value from byte 7:", ids[3][0] + "\" differs in its headers",
        ids[4][0] + "\" is missing", std::string("\"stranger\" is in topic")}) {
    EXPECT_THAT(outcome.out, HasSubstr(line));
  }
  EXPECT_THAT(outcome.out, ContainsRegex("Identical +1\n"));
}

// The test plays a connector that no REST API reaches, and stores its offsets itself.
class ManualSwitchTest : public SwitchTest {
 protected:
  struct Change {
    std::string lsn;
    std::string xid;
  };

  // The slot then holds 3 and 4, followed by a transaction that began earlier: 1, 2, and a COPY of
  // 5 to 7.
  void SetUp() override {
    CreateOutbox();
    // With a volatile default, COPY would write its rows one at a time.
    db().Sql("ALTER TABLE outbox ALTER created_at SET DEFAULT now()");
    db().Sql("CREATE PUBLICATION walpost FOR TABLE outbox");
    db().Sql("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {name()});
    kafka().CreateTopic(Topic(), 1);
    kafka().CreateTopic(Unique("offsets"), 2);
    walpost().folder().Write("walpost.yaml",
                             "debezium: {connector: orders, topic_prefix: shop, "
                             "offsets_topic: " +
                                 Unique("offsets") + "}\n");
    const auto row = [&](int n) {
      return "00000000-0000-0000-0000-00000000000" + std::to_string(n) + "," + Unique("order") +
             ",k,Happened,\"{\"\"n\"\": " + std::to_string(n) + "}\"\n";
    };
    const auto copy = [](SqlSession& session, const std::string& rows) {
      pg_conn* const handle = session.handle();
      PQclear(PQexec(handle,
                     "COPY outbox (id, aggregatetype, aggregateid, type, payload) "
                     "FROM STDIN (FORMAT csv)"));
      PQputCopyData(handle, rows.data(), static_cast<int>(rows.size()));
      PQputCopyEnd(handle, nullptr);
      while (PGresult* result = PQgetResult(handle)) PQclear(result);
    };
    SqlSession earlier(url());
    earlier.Sql("BEGIN");
    copy(earlier, row(1));
    copy(earlier, row(2));
    copy(db(), row(3) + row(4));
    copy(earlier, row(5) + row(6) + row(7));
    earlier.Sql("COMMIT");
    inserts_ = Changes('I');
    commits_ = Changes('C');
    ASSERT_EQ(inserts_.size(), 7);
    ASSERT_EQ(inserts_[4].lsn, inserts_[6].lsn);
  }

  std::vector<Change> Changes(char tag) {
    std::vector<Change> changes;
    for (const auto& row : db().Sql(
             "SELECT lsn - '0/0', xid FROM pg_logical_slot_peek_binary_changes($1, NULL, NULL, "
             "'proto_version', '1', 'publication_names', 'walpost') WHERE get_byte(data, 0) = $2",
             {name(), std::to_string(tag)})) {
      changes.push_back({row[0], row[1]});
    }
    return changes;
  }

  void Store(const std::string& offset) {
    kafka().Produce({{.topic = Unique("offsets"),
                      .key = R"(["orders",{"server":"shop"}])",
                      .value = "{" + offset + "}"}});
  }

  // The offset after the stream's insert of that index.
  std::string After(int insert) const {
    return R"("messageType":"INSERT","lsn":)" + inserts_[insert].lsn +
           ",\"txId\":" + inserts_[insert].xid + ",\"lsn_commit\":" + commits_[0].lsn;
  }

  std::vector<int> Sent() {
    std::vector<int> numbers;
    for (const KafkaRecord& record : kafka().Read(Topic())) numbers.push_back(NumberOf(record));
    return numbers;
  }

  std::vector<Change> inserts_;
  std::vector<Change> commits_;
};

TEST_F(ManualSwitchTest, TakeoverPassesOverWhatTheOffsetCoversAndNoMore) {
  Store(R"("snapshot":"INITIAL","snapshot_completed":false,"lsn":1)");
  EXPECT_THAT(walpost().Call({"debezium", "takeover"}).err, HasSubstr("past its snapshot"));

  const std::vector<std::pair<std::string, int>> offsets = {
      {R"("messageType":"INSERT","txId":1,"lsn":999999999999,"lsn_commit":999999999999)", 0},
      {R"("messageType":"COMMIT","lsn_commit":)" + commits_[0].lsn, 2},
      {After(2), 3},
      {After(4), 5},
      {After(4) + R"(,"lsn_events_processed":2)", 6},
  };
  for (const auto& [offset, covered] : offsets) {
    Store(offset);
    EXPECT_THAT(walpost().Must({"debezium", "takeover", "--json"}).out,
                HasSubstr("\"changes_passed_over\":" + std::to_string(covered) + ","))
        << offset;
  }
  walpost().Must({"run", "--until-caught-up"});
  EXPECT_EQ(Sent(), std::vector{7});
}

TEST_F(ManualSwitchTest, TakeoverRefusesWhatWouldLoseEvents) {
  const auto refusal = [&](const std::string& setting = "debezium.drops_slot_on_stop=false") {
    const Outcome outcome = walpost().Call({"debezium", "takeover", "--set", setting});
    return outcome.exit_code == 0 ? "none" : outcome.err;
  };
  EXPECT_THAT(refusal(), HasSubstr("past its snapshot"));
  Store(After(2));
  EXPECT_THAT(refusal("debezium.drops_slot_on_stop=true"), HasSubstr("drops its slot"));
  EXPECT_THAT(refusal("outbox.columns.key=absent"), HasSubstr("absent"));
  EXPECT_EQ(refusal(), "none");
  // A repeat must not pass off a gap as Debezium's doing.
  db().Sql("SELECT pg_replication_slot_advance($1, pg_current_wal_flush_lsn())", {name()});
  EXPECT_THAT(refusal(), HasSubstr("walpost recover"));
}

TEST_F(ManualSwitchTest, HandbackReplacesAnOffsetOfAnotherHistory) {
  Store(R"("messageType":"COMMIT","lsn":999999999999,"lsn_commit":999999999999)");
  walpost().Must({"debezium", "takeover"});
  Args handback = {"debezium", "handback", "--timeout", "0"};
  EXPECT_THAT(walpost().Call(handback).err, HasSubstr("alter its offsets"));
  handback.insert(handback.end(), {"--set", "outbox.envelope=protobuf"});
  EXPECT_THAT(walpost().Call(handback).err, HasSubstr("without walpost's encryption or envelope"));
}

TEST_F(ManualSwitchTest, HandbackFinishesATransactionAndCanBeRepeated) {
  Store(After(3));
  walpost().Must({"debezium", "takeover"});
  InsertEvents(1);
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Outcome outcome = walpost().Call({"debezium", "handback", "--timeout", "0"});
    EXPECT_THAT(outcome.err, HasSubstr("\"lsn_commit\": " + commits_[1].lsn));
    EXPECT_THAT(outcome.err, HasSubstr("stopped waiting for the new offset"));
    EXPECT_EQ(Sent(), (std::vector{5, 6, 7}));
    EXPECT_EQ(Changes('I').size(), 1);
  }
  EXPECT_EQ(walpost().Call({"run"}).exit_code, 2);
}

}  // namespace
}  // namespace walpost::test
