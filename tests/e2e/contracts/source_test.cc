#include "e2e/contracts/fixture.h"
#include "polling/table_worker.h"
#include "postgres/wal/wal_source.h"
#include "relay/cursor.h"
#include "relay/poll_source.h"

namespace walpost::test {
namespace {

using Kind = relay::Item::Kind;

class NoOrders final : public relay::ControlLink {
 public:
  void Open(Role /*role*/) override {}
  absl::StatusOr<std::optional<relay::Opened>> PollOpen() override { return relay::Opened(); }
  void Store(const Checkpoint& /*checkpoint*/, std::vector<ReceiptBatch> /*receipts*/) override {}
  void Poll(relay::ControlNews& /*news*/) override {}
  void Close() override {}
};

class SourceContract : public ContractTest {
 protected:
  struct Event {
    relay::Position position;
    std::string value;
    absl::Status fault;
    Lsn end;
  };

  void SetUp() override {
    walpost().Must({"init", "--create-table", "--set", "source=" + GetParam()});
    const Config config = Configure({"source=" + GetParam(), "outbox.columns.created=created_at",
                                     polls() ? "outbox.columns.sent=sent_at" : "source=wal"});
    const ConfigProvider provider = [held = Config(config)] { return held; };
    mapper_ = service::MakeMapper(config).value();
    if (polls()) {
      table_ = std::make_unique<polling::TableWorker>(provider, *mapper_, wakeup_, stop_);
      auto source = std::make_unique<relay::PollSource>(*table_, no_orders_);
      marks_ = &source->link();
      source_ = std::move(source);
    } else {
      source_ = std::make_unique<postgres::WalSource>(provider, *mapper_, stop_);
    }
    Open();
  }
  void TearDown() override {
    source_->Close(false);
    ContractTest::TearDown();
  }

  static bool polls() { return GetParam() == "poll"; }
  void Open() {
    // The server takes a moment to let go of the last reader.
    ASSERT_TRUE(WaitFor([&] { return source_->Open().value_or(false); }));
    ASSERT_OK(source_->Inspect().status());
    source_->Recall({});
    last_ = {};
  }
  // Stores and reports, in the order of a relay.
  void Confirm(const Event& event) {
    if (marks_ != nullptr) {
      Checkpoint checkpoint;
      checkpoint.set_position(event.end.value);
      checkpoint.mutable_last_delivered()->set_commit_lsn(event.position.commit_lsn.value);
      marks_->Store(checkpoint, {});
      relay::ControlNews news;
      ASSERT_TRUE(WhenWoken([&] {
        marks_->Poll(news);
        return news.checkpoint_stored;
      }));
    }
    ASSERT_OK(source_->Report(event.end, event.end, false));
  }
  // Reads to the end of the next transaction, which has one event.
  Event Next() {
    Event event;
    relay::Item item;
    const auto read = [&] {
      EXPECT_EQ(source_->Next(item), absl::OkStatus());
      cursor_.Advance(item);
      if (item.kind != Kind::kEvent) return item.kind == Kind::kCommit || HasFailure();
      outbox::Record record;
      event = {.position = cursor_.position(), .fault = source_->Map(cursor_.position(), record)};
      event.value = record.value.value_or("");
      EXPECT_EQ(source_->Map(event.position, record), event.fault);
      EXPECT_EQ(record.value, event.value);
      EXPECT_NE(record.receipt.identity, 0);
      return false;
    };
    EXPECT_TRUE(WaitFor(read));
    event.end = item.lsn;
    EXPECT_GT(event.position, std::exchange(last_, event.position));
    EXPECT_GT(event.end, event.position.commit_lsn);
    return event;
  }

  std::unique_ptr<outbox::Mapper> mapper_;
  NoOrders no_orders_;
  std::unique_ptr<polling::TableWorker> table_;
  std::unique_ptr<relay::Source> source_;
  relay::ControlLink* marks_ = nullptr;
  relay::Cursor cursor_;
  relay::Position last_;
};

TEST_P(SourceContract, GivesEventsInOrderAndAgainUntilTheyAreConfirmed) {
  for (int i = 0; i < 3; ++i) InsertEvents(1);
  const Event first = Next();
  EXPECT_EQ(first.value, R"({"n": 1})");
  Confirm(first);
  EXPECT_EQ(Next().value, R"({"n": 2})");
  source_->Close(true);
  Open();
  const Event second = Next();
  EXPECT_EQ(second.value, R"({"n": 2})");
  Confirm(second);
  EXPECT_EQ(Next().value, R"({"n": 3})");
}

TEST_P(SourceContract, GivesALateCommitAndNoRollback) {
  const auto insert = [](int number) {
    return absl::StrFormat(
        "BEGIN; INSERT INTO outbox (aggregatetype, aggregateid, type, payload) VALUES ('a', 'k', "
        "'t', '%d')",
        number);
  };
  SqlSession late(url());
  late.Sql(insert(1));
  db().Sql(insert(2) + "; ROLLBACK; " + insert(3) + "; COMMIT");
  const Event early = Next();
  EXPECT_EQ(early.value, "3");
  Confirm(early);
  late.Sql("COMMIT");
  EXPECT_EQ(Next().value, "1");
}

TEST_P(SourceContract, BlamesABadEventOnItselfAndGoesOn) {
  InsertEvents(1, 1, "no good");
  InsertEvents(1);
  const Event bad = Next();
  EXPECT_TRUE(Undeliverable.Is(bad.fault));
  Confirm(bad);
  ASSERT_OK(Next().fault);
}

TEST_P(SourceContract, NeverBlocksOnALockAndReportsALostConnection) {
  InsertEvents(1);
  SqlSession locker(url());
  locker.Sql("BEGIN; LOCK outbox");
  relay::Item item;
  for (int i = 0; i < 100; ++i) ASSERT_OK(source_->Next(item));
  locker.Sql(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
      "WHERE datname = current_database() AND application_name = 'walpost'; ROLLBACK");
  EXPECT_TRUE(WaitFor([&] { return Outage.Is(source_->Next(item)); }));
}

INSTANTIATE_TEST_SUITE_P(Each, SourceContract, testing::Values("wal", "poll"), NameOfParameter);

}  // namespace
}  // namespace walpost::test
