#include <algorithm>
#include <fstream>

#include "e2e/history_fixture.h"

namespace walpost::test {
namespace {

class PruneTest : public HistoryFixture {
 protected:
  void InsertOld(SqlSession& session, const std::string& payload,
                 const std::string& age = "3 days") {
    session.Sql(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, payload, created_at) "
        "VALUES ($1, 'key', 'Happened', $2, now() - $3::interval)",
        {Unique("order"), payload, age});
  }
  bool Exists(const std::string& table) {
    return db().Holds("SELECT to_regclass($1) IS NOT NULL", {table});
  }
  // Fills the table `lines` from an archive file, which fails unless each line is JSON.
  void LoadArchive(const std::string& file) {
    db().Sql("DROP TABLE IF EXISTS lines; CREATE TABLE lines (line jsonb)");
    db().Sql("INSERT INTO lines SELECT string_to_table(rtrim($1, E'\\n'), E'\\n')::jsonb",
             {walpost().folder().Read(file)});
  }
};

TEST_F(PruneTest, RemovesOnlyWhatIsOldAndDelivered) {
  Init();
  SqlSession late(url());
  late.Sql("BEGIN");
  InsertOld(late, R"({"n": 1})");
  InsertOld(db(), R"({"n": 2})");
  InsertOld(db(), R"({"n": 3})", "1 hour");
  CatchUp();
  late.Sql("COMMIT");
  InsertOld(db(), R"({"n": 4})");

  Expect({"prune", "--older-than", "1d", "--dry-run"}, 0, {{"removed", "1"}});
  EXPECT_EQ(Rows(), 4);
  Expect({"prune", "--older-than", "1d"}, 0, {{"removed", "1"}, {"in_flight", "2"}});
  EXPECT_EQ(db().Value("SELECT string_agg(payload ->> 'n', '' ORDER BY payload) FROM outbox"),
            "134");

  MoveSlotBehindItsBack();
  ExpectError({"prune", "--older-than", "0s"}, 3, "refusing to prune");
  ExpectError({"prune", "--older-than", "soon"}, 2, "not a duration");
  ExpectError({"prune", "--older-than", "1d", "--set", "outbox.columns.created="}, 2,
              "outbox.columns.created");
  EXPECT_EQ(Rows(), 3);
  // What was pruned is no reason to doubt that the gap can be filled.
  Expect({"recover"}, 0, {{"sent", "2"}});

  InsertEvents(1, 1, "not a topic");
  const std::string skipped = db().Value("SELECT id FROM outbox WHERE aggregatetype LIKE '% %'");
  walpost().Must({"skip", skipped, "--reason", "a test"});
  CatchUp();
  Expect({"prune", "--older-than", "0s"}, 0, {{"removed", "3"}, {"skipped", "1"}});
}

TEST_F(PruneTest, ArchivesRedactedAndKeepsWhatItCannotRedact) {
  Init();
  db().Sql("ALTER TABLE outbox ALTER payload TYPE json");
  const auto insert = [&] {
    InsertOld(
        db(),
        "{\"n\": 1,\r\n \"card\": {\"number\": \"secret\"}, \"to\": [{\"mail\": \"secret\"}]}");
    CatchUp();
  };
  const auto prune = [](const Args& more) {
    Args command = {"prune",    "--older-than",         "1d", "--redact", "card.number",
                    "--redact", "Payload['to'][*].mail"};
    command.insert(command.end(), more.begin(), more.end());
    return command;
  };
  InsertOld(db(), R"("secret")");
  insert();
  ExpectError(prune({"--archive-file", "/dev/full"}), 1, "No space left");
  ExpectError(prune({"--archive-file", "no/such/folder"}), 2, "cannot open archive file");
  ExpectError(prune({"--archive-file", ""}), 2, "is empty");
  ExpectError(prune({"--archive-file", "a.jsonl", "--redact", "a..b"}), 2, "not a path");
  ExpectError(prune({"--archive-table", "outbox"}), 2, "cannot archive");
  ExpectError(prune({}), 2, "no archive");
  ASSERT_EQ(Rows(), 2);

  const Settings counts = {{"archived", "1"}, {"unredactable", "1"}, {"values_redacted", "2"}};
  const std::string redacted =
      R"({"n": 1, "to": [{"mail": "[redacted]"}], "card": {"number": "[redacted]"}})";
  Expect(prune({"--archive-file", "a.jsonl"}), 1, counts);
  LoadArchive("a.jsonl");
  EXPECT_EQ(db().Sql("SELECT line -> 'payload', line ->> 'aggregateid' FROM lines"),
            (SqlRows{{redacted, "key"}}));
  insert();
  Expect(prune({"--archive-table", "history"}), 1, counts);
  EXPECT_EQ(db().Sql("SELECT payload::jsonb FROM history"), SqlRows{{redacted}});
  EXPECT_EQ(db().Sql("SELECT payload FROM outbox"), SqlRows{{R"("secret")"}});
}

TEST_F(PruneTest, AKilledRunLosesNoRow) {
  Init();
  InsertEvents(2500);
  CatchUp();
  const Args prune = {"prune", "--older-than", "0s", "--archive-file", "a.jsonl"};
  SqlSession holder(url());
  holder.Sql("BEGIN; SELECT FROM outbox WHERE payload ->> 'n' = '1500' FOR UPDATE");
  Process& first = walpost().Start(prune);
  ASSERT_TRUE(WaitFor([&] { return Rows() == 1500; }));
  first.Kill();
  holder.Sql("ROLLBACK");
  ASSERT_TRUE(WaitFor([&] {
    return db().Holds(
        "SELECT count(*) = 0 FROM pg_locks WHERE locktype = 'advisory' AND database = "
        "(SELECT oid FROM pg_database WHERE datname = current_database())");
  }));
  std::ofstream(walpost().folder().Path("a.jsonl"), std::ios::app) << R"({"walpost_archive":1,"wa)";

  Expect(prune, 0, {{"removed", "1500"}});
  LoadArchive("a.jsonl");
  EXPECT_EQ(db().Sql("SELECT count(*), count(DISTINCT line -> 'id') FROM lines"),
            (SqlRows{{"2500", "2500"}}));
}

TEST_F(PruneTest, DropsAndCreatesPartitions) {
  db().Sql(ReadFile(SourcePath("sql/partitioned_outbox.sql")));
  db().Sql(R"sql(DO $$ BEGIN
      EXECUTE format('DROP TABLE outbox_p%s', to_char(current_date + 7, 'YYYYMMDD'));
      FOR n IN 3..5 LOOP
        EXECUTE format('CREATE TABLE old_%s PARTITION OF outbox FOR VALUES FROM (%L) TO (%L)',
                       n, now() - n * interval '1 day' - interval '12 hours',
                       now() - n * interval '1 day' + interval '12 hours');
      END LOOP; END $$)sql");
  Init();
  for (const char* age : {"0", "3 days", "4 days", "5 days", "9 days"}) InsertOld(db(), "{}", age);
  CatchUp();
  InsertOld(db(), "{}", "4 days");
  Expect({"prune", "--older-than", "2d"}, 0, {{"removed", "4"}, {"in_flight", "1"}});
  EXPECT_FALSE(Exists("old_3") || Exists("old_5"));
  EXPECT_EQ(db().Number("SELECT count(*) FROM old_4"), 1);
  EXPECT_TRUE(Exists(db().Value("SELECT 'outbox_p' || to_char(current_date + 7, 'YYYYMMDD')")));

  // A row that is not yet committed cannot be seen, and must not go with its partition.
  CatchUp();
  SqlSession late(url());
  late.Sql("BEGIN");
  InsertOld(late, "{}", "4 days");
  Process& prune = walpost().Start({"prune", "--older-than", "2d"});
  ASSERT_TRUE(WaitFor([&] {
    return !prune.Running() ||
           db().Holds(
               "SELECT bool_or(NOT granted) FROM pg_locks WHERE relation = 'old_4'::regclass");
  }));
  late.Sql("COMMIT");
  EXPECT_EQ(prune.Wait().exit_code, 0);
  EXPECT_EQ(db().Number("SELECT count(*) FROM old_4"), 2);

  CatchUp();
  Expect({"prune", "--older-than", "2d", "--archive-table", "history"}, 0, {{"archived", "2"}});
  EXPECT_FALSE(Exists("old_4"));
  EXPECT_EQ(kafka().EndOffsetSum(Topic()), 7);
}

TEST_F(PruneTest, TheRelayPrunesByItself) {
  Init();
  ExpectError({"run", "--set", "retention.older_than=1d", "--set", "retention.redact=a"}, 2,
              "no archive");
  InsertOld(db(), R"({"n": 1})");
  InsertOld(db(), R"({"n": 2})", "1 hour");
  Process& relay =
      walpost().Start({"run", "--set", "retention.older_than=1d", "--set",
                       "retention.interval=200ms", "--set", "retention.archive_table=history"});
  ASSERT_TRUE(WaitFor([&] { return Rows() == 1; }));
  EXPECT_EQ(NumbersIn(Topic()), OneTo(2));
  EXPECT_EQ(db().Value("SELECT payload ->> 'n' FROM history"), "1");
  EXPECT_EQ(relay.Terminate().exit_code, 0);
}

}  // namespace
}  // namespace walpost::test
