#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "base/clock.h"
#include "base/status.h"
#include "config/control.h"
#include "service/control_worker.h"
#include "service/wiring.h"
#include "walpost/config.pb.h"

namespace walpost::service {
namespace {

using Role = relay::ControlLink::Role;
using testing::ElementsAre;
using testing::HasSubstr;

absl::StatusOr<Config> Configure(const std::vector<std::string>& settings) {
  ASSIGN_OR_RETURN(const auto loader, ReadConfig({.overrides = settings}));
  return loader->Resolve();
}

TEST(WiringTest, TheStoreFollowsTheDestinationUnlessItIsChosen) {
  EXPECT_FALSE(config::StoresInPostgres(Configure({}).value()));
  EXPECT_TRUE(config::StoresInPostgres(Configure({"control.store=postgres"}).value()));
  const Config printing = Configure({"destination=StdOut"}).value();
  EXPECT_TRUE(config::StoresInPostgres(printing));
  EXPECT_STREQ(RealWiring().destination(printing).name, "standard output");
}

TEST(WiringTest, RefusesPartsThatDoNotGoTogether) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"destination=stdout", "control.store=kafka"}, "control.store"},
      {{"destination=stdout", "delivery.guarantee=exactly_once"}, "exactly_once"},
      {{"control.store=postgres", "delivery.guarantee=exactly_once"}, "exactly_once"},
      {{"control.store=postgres", "postgres.allow_synchronous=true"}, "control.url"},
      {{"control.url=postgresql://other/db"}, "has no effect"},
  };
  for (const auto& [settings, cause] : cases)
    EXPECT_THAT(OneLine(Configure(settings).status()), HasSubstr(cause));
}

TEST(WiringTest, WalpostsOwnTablesAreNoOutboxUnderAnyPattern) {
  const auto mapper = MakeMapper(Configure({"outbox.include.tables=.*"}).value()).value();
  EXPECT_TRUE(mapper->IsOutbox("public", "events"));
  for (const char* own : {"walpost_control", "walpost_receipts", "walpost_quarantine"})
    EXPECT_FALSE(mapper->IsOutbox("public", own)) << own;
}

// Notes each call, and fails those that it is told to.
class ScriptedStore final : public relay::ControlStore {
 public:
  static inline std::vector<std::string> calls;
  static inline std::map<std::string, absl::Status> failures;

  absl::Status Prepare() override { return Call("prepare"); }
  absl::StatusOr<relay::ControlState> Read() override {
    RETURN_IF_ERROR(Call("read"));
    return relay::ControlState();
  }
  absl::StatusOr<uint64_t> Claim() override {
    RETURN_IF_ERROR(Call("claim"));
    return 7;
  }
  absl::Status Write(const ControlRecord& /*record*/) override { return Call("checkpoint"); }
  absl::Status Tidy() override { return Call("tidy"); }
  absl::StatusOr<std::optional<relay::ControlState>> Follow(const Wakeup& interrupt) override {
    RETURN_IF_ERROR(failures["follow"]);
    interrupt.WaitUntil(MonotonicNow() + absl::Milliseconds(1));
    return std::nullopt;
  }
  absl::Status PrepareReceipts() override { return Call("prepare receipts"); }
  absl::Status AddReceipts(std::span<const ReceiptBatch> /*batches*/) override {
    return Call("receipts");
  }
  absl::Status ReadReceipts(const relay::ReceiptQuery& /*query*/,
                            const std::function<bool(const ReceiptBatch&)>& /*visit*/) override {
    return Call("read receipts");
  }
  absl::StatusOr<absl::Time> ReceiptsKeptSince() override { return absl::InfiniteFuture(); }

 private:
  static absl::Status Call(const std::string& name) {
    calls.push_back(name);
    return failures[name];
  }
};

class ControlWorkerTest : public testing::Test {
 protected:
  ControlWorkerTest() {
    ScriptedStore::calls.clear();
    ScriptedStore::failures.clear();
  }

  absl::StatusOr<relay::Opened> Open(Role role) {
    worker_.Close();
    worker_.Open(role);
    while (true) {
      ASSIGN_OR_RETURN(std::optional<relay::Opened> opened, worker_.PollOpen());
      if (opened) return *std::move(opened);
      wakeup_.WaitUntil(absl::InfiniteFuture());
    }
  }
  relay::ControlNews AwaitNews() {
    relay::ControlNews news;
    for (worker_.Poll(news); !news.checkpoint_stored && news.failure.ok(); worker_.Poll(news))
      wakeup_.WaitUntil(absl::InfiniteFuture());
    worker_.Close();
    return news;
  }

  Wakeup wakeup_;
  const Wiring wiring_ = {
      .store = [](const Config&, const StopFlag&,
                  absl::Duration) -> absl::StatusOr<std::unique_ptr<relay::ControlStore>> {
        return std::make_unique<ScriptedStore>();
      }};
  ControlWorker worker_{[] { return Config(); }, wiring_, wakeup_};
};

TEST_F(ControlWorkerTest, ClaimsBeforeItReadsAndStoresReceiptsBeforeTheCheckpoint) {
  EXPECT_EQ(Open(Role::kTakeOver).value().generation, 7);
  worker_.Store({}, {});
  EXPECT_TRUE(AwaitNews().checkpoint_stored);
  EXPECT_THAT(ScriptedStore::calls,
              ElementsAre("claim", "read", "prepare receipts", "tidy", "receipts", "checkpoint"));
}

TEST_F(ControlWorkerTest, StoresNoCheckpointWhoseReceiptsFailed) {
  ScriptedStore::failures["receipts"] = AccessError("denied");
  ASSERT_TRUE(Open(Role::kTakeOver).ok());
  worker_.Store({}, {});
  EXPECT_TRUE(Outage.Is(AwaitNews().failure));
  EXPECT_EQ(ScriptedStore::calls.back(), "receipts");
}

TEST_F(ControlWorkerTest, AFollowerChangesNothingAndFailsIfItCannotHearOrders) {
  ScriptedStore::failures["follow"] = Outage("gone");
  ASSERT_TRUE(Open(Role::kFollow).ok());
  EXPECT_THAT(MessageOf(AwaitNews().failure), HasSubstr("could not follow the orders"));
  EXPECT_THAT(ScriptedStore::calls, ElementsAre("read"));
}

TEST_F(ControlWorkerTest, DoesWithoutReceiptsOnlyAfterThreeOutagesInARow) {
  ScriptedStore::failures["prepare receipts"] = Outage("no leader");
  EXPECT_FALSE(Open(Role::kTakeOver).ok());
  EXPECT_FALSE(Open(Role::kTakeOver).ok());
  EXPECT_TRUE(Outage.Is(Open(Role::kTakeOver).value().receipts));
}

}  // namespace
}  // namespace walpost::service
