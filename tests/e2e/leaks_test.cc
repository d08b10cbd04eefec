// Events reach nobody whom the configuration, or the outbox's own privileges, keep them from.
#include <gmock/gmock.h>

#include "e2e/history_fixture.h"
#include "support/network.h"

namespace walpost::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class LeaksTest : public HistoryFixture {
 protected:
  void Insert(const std::string& payload, const std::string& age = "0") {
    db().Sql(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, payload, created_at) "
        "VALUES ($1, 'key', 'Happened', $2, now() - $3::interval)",
        {Unique("order"), payload, age});
  }
  void Encrypt(const std::string& fields) {
    walpost().folder().Write("keys.json",
                             R"({"kty":"oct","kid":"a","k":")" + std::string(43, 'A') + R"("})");
    walpost().environment = {{"WALPOST_ENCRYPTION_KEY_FILE", "keys.json"},
                             {"WALPOST_ENCRYPTION_FIELDS", fields}};
  }

  std::string Role(const std::string& suffix, const std::string& options = "") {
    db().Sql("CREATE ROLE " + Unique(suffix) + " LOGIN " + options);
    return Unique(suffix);
  }
  Args As(const std::string& role, Args command) {
    command.insert(command.end(), {"--postgres", postgres().Url(name(), role)});
    return command;
  }
  // None if it is refused.
  int64_t RowsSeenBy(const std::string& role, const std::string& table) {
    if (!db().Holds("SELECT has_any_column_privilege($1, $2, 'SELECT')", {role, table})) return 0;
    return SqlSession(postgres().Url(name(), role)).Number("SELECT count(*) FROM " + table);
  }
  // Runs the statements that a hint gives between two phrases.
  void Follow(const std::string& output, const std::string& from, const std::string& to) {
    const size_t start = output.find(from);
    ASSERT_NE(start, std::string::npos) << output;
    db().Sql(output.substr(start, output.find(to, start) - start));
  }
  Args Quarantining() {
    return {"run", "--until-caught-up", "--set", "delivery.on_undeliverable=quarantine"};
  }
};

TEST_F(LeaksTest, OnePathHidesAFieldInKafkaAndInTheArchiveHoweverItIsSpelled) {
  Init();
  Encrypt("payload.card.card_number");
  for (const char* payload :
       {R"({"card": {"card_number": "secret"}})", R"({"Card": {"cardNumber": "secret"}})",
        R"({"card": "{\"CARD_NUMBER\": \"secret\", \"brand\": \"visa\"}"})",
        R"("{\"card\": {\"card_number\": \"secret\"}}")", R"({"n": 5})"}) {
    Insert(payload);
  }
  CatchUp();
  std::vector<std::string> headers;
  for (const KafkaRecord& record : kafka().Read(Topic())) {
    EXPECT_THAT(record.value.value_or("secret"), Not(HasSubstr("secret")));
    headers.push_back(record.Header("walpost.encrypted").value_or("none"));
  }
  EXPECT_EQ(headers,
            (Args{"v1:card.card_number", "v1:Card.cardNumber", "v1:card", "v1:$", "none"}));

  walpost().Must({"verify"});
  walpost().Must({"inbox", "--topic", Topic(), "--create-table", "--until-caught-up"});
  EXPECT_EQ(db().Number("SELECT count(*) FROM inbox i JOIN outbox o "
                        "ON (o.id::text, o.payload::text) = (i.id, i.payload)"),
            5);

  Expect({"prune", "--older-than", "0s", "--archive-table", "history", "--redact",
          "payload.card.card_number"},
         0, {{"archived", "5"}, {"values_redacted", "4"}});
  const std::string archived = db().Value("SELECT string_agg(payload::text, ' ') FROM history");
  EXPECT_THAT(archived, AllOf(HasSubstr("visa"), Not(HasSubstr("secret"))));
}

TEST_F(LeaksTest, DoctorAndAMetricNameAPathThatNeverMatches) {
  Init();
  Encrypt("card.number,card.nubmer");
  EXPECT_THAT(walpost().Call({"doctor"}).out, HasSubstr("no row yet"));
  InsertEvents(3000);
  Insert(R"({"card": {"number": "secret"}})");
  const int port = FreePort();
  walpost().Start({"run", "--set", "http.listen=" + LoopbackAddress(port)});
  kafka().Await(Topic(), 3001);
  EXPECT_THAT(Http("GET", port, "/metrics").body,
              AllOf(HasSubstr("walpost_encryption_path_matches_total{path=\"card.number\"} 1\n"),
                    HasSubstr("walpost_encryption_path_matches_total{path=\"card.nubmer\"} 0\n")));
  EXPECT_THAT(walpost().Call({"doctor", "--set", "retention.redact=mail"}).out,
              AllOf(HasSubstr(R"("card.nubmer" of encryption.fields matches nothing)"),
                    HasSubstr(R"("mail" of retention.redact matches nothing)"),
                    Not(HasSubstr("card.number")), Not(HasSubstr("secret"))));
}

TEST_F(LeaksTest, CopiesAreOpenOnlyToRolesThatReadAllOfTheOutbox) {
  const Args strangers = {Role("anon"), Role("tenant"), Role("viewer"),
                          Role("backup", "IN ROLE pg_read_all_data")};
  const std::string reader = Role("reader");
  db().Sql(ReadFile(SourcePath("sql/partitioned_outbox.sql")));
  const std::string next_week =
      db().Value("SELECT 'outbox_p' || to_char(current_date + 7, 'YYYYMMDD')");
  const std::string today = db().Value("SELECT 'outbox_p' || to_char(current_date, 'YYYYMMDD')");
  const std::string all = strangers[0] + ", " + strangers[1] + ", " + strangers[2] + ", " + reader;
  db().Sql("DROP TABLE " + next_week + "; ALTER TABLE outbox ENABLE ROW LEVEL SECURITY");
  db().Sql("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO " + all);
  db().Sql("GRANT SELECT ON outbox TO " + strangers[0] + ", " + strangers[1] + ", " + reader);
  db().Sql("CREATE POLICY own ON outbox TO " + strangers[1] + " USING (aggregateid = 'other')");
  db().Sql("CREATE POLICY every ON outbox TO " + reader + " USING (true)");
  db().Sql("CREATE VIEW types AS SELECT type FROM outbox");
  // As an earlier release left them.
  db().Sql("GRANT SELECT ON " + today + " TO PUBLIC; GRANT SELECT ON " + today + " TO " + reader);
  db().Sql("CREATE TABLE old (LIKE outbox); COMMENT ON TABLE old IS 'walpost archive, format 1'");
  db().Sql("REVOKE ALL ON old FROM " + strangers[0] + "; GRANT SELECT (payload) ON old TO " +
           strangers[0]);
  Init();
  EXPECT_THAT(walpost().Call({"doctor"}).out,
              AllOf(HasSubstr(R"("public"."old" is open)"), HasSubstr(today + R"(" is open)")));

  InsertEvents(1, 1, "not a topic");
  for (const char* archive : {"old", "new"}) {
    Insert("{}", "3 days");
    walpost().Must(Quarantining());
    walpost().Must({"prune", "--older-than", "1d", "--archive-table", archive});
  }
  Insert("{}", "-7 days");
  // One that may query the outbox is answered as there, with no rows; the others are refused.
  EXPECT_TRUE(db().Holds("SELECT has_table_privilege($1, 'new', 'SELECT')", {strangers[0]}));
  EXPECT_FALSE(db().Holds("SELECT has_table_privilege($1, 'new', 'SELECT')", {strangers[2]}));
  for (const std::string& table :
       Args{"old", "new", today, next_week, "walpost_quarantine", "walpost_quarantine_mark"}) {
    EXPECT_EQ(RowsSeenBy(reader, table), 1) << table;
    for (const std::string& role : strangers) {
      EXPECT_EQ(RowsSeenBy(role, table), 0) << role << " in " << table;
      EXPECT_FALSE(
          db().Holds("SELECT has_table_privilege($1, $2, 'INSERT, TRUNCATE')", {role, table}));
    }
  }
  EXPECT_THAT(walpost().Call({"doctor"}).out, Not(HasSubstr("is open")));
  ExpectError(As(strangers[3], {"quarantine", "list"}), 2, "row-level security keeps rows");
}

TEST_F(LeaksTest, TheScriptsTakeBackDefaultPrivileges) {
  const std::string anon = Role("anon");
  const std::string backup = Role("backup", "IN ROLE pg_read_all_data");
  const std::string relay = Role("relay", "REPLICATION");
  db().Sql("CREATE TABLE orders (); ALTER TABLE orders ENABLE ROW LEVEL SECURITY");
  db().Sql("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC, " + anon);
  db().Sql(ReadFile(SourcePath("sql/partitioned_outbox.sql")));
  db().Sql(ReadFile(SourcePath("sql/quarantine.sql")));
  db().Sql(
      "GRANT SELECT, INSERT, UPDATE, DELETE ON walpost_quarantine, walpost_quarantine_mark TO " +
      relay);
  Init();
  InsertEvents(1, 1, "not a topic");
  walpost().Must(As(relay, Quarantining()));
  for (const std::string& table :
       Args{db().Value("SELECT tableoid::regclass FROM outbox"), "walpost_quarantine"}) {
    EXPECT_EQ(RowsSeenBy("postgres", table), 1) << table;
    EXPECT_EQ(RowsSeenBy(anon, table) + RowsSeenBy(backup, table), 0) << table;
  }
  EXPECT_EQ(RowsSeenBy(relay, "walpost_quarantine"), 1);
  EXPECT_EQ(RowsSeenBy(anon, "outbox"), 1);

  const std::string later = Role("later", "REPLICATION");
  db().Sql("GRANT ALL ON walpost_quarantine, walpost_quarantine_mark TO " + later);
  for (int table = 0; table < 2; ++table)
    Follow(walpost().Call(As(later, Quarantining())).err, "CREATE POLICY", "; or else");
  walpost().Must(As(later, Quarantining()));
}

TEST_F(LeaksTest, ARoleThatCannotCloseATableSaysHow) {
  const std::string anon = Role("anon");
  const std::string relay = Role("relay", "REPLICATION");
  Init();
  db().Sql(ReadFile(SourcePath("sql/quarantine.sql")));
  db().Sql("CREATE TABLE history (LIKE outbox); GRANT ALL ON ALL TABLES IN SCHEMA public TO " +
           relay);
  db().Sql("GRANT SELECT ON history, walpost_quarantine TO " + anon);
  Insert("{}");
  EXPECT_THAT(walpost().Must(As(relay, Quarantining())).err,
              HasSubstr(R"(REVOKE ALL ON "public"."walpost_quarantine" FROM )" + anon));
  EXPECT_EQ(kafka().Read(Topic()).size(), 1);

  const Args prune = As(relay, {"prune", "--older-than", "0s", "--archive-table", "history"});
  const Outcome refused = walpost().Call(prune);
  EXPECT_EQ(refused.exit_code, 2) << refused;
  EXPECT_EQ(Rows(), 1);
  Follow(refused.err, "REVOKE", "\n");
  Expect(prune, 0, {{"archived", "1"}});
  EXPECT_EQ(RowsSeenBy(anon, "history"), 0);
}

TEST_F(LeaksTest, ARoleSeesEveryRowOrIsRefused) {
  const std::string relay = Role("relay", "REPLICATION");
  kafka().CreateTopic(Topic(), 1);
  db().Sql(ReadFile(SourcePath("sql/outbox.sql")));
  db().Sql(
      "CREATE PUBLICATION walpost FOR TABLE outbox WITH (publish = 'insert'); "
      "ALTER TABLE outbox ENABLE ROW LEVEL SECURITY; GRANT SELECT ON outbox TO " +
      relay);
  db().Sql("CREATE POLICY few ON outbox USING (aggregateid = 'key-0')");
  InsertEvents(4, 2);
  const Args init = As(relay, {"init", "--existing", "send"});
  ExpectError(init, 2, "row-level security keeps rows");
  const std::string findings = walpost().Call(As(relay, {"doctor"})).out;
  EXPECT_THAT(findings, HasSubstr("stops backfill, verify"));
  Follow(findings, "CREATE POLICY", "; or else");
  walpost().Must(init);
  EXPECT_EQ(NumbersIn(Topic()), OneTo(4));
  walpost().Must(As(relay, {"verify"}));

  db().Sql("CREATE POLICY narrow ON outbox AS RESTRICTIVE USING (aggregateid = 'key-0')");
  ExpectError(As(relay, {"verify"}), 2, R"(restrictive policy "narrow")");
  db().Sql("DROP POLICY narrow ON outbox; GRANT DELETE ON outbox TO " + relay);
  const Args prune = As(relay, {"prune", "--older-than", "0s"});
  ExpectError(prune, 2, "FOR DELETE");
  EXPECT_EQ(Rows(), 4);
  Follow(walpost().Call(As(relay, {"doctor"})).out, "CREATE POLICY", "; or else");
  Expect(prune, 0, {{"removed", "4"}});
}

TEST_F(LeaksTest, APollerNeedsPoliciesToReadAndMarkEveryRow) {
  const std::string poller = Role("poller");
  kafka().CreateTopic(Topic(), 1);
  db().Sql(ReadFile(SourcePath("sql/outbox.sql")) + ReadFile(SourcePath("sql/sent_marker.sql")));
  db().Sql(
      "ALTER TABLE outbox ENABLE ROW LEVEL SECURITY; CREATE POLICY every ON outbox FOR SELECT "
      "USING (true); GRANT SELECT, UPDATE (sent_at) ON outbox TO " +
      poller);
  InsertEvents(3);
  walpost().environment = {{"WALPOST_SOURCE", "poll"}, {"WALPOST_OUTBOX_COLUMNS_SENT", "sent_at"}};
  const Outcome refused = walpost().Call(As(poller, {"init"}));
  EXPECT_EQ(refused.exit_code, 2) << refused;
  Follow(refused.err, "CREATE POLICY", "; or else");
  walpost().Must(As(poller, {"init"}));
  walpost().Must(As(poller, {"run", "--until-caught-up"}));
  EXPECT_EQ(NumbersIn(Topic()), OneTo(3));
  EXPECT_EQ(db().Number("SELECT count(sent_at) FROM outbox"), 3);
}

}  // namespace
}  // namespace walpost::test
