#include <gtest/gtest.h>

#include "base/status.h"
#include "relay/checkpointer.h"
#include "relay/continuity.h"
#include "relay/overlap.h"

namespace walpost::relay {
namespace {

constexpr absl::Time kTime = absl::FromUnixMicros(7);

TEST(AckLedger, ConfirmsATransactionOnlyWhenAllBeforeItsEndIsAcknowledged) {
  AckLedger ledger(Lsn{10});
  const Ticket first = ledger.Add({{20}, 1}, kTime, 100);
  const Ticket second = ledger.Add({{20}, 2}, kTime, 100);
  ledger.Commit(Lsn{25});
  const Ticket third = ledger.Add({{30}, 1}, kTime, 100);
  ledger.Commit(Lsn{35});
  ledger.Idle(Lsn{40});

  ledger.Ack(third);
  EXPECT_FALSE(ledger.last_delivered());
  ledger.Ack(first);
  EXPECT_EQ(ledger.confirmable(), Lsn{10});
  EXPECT_EQ(ledger.oldest().position, (Position{{20}, 2}));
  ledger.Ack(second);
  EXPECT_EQ(ledger.confirmable(), Lsn{40});
  EXPECT_EQ(ledger.bytes(), 0U);
}

TEST(AckLedger, IgnoresAKeepaliveInsideATransactionAndNeverGoesBack) {
  AckLedger ledger(Lsn{10});
  ledger.Ack(ledger.Add({{20}, 1}, kTime, 1));
  ledger.Idle(Lsn{22});
  EXPECT_EQ(ledger.confirmable(), Lsn{10});
  ledger.Commit(Lsn{25});
  ledger.Idle(Lsn{15});
  EXPECT_EQ(ledger.confirmable(), Lsn{25});
}

TEST(Checkpointer, OffersOnlyWhatAStoredCheckpointCovers) {
  AckLedger ledger(Lsn{10});
  Checkpointer checkpointer({}, ledger, false);
  ledger.Ack(ledger.Add({{20}, 3}, kTime, 1));
  EXPECT_EQ(checkpointer.Start(kTime).last_delivered().changes(), 3U);
  ledger.Commit(Lsn{25});
  checkpointer.Stored();
  EXPECT_EQ(checkpointer.confirmable(), Lsn{10});
  EXPECT_EQ(checkpointer.covered(), (Position{{20}, 3}));

  EXPECT_FALSE(checkpointer.Start(kTime).last_delivered().has_changes());
  EXPECT_EQ(checkpointer.confirmable(), Lsn{10});
  checkpointer.Stored();
  EXPECT_EQ(checkpointer.confirmable(), Lsn{25});
  EXPECT_TRUE(checkpointer.settled());
}

// A server with its slot at 100, and a checkpoint at 200 whose last transaction committed at 150.
struct Situation {
  Situation() {
    server.slot = {.confirmed = Lsn{100}};
    server.origin.set_system_id(1);
    server.origin.set_timeline(1);
    server.origin.set_publication_oid(5);
    server.origin.add_tables()->set_published(true);
    stored = CheckpointAtSlot(server);
    stored->set_position(200);
    stored->mutable_last_delivered()->set_commit_lsn(150);
    stored->mutable_last_delivered()->set_commit_time_us(7);
  }
  void MoveSlot(uint64_t to) { server.slot = {.confirmed = Lsn{to}}; }
  void FailOver(uint64_t at) {
    server.origin.set_timeline(2);
    server.timeline_ends[1] = Lsn{at};
  }
  Membership& table() { return *server.origin.mutable_tables(0); }

  ServerFacts server;
  std::optional<Checkpoint> stored;
};

TEST(Continuity, JudgesEachSituationAtStart) {
  struct Case {
    int exit_code;
    std::string says;
    void (*change)(Situation&);
  };
  const std::vector<Case> cases = {
      {0, "", [](Situation&) {}},
      {0, "", [](Situation& s) { s.MoveSlot(200); }},
      {3, "ahead of the checkpoint", [](Situation& s) { s.MoveSlot(201); }},
      {3, "is gone", [](Situation& s) { s.server.slot.reset(); }},
      {3, "wal_removed", [](Situation& s) { s.server.slot = {.invalidated = "wal_removed"}; }},
      {3, "dropped", [](Situation& s) { s.server.origin.set_publication_oid(0); }},
      {3, "replaced by another", [](Situation& s) { s.server.origin.set_publication_oid(6); }},
      {3, "left publication", [](Situation& s) { s.table().set_published(false); }},
      {3, "left and rejoined", [](Situation& s) { s.table().set_membership_oid(9); }},
      {3, "another stream", [](Situation& s) { s.server.origin.set_system_id(2); }},
      {3, "not in the server's history", [](Situation& s) { s.server.origin.set_timeline(2); }},
      {0, "", [](Situation& s) { s.FailOver(100); }},
      {3, "past the point of failover", [](Situation& s) { s.FailOver(99); }},
      {3, "found before", [](Situation& s) { s.stored.value().set_gap("found before"); }},
      {2, "on purpose", [](Situation& s) { s.stored.value().set_retired(true); }},
      {0, "", [](Situation& s) { s.stored.reset(); }},
      {2, "does not exist",
       [](Situation& s) {
         s.stored.reset();
         s.server.slot.reset();
       }},
  };
  for (const Case& expected : cases) {
    Situation standing;
    expected.change(standing);
    const absl::Status judged = JudgeContinuity(standing.server, standing.stored).status();
    EXPECT_EQ(ExitCode(judged), expected.exit_code) << expected.says << ": " << judged;
    EXPECT_NE(MessageOf(judged).find(expected.says), std::string::npos) << judged;
  }
}

TEST(Continuity, SkipsNothingPastThePointOfFailover) {
  Situation standing;
  standing.FailOver(120);
  const absl::StatusOr<Checkpoint> start = JudgeContinuity(standing.server, standing.stored);
  ASSERT_TRUE(start.ok());
  EXPECT_EQ(start->position(), 120U);
  Overlap overlap(Lsn{100}, start->last_delivered(), false);
  EXPECT_TRUE(overlap.Contains({{119}, 1}));
  EXPECT_FALSE(overlap.Contains({{120}, 1}));
  EXPECT_TRUE(overlap.Begin(Lsn{130}, kTime).ok() && overlap.passed());

  // Nor before it, if the old primary had been restored and written to.
  Overlap restored(Lsn{100}, start->last_delivered(), false);
  EXPECT_TRUE(restored.Begin(Lsn{110}, kTime + absl::Minutes(1)).ok());
  EXPECT_FALSE(restored.Contains({{110}, 1}));
}

TEST(Overlap, MustEndWithTheTransactionThatTheCheckpointNames) {
  const LastDelivered last = Situation().stored.value().last_delivered();
  const auto fresh = [&] { return Overlap(Lsn{100}, last, false); };
  Overlap same = fresh();
  EXPECT_TRUE(same.Begin(Lsn{140}, kTime).ok() && same.Idle(Lsn{150}).ok() && !same.passed());
  EXPECT_TRUE(same.Begin(Lsn{150}, kTime).ok() && same.passed());
  EXPECT_TRUE(Overlap(Lsn{151}, last, false).passed());

  EXPECT_TRUE(ContinuityError.Is(fresh().Begin(Lsn{150}, kTime + absl::Microseconds(1))));
  EXPECT_TRUE(ContinuityError.Is(fresh().Begin(Lsn{151}, kTime)));
  EXPECT_TRUE(ContinuityError.Is(fresh().Idle(Lsn{151})));
  EXPECT_TRUE(ContinuityError.Is(fresh().CheckWalEnd(Lsn{150})));
}

TEST(Overlap, ResumesInsideATransactionOnlyIfChangesAreCountedAsBefore) {
  LastDelivered last;
  last.set_commit_lsn(150);
  last.set_changes(2);
  EXPECT_TRUE(Overlap(Lsn{100}, last, false).Contains({{150}, 2}));
  EXPECT_FALSE(Overlap(Lsn{100}, last, false).Contains({{150}, 3}));
  EXPECT_FALSE(Overlap(Lsn{100}, last, true).Contains({{150}, 1}));
}

}  // namespace
}  // namespace walpost::relay
