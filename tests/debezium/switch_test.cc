// The pure parts of comparing with Debezium, taking over from it and handing back.

#include <gtest/gtest.h>

#include "absl/strings/str_replace.h"
#include "debezium/comparison.h"
#include "debezium/offset.h"

namespace walpost::debezium {
namespace {

using report::Difference;

// These tests write ' for ".
std::string Json(const std::string& text) { return absl::StrReplaceAll(text, {{"'", "\""}}); }

absl::StatusOr<Offset> ParseOffset(const std::string& members) {
  return Offset::Parse(config::ParseJson(Json("{" + members + "}"), "offset").value());
}

TEST(OffsetTest, NamesATransactionOnlyIfDebeziumStoppedInsideIt) {
  const std::vector<std::pair<std::string, std::optional<uint32_t>>> cases = {
      {"'txId':7,'messageType':'INSERT'", 7},
      {"'txId':7,'snapshot':false", 7},
      {"'txId':4294967303", 7},  // With an epoch.
      {"'txId':7,'messageType':'COMMIT'", std::nullopt},
      {"'txId':7,'messageType':'BEGIN'", std::nullopt},
      {"'txId':7,'snapshot':'INITIAL'", std::nullopt},
      {"'txId':null", std::nullopt},
  };
  for (const auto& [members, xid] : cases)
    EXPECT_EQ(ParseOffset(members).value().xid, xid) << members;
}

TEST(OffsetTest, KnowsAnUnfinishedSnapshot) {
  const std::vector<std::pair<std::string, bool>> cases = {
      {"", false},
      {"'snapshot':false", false},
      {"'snapshot':true,'last_snapshot_record':false", true},
      {"'snapshot':true,'last_snapshot_record':true", false},
      {"'snapshot':'INITIAL','snapshot_completed':false", true},
      {"'snapshot':'INITIAL','snapshot_completed':true", false},
      {"'incremental_snapshot_collections':'[1]'", true},
  };
  for (const auto& [members, unfinished] : cases)
    EXPECT_EQ(ParseOffset(members).value().in_snapshot, unfinished) << members;
}

TEST(OffsetTest, RefusesAPositionThatIsNoNumber) {
  for (const char* members : {"'lsn':'0/16B3748'", "'lsn_commit':-1", "'txId':'a'", "'lsn':{}"})
    EXPECT_FALSE(ParseOffset(members).ok()) << members;
}

TEST(OffsetTest, WhatIsHandedBackLiesBeforeTheNextChange) {
  const config::Node request =
      config::ParseJson(OffsetsRequest("sh\"op", Lsn{5'000'000'000}), "request").value();
  const config::Node& entry = request["offsets"].children.at(0);
  EXPECT_EQ(entry["partition"]["server"].text, "sh\"op");
  const Offset offset = Offset::Parse(entry["offset"]).value();
  EXPECT_EQ(offset.commit_end.value, 5'000'000'000);
  EXPECT_EQ(offset.change.value, 4'999'999'999);
  EXPECT_EQ(offset.xid, std::nullopt);
}

// How much an offset covers of three transactions, whose commit records are 10 bytes long.
std::string Locate(const std::string& members) {
  struct Transaction {
    uint32_t xid;
    uint64_t commit;
    std::vector<int> changes;  // Their LSNs; negative for a logical message.
  };
  const std::vector<Transaction> stream = {
      {1, 200, {150, 160}},
      {2, 300, {100, 220, 220, 220, -250, 250}},  // It began before the first.
      {3, 400, {120}}};
  using Kind = relay::Item::Kind;
  OffsetLocator locator(ParseOffset(members).value());
  bool more = true;
  for (const auto& [xid, commit, changes] : stream) {
    relay::Position position{Lsn{commit}};
    more = more && locator.See({Kind::kBegin, Lsn{commit}}, position,
                               {.message = pgoutput::Begin{.xid = xid}});
    for (const int lsn : changes) {
      pgoutput::Frame frame{.lsn = {static_cast<uint64_t>(std::abs(lsn))},
                            .message = pgoutput::Insert()};
      if (lsn < 0) frame.message = pgoutput::LogicalMessage();
      ++position.ordinal;
      more = more && locator.See({Kind::kEvent}, position, frame);
    }
    more = more && locator.See({Kind::kCommit, Lsn{commit + 10}}, position, {});
  }
  const LastDelivered& last = locator.last();
  return absl::StrCat(locator.changes_covered(), " through ", last.commit_lsn(),
                      last.has_changes() ? absl::StrCat(":", last.changes()) : "",
                      locator.in_doubt() ? ", in doubt" : "");
}

TEST(OffsetLocatorTest, CoversJustWhatDebeziumHadSent) {
  const std::string second = "'lsn_commit':210,'txId':2,";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"'lsn_commit':90", "0 through 0"},
      {"'lsn_commit':210", "2 through 200"},
      {"'lsn_commit':410", "9 through 400"},
      {"'txId':1,'lsn':150", "1 through 200:1"},
      // The later transactions have lower LSNs, and are not covered for that.
      {"'txId':1,'lsn':160", "2 through 200"},
      {second + "'lsn':100", "3 through 300:1"},
      {second + "'lsn':220", "4 through 300:2"},
      {second + "'lsn':220,'lsn_proc':220,'lsn_events_processed':2", "5 through 300:3"},
      {second + "'lsn':250,'messageType':'MESSAGE'", "7 through 300:5"},
      {second + "'lsn':250,'lsn_proc':220,'lsn_events_processed':3", "7 through 300:5"},
      {second + "'lsn':250,'lsn_proc':250", "8 through 300"},
  };
  for (const auto& [members, cover] : cases) EXPECT_EQ(Locate(members), cover) << members;
}

TEST(OffsetLocatorTest, AnOffsetOfAnotherHistoryCoversNothing) {
  for (const char* members :
       {"'lsn_commit':305", "'lsn_commit':9000", "'lsn_commit':9000,'txId':2,'lsn':9100"})
    EXPECT_EQ(Locate(members), "0 through 0, in doubt") << members;
}

Difference Between(const outbox::Record& walpost, const outbox::Record& debezium) {
  return Compare(Comparable(walpost), Comparable(debezium));
}

TEST(ComparisonTest, JsonIsTheSameOnlyIfNothingButItsSpellingDiffers) {
  const std::vector<std::tuple<std::string, std::string, Difference::Kind>> cases = {
      {"not json", "not json", Difference::IDENTICAL},
      {"{'a':1,'b':[{'c':null}]}", " { 'b': [{'c': null}], 'a': 1 }", Difference::SAME_JSON},
      {"{'é':'/'}", R"({'\u00e9':'\/'})", Difference::SAME_JSON},
      {"'😀\\n'", R"('\ud83d\uDE00\u000a')", Difference::SAME_JSON},
      {"1.50", "1.5", Difference::SAME_JSON},
      {"100", "1", Difference::DIFFERENT},
      {"1.0e10", "1.0e1", Difference::DIFFERENT},
      {"0.10000000000000000001", "0.1", Difference::DIFFERENT},
      {"[1,2]", "[2,1]", Difference::DIFFERENT},
      {"[1,2]", "[12]", Difference::DIFFERENT},
      {"[[1],2]", "[[1,2]]", Difference::DIFFERENT},
      {"'1'", "1", Difference::DIFFERENT},
      {"{'a':null}", "{}", Difference::DIFFERENT},
      {"not json", "not  json", Difference::DIFFERENT},
      // PostgreSQL's json accepts half a surrogate pair.
      {R"('\ud83d')", "'?'", Difference::DIFFERENT},
  };
  for (const auto& [ours, theirs, kind] : cases) {
    EXPECT_EQ(Between({.value = Json(ours)}, {.value = Json(theirs)}).kind(), kind)
        << ours << " and " << theirs;
  }
}

TEST(ComparisonTest, NamesTheFirstPartThatDiffers) {
  const std::vector<std::tuple<outbox::Record, outbox::Record, std::string>> cases = {
      {{.topic = "a", .key = "1"}, {.topic = "b"}, "topic"},
      {{.key = "", .value = "1"}, {}, "key"},
      {{.value = "1", .partition = 1}, {.partition = 2}, "partition"},
      {{}, {.partition = 2}, ""},
      {{.value = "", .headers = {{"h", "1"}}}, {}, "value"},
      {{.value = "[ ]", .headers = {{"h", "1"}}}, {.value = "[]"}, "headers"},
      {{.headers = {{"h", "null"}}}, {.headers = {{"h", std::nullopt}}}, "headers"},
      {{.headers = {{"a", ""}, {"b", ""}}}, {.headers = {{"b", ""}, {"a", ""}}}, "headers"},
      {{.headers = {{"walpost.replay", "1"}}},
       {.headers = {{"__debezium.context.runId", "2"}}},
       ""},
  };
  for (const auto& [ours, theirs, part] : cases) {
    const Difference difference = Between(ours, theirs);
    EXPECT_EQ(difference.part(), part);
    EXPECT_EQ(difference.kind(), part.empty() ? Difference::IDENTICAL : Difference::DIFFERENT);
  }
}

TEST(ComparisonTest, ShowsTheBytesAroundTheDifference) {
  const std::string same(100, 'a');
  const Difference difference = Between({.value = same + "\n" + same}, {.value = same});
  EXPECT_EQ(difference.first_differing_byte(), 100);
  EXPECT_EQ(difference.walpost(),
            "..." + same.substr(0, 24) + "\\x0a" + same.substr(0, 23) + "...");
  EXPECT_EQ(difference.debezium(), "..." + same.substr(0, 24));
  EXPECT_EQ(Between({.value = "v"}, {}).debezium(), "(null)");
}

TEST(ComparisonTest, RecordsPairByIdOrElseByContent) {
  const auto identity = [](const outbox::Record& record) { return Comparable(record).identity; };
  EXPECT_EQ(identity({.value = "v", .headers = {{"id", "1"}, {"id", "2"}}}), "1");
  EXPECT_EQ(identity({.topic = "a", .value = "v"}), identity({.topic = "b", .value = "v"}));
  EXPECT_NE(identity({.key = "a", .value = "bc"}), identity({.key = "ab", .value = "c"}));
}

}  // namespace
}  // namespace walpost::debezium
