// What a row is held against: records by their fingerprints, and receipts from when they begin.

#include <gtest/gtest.h>

#include "base/status.h"
#include "receipts/fingerprint.h"
#include "receipts/hash_index.h"
#include "receipts/vantage.h"

namespace walpost::receipts {
namespace {

Fingerprint PrintOf(const outbox::Record& record) {
  return Fingerprinter::Create(Config()).value().Of(record);
}

TEST(FingerprintTest, EachHashChangesOnlyWithItsOwnPart) {
  const outbox::Header id{"id", "1"};
  const outbox::Header a{"a", "x"};
  const outbox::Header b{"b", "y"};
  const Fingerprint first = PrintOf({"", "t", "k", "", {id, a, b}});
  const std::vector<std::pair<outbox::Record, std::string>> cases = {
      {{"", "t", "k", "", {b, a, id}, /*partition=*/3, /*timestamp_ms=*/4}, ""},
      {{"", "t", "k", "", {id, a, b, {"ce_time", "now"}, {"walpost.replay", "then"}}}, ""},
      {{"", "u", "k", "", {id, a, b}}, "identity"},
      {{"", "t", "k", "", {{"id", "2"}, a, b}}, "identity"},
      {{"", "t", "", "k", {id, a, b}}, "content"},
      {{"", "t", "k", std::nullopt, {id, a, b}}, "content"},
      {{"", "t", "k", "", {id, {"a", "y"}, {"b", "x"}}}, "headers"},
      {{"", "t", "k", "", {id, a, b, {"id", "2"}}}, "headers"},
  };
  for (const auto& [record, part] : cases) {
    const Fingerprint print = PrintOf(record);
    EXPECT_EQ(absl::StrCat(print.identity != first.identity ? "identity" : "",
                           print.content != first.content ? "content" : "",
                           print.headers != first.headers ? "headers" : ""),
              part);
  }
}

TEST(FingerprintTest, TellsOfAnIdAReplayAndAPayloadThatItCannotOpen) {
  const auto flags = [](outbox::Header header) {
    const Fingerprint print = PrintOf({.value = "v", .headers = {header}});
    return std::tuple(print.has_id, print.replayed, print.sealed);
  };
  EXPECT_EQ(flags({"id", "1"}), std::tuple(true, false, false));
  EXPECT_EQ(flags({"id", std::nullopt}), std::tuple(false, false, false));
  EXPECT_EQ(flags({"walpost.replay", "then"}), std::tuple(false, true, false));
  EXPECT_EQ(flags({"walpost.encrypted", "v1:$"}), std::tuple(false, false, true));
}

TEST(HashIndexTest, FindsWhatASearchOfTheVectorFindsWhileThatGrows) {
  struct Item {
    uint64_t identity;
  };
  std::vector<Item> items;
  HashIndex<Item> index(items);
  for (uint64_t i = 0; i < 200; ++i) {
    // All of these belong in the last slot, so each search wraps round.
    const uint64_t identity = (i % 7) << 32 | UINT32_MAX;
    std::set<size_t> expected;
    for (size_t j = i % 7; j < i; j += 7) expected.insert(j);
    std::set<size_t> found;
    index.ForEach(identity, [&](size_t at) { EXPECT_TRUE(found.insert(at).second); });
    ASSERT_EQ(found, expected);
    items.push_back({identity});
  }
}

class VantageTest : public testing::Test {
 protected:
  VantageTest() {
    checkpoint_.set_position(100);
    checkpoint_.set_receipts_generation(1);
    checkpoint_.set_receipts_since_us(20);
    Roster::Outbox& known = *roster_.add_outboxes();
    known.set_oid(7);
    known.set_schema("s");
    known.set_name("t");
    known.set_columns(1);
    stream_.server.relations = {kOutbox};
    stream_.server.slot = {.confirmed = Lsn{100}};
  }

  absl::Time Begin(int64_t kept_since_us = 0) const {
    return ReceiptsBegin(stream_, absl::FromUnixMicros(kept_since_us));
  }

  inline static const relay::RelationFacts kOutbox{
      .oid = 7, .schema = "s", .name = "t", .outbox_oid = 7, .columns = 1};
  StreamFacts stream_;
  Checkpoint& checkpoint_ = stream_.control.checkpoint.emplace();
  Roster& roster_ = stream_.control.roster.emplace();
};

TEST_F(VantageTest, ReceiptsBeginWithTheLatestOfWritingKeepingAndReshaping) {
  EXPECT_EQ(Begin(10), absl::FromUnixMicros(20));
  EXPECT_EQ(Begin(30), absl::FromUnixMicros(30));
  roster_.set_reshaped_at_us(40);
  EXPECT_EQ(Begin(30), absl::FromUnixMicros(40));
  roster_.set_database("another");
  EXPECT_EQ(Begin(10), absl::FromUnixMicros(20));
}

TEST_F(VantageTest, NothingIsProvenUnlessTheLastWriterKeptReceipts) {
  checkpoint_.set_receipts_generation(0);
  EXPECT_EQ(Begin(), absl::InfiniteFuture());
  stream_.control.checkpoint.reset();
  EXPECT_EQ(Begin(), absl::InfiniteFuture());
}

TEST_F(VantageTest, NorAfterAReshapingThatTheRosterHasYetToRecord) {
  relay::RelationFacts& outbox = stream_.server.relations.front();
  outbox.name = "renamed";
  EXPECT_EQ(Begin(), absl::InfiniteFuture());
  outbox = kOutbox;
  outbox.columns = 2;
  EXPECT_EQ(Begin(), absl::InfiniteFuture());
  // A table that takes the old one's place has catalog entries of its own.
  outbox.oid = 8;
  EXPECT_FALSE(IsReshaped(roster_.outboxes(0), outbox));
}

TEST_F(VantageTest, ASlotThatMovedIsToldFromOneWithMoreWrong) {
  EXPECT_FALSE(OnlySlotMoved(stream_));
  stream_.server.slot->confirmed = Lsn{101};
  EXPECT_TRUE(OnlySlotMoved(stream_));
  std::vector<StreamFacts> worse(5, stream_);
  worse[0].server.slot->invalidated = "wal_removed";
  worse[1].server.origin.set_system_id(2);
  worse[2].server.setup = ConfigError("a table is not published");
  worse[3].server.slot.reset();
  worse[4].control.checkpoint.reset();
  for (size_t i = 0; i < worse.size(); ++i) EXPECT_FALSE(OnlySlotMoved(worse[i])) << i;
}

}  // namespace
}  // namespace walpost::receipts
