#include <future>
#include <set>

#include "e2e/contracts/fixture.h"
#include "relay/receipt_batches.h"

namespace walpost::test {
namespace {

using testing::ElementsAre;

ControlRecord CheckpointAt(uint64_t generation, uint64_t position) {
  ControlRecord record;
  record.mutable_checkpoint()->set_generation(generation);
  record.mutable_checkpoint()->set_position(position);
  return record;
}

ControlRecord Pause(bool paused) {
  ControlRecord record;
  record.mutable_pause()->set_paused(paused);
  return record;
}

// Of one event, which was created at the time of its number.
std::vector<ReceiptBatch> ReceiptFor(int event, ReceiptBatch::Kind kind = ReceiptBatch::SENT) {
  relay::ReceiptBatches batches;
  batches.Add(kind, {.identity = static_cast<uint64_t>(event), .created_us = event});
  return batches.Take();
}

std::vector<uint64_t> Identities(relay::ControlStore& store, const relay::ReceiptQuery& query = {},
                                 ReceiptBatch::Kind kind = ReceiptBatch::SENT) {
  std::vector<uint64_t> found;
  const auto note = [&](const ReceiptBatch& batch) {
    if (batch.kind() == kind)
      relay::ForEachReceipt(
          batch, [&](const outbox::Digest& digest) { found.push_back(digest.identity); });
    return true;
  };
  EXPECT_EQ(store.ReadReceipts(query, note), absl::OkStatus());
  return found;
}

class ControlStoreContract : public ContractTest {
 protected:
  std::unique_ptr<relay::ControlStore> Open(const std::string& relay = "") {
    const Config config = Configure({"control.store=" + GetParam(), "name=" + name() + relay});
    return service::RealWiring().store(config, stop_, absl::FromChrono(kPatience)).value();
  }
  uint64_t Position(const std::string& relay = "") {
    return Open(relay)->Read().value().checkpoint.value_or(Checkpoint()).position();
  }
};

TEST_P(ControlStoreContract, IsEmptyUntilWrittenAndReadingCreatesNothing) {
  const auto store = Open();
  EXPECT_FALSE(store->Read().value().checkpoint);
  EXPECT_EQ(store->ReceiptsKeptSince().value(), absl::InfiniteFuture());
  EXPECT_THAT(Identities(*store), ElementsAre());
  EXPECT_THAT(kafka().Topics(), testing::Not(testing::Contains(checkpoint_topic())));
  EXPECT_EQ(db().Number("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), 0);
}

TEST_P(ControlStoreContract, GivesEachClaimItsOwnGenerationAndTheHighestWins) {
  std::vector<std::future<uint64_t>> claims(4);
  for (auto& claim : claims)
    claim = std::async(std::launch::async, [store = Open()] { return store->Claim().value(); });
  std::set<uint64_t> generations;
  for (auto& claim : claims) generations.insert(claim.get());
  ASSERT_EQ(generations.size(), claims.size());

  const auto stale = Open();
  const auto current = Open();
  const uint64_t older = stale->Claim().value();
  const uint64_t newer = current->Claim().value();
  EXPECT_GT(older, *generations.rbegin());
  EXPECT_GT(newer, older);
  ASSERT_OK(current->Write(CheckpointAt(newer, 200)));
  ASSERT_OK(stale->Write(CheckpointAt(older, 900)));
  EXPECT_EQ(Position(), 200);
  for (const auto& store : {stale.get(), current.get()}) {
    ASSERT_OK(store->Read().status());
    ASSERT_OK(store->Tidy());
  }
  ASSERT_OK(stale->Write(CheckpointAt(older, 950)));
  EXPECT_EQ(Position(), 200);
}

TEST_P(ControlStoreContract, KeepsRelaysApartAndOrdersWhole) {
  const auto store = Open();
  const std::string long_id = std::string("\0\xff'", 3) + std::string(5000, 'x');
  ControlRecord skip;
  skip.mutable_skip()->set_event_id(long_id);
  ASSERT_OK(store->Write(skip));
  ASSERT_OK(store->Write(Pause(true)));
  ASSERT_OK(store->Write(CheckpointAt(store->Claim().value(), 7)));
  ASSERT_OK(store->AddReceipts(ReceiptFor(1)));

  const relay::ControlState state = Open()->Read().value();
  EXPECT_TRUE(state.orders.pause);
  EXPECT_TRUE(state.orders.skips.contains(long_id));
  const auto other = Open("/pause");
  EXPECT_FALSE(other->Read().value().orders.pause);
  EXPECT_EQ(Position("/pause"), 0);
  EXPECT_THAT(Identities(*other), ElementsAre());
}

TEST_P(ControlStoreContract, TellsAFollowerOfEachOrderEvenIfItCameFirst) {
  const auto follower = Open();
  ASSERT_OK(follower->Read().status());
  for (const bool paused : {true, false, true}) {
    ASSERT_OK(Open()->Write(Pause(paused)));
    ASSERT_TRUE(WaitFor([&] {
      const std::optional<relay::ControlState> state = follower->Follow(wakeup_).value();
      return state && state->orders.pause.has_value() == paused;
    }));
  }
  ASSERT_OK(Open()->Write(CheckpointAt(1, 1)));
  wakeup_.Notify();
  EXPECT_FALSE(follower->Follow(wakeup_).value());
}

TEST_P(ControlStoreContract, FindsReceiptsByTheirRowsTimeAndTheirOwn) {
  const auto store = Open();
  const absl::Time before = absl::Now() - absl::Milliseconds(2);
  ASSERT_OK(store->PrepareReceipts());
  const absl::Time kept_since = store->ReceiptsKeptSince().value();
  EXPECT_TRUE(before <= kept_since && kept_since <= absl::Now());
  for (const int event : {10, 20}) ASSERT_OK(store->AddReceipts(ReceiptFor(event)));
  ASSERT_OK(store->AddReceipts(ReceiptFor(25, ReceiptBatch::SKIPPED)));
  const absl::Time middle = absl::Now() + absl::Milliseconds(2);
  absl::SleepFor(absl::Milliseconds(5));
  ASSERT_OK(store->AddReceipts(ReceiptFor(30)));

  EXPECT_THAT(Identities(*Open(), {.oldest_us = 11, .newest_us = 20}), ElementsAre(20));
  EXPECT_THAT(Identities(*store, {.likely_after = middle}), ElementsAre(30, 10, 20));
  EXPECT_THAT(Identities(*store, {.likely_after = middle, .thorough = false}), ElementsAre(30));
  int shown = 0;
  ASSERT_OK(store->ReadReceipts({}, [&](const ReceiptBatch& /*batch*/) { return ++shown < 2; }));
  EXPECT_EQ(shown, 2);

  ASSERT_OK(store->Write(CheckpointAt(store->Claim().value(), 1)));
  ASSERT_OK(store->Tidy());
  EXPECT_THAT(Identities(*store), ElementsAre(10, 20, 30));
  EXPECT_THAT(Identities(*store, {}, ReceiptBatch::SKIPPED), ElementsAre(25));
  EXPECT_THAT(Identities(*store, {.likely_after = middle, .thorough = false}),
              testing::Contains(30));
  EXPECT_EQ(store->ReceiptsKeptSince().value(), kept_since);
}

INSTANTIATE_TEST_SUITE_P(Each, ControlStoreContract, testing::Values("kafka", "postgres"),
                         NameOfParameter);

}  // namespace
}  // namespace walpost::test
