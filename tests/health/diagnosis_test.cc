// The judgements whose incidents are too slow or too costly to stage on real servers.
#include <gmock/gmock.h>

#include "health/doctor.h"
#include "health/health.h"
#include "health/status.h"
#include "relay/continuity.h"

namespace walpost::health {
namespace {

using report::Diagnosis;
using testing::HasSubstr;

relay::ServerFacts Server(uint64_t wal_end) {
  return {.wal_end = Lsn{wal_end}, .slot = relay::SlotFacts{Lsn{100}, Lsn{50}, 1}};
}

// Half a minute of a streaming relay, which `step` changes each second.
report::RelayStatus AfterHalfAMinute(const std::function<void(relay::Progress&)>& step) {
  absl::Time now = absl::UnixEpoch();
  Health health(now, {});
  relay::Progress progress{.state = relay::State::kStreaming, .received = Lsn{100}};
  for (uint64_t second = 1; second <= 30; ++second) {
    now += absl::Seconds(1);
    step(progress);
    health.NoteProgress(progress, now);
    health.NoteServer(Server(100 + second), now);
  }
  return health.Judge(now, now);
}

TEST(HealthTest, ARelayThatIsSentNothingIsNotReady) {
  const report::RelayStatus status = AfterHalfAMinute([](relay::Progress&) {});
  EXPECT_EQ(status.diagnosis().bottleneck(), Diagnosis::POSTGRES);
  EXPECT_EQ(status.oldest_undelivered_age_seconds(), 30);
  EXPECT_EQ(status.lag_bytes(), 30);
}

TEST(HealthTest, TellsAStuckPartitionFromOneLongTransaction) {
  for (const bool later_transactions : {false, true}) {
    const report::RelayStatus status = AfterHalfAMinute([&](relay::Progress& progress) {
      progress.oldest_undelivered = absl::UnixEpoch();
      ++progress.delivered;
      if (later_transactions) ++progress.received.value;
    });
    EXPECT_EQ(status.diagnosis().bottleneck(),
              later_transactions ? Diagnosis::PARTITION : Diagnosis::NONE);
  }
}

DoctorFacts SoundFacts() {
  const absl::Time now = absl::UnixEpoch() + absl::Hours(1);
  const TopicFacts topic{
      .name = "orders",
      .info = kafka::TopicInfo{.partitions = 3, .replicas = 3, .fewest_in_sync = 3, .brokers = 3},
      .settings_known = true,
      .min_in_sync = 2,
      .max_bytes = 1000};
  return {.observed = {.server = Server(100),
                       .control = relay::ControlState{relay::CheckpointAtSlot(Server(100)), now},
                       .now = now,
                       .backlog = Backlog(),
                       .topics = {topic}},
          .postgres =
              PostgresFacts{.version = 170006,
                            .settings = {{"max_replication_slots", "2"}, {"max_wal_senders", "2"}},
                            .tables = {{.name = "outbox", .may_select = true, .may_mark = true}}},
          .librdkafka_version = 0x02080000};
}

// All but the checks that passed.
std::string Complaints(const DoctorFacts& facts) {
  std::string text;
  const report::DoctorReport report = JudgeDoctorFacts({}, {}, facts);
  for (const report::Finding& finding : report.findings()) {
    if (finding.severity() == report::Finding::OK) continue;
    EXPECT_NE(finding.hint(), "") << finding.message();
    text += finding.message() + "\n";
  }
  return text;
}

TEST(DoctorTest, FindsEachFlawAndGivesItsFix) {
  ASSERT_EQ(Complaints(SoundFacts()), "");
  const std::vector<std::pair<const char*, void (*)(DoctorFacts&)>> flaws = {
      {"known faults", [](DoctorFacts& f) { f.postgres->version = 170004; }},
      {"pooler", [](DoctorFacts& f) { f.postgres->pooled = true; }},
      {"not encrypted", [](DoctorFacts& f) { f.postgres->remote = true; }},
      {"not verified", [](DoctorFacts& f) { f.postgres->remote = f.postgres->encrypted = true; }},
      {"cannot read", [](DoctorFacts& f) { f.postgres->tables[0].may_select = false; }},
      {"cannot mark", [](DoctorFacts& f) { f.postgres->tables[0].may_mark = false; }},
      {"max_wal_senders", [](DoctorFacts& f) { f.postgres->senders = 2; }},
      {"is idle",
       [](DoctorFacts& f) {
         f.postgres->slots.add_slots()->set_name("orphan");
         f.postgres->slots.mutable_slots(0)->set_restart_lsn("0/1");
       }},
      {"librdkafka 2.0.2", [](DoctorFacts& f) { f.librdkafka_version = 0x020002ff; }},
      {"only one broker", [](DoctorFacts& f) { f.observed.topics[0].min_in_sync = 1; }},
      {"1 replicas in sync", [](DoctorFacts& f) { f.observed.topics[0].info->fewest_in_sync = 1; }},
      {"compacted", [](DoctorFacts& f) { f.observed.topics[0].cleanup_policy = "compact"; }},
      {"too large", [](DoctorFacts& f) { f.observed.topics[0].largest.bytes = 1001; }},
  };
  for (const auto& [words, spoil] : flaws) {
    DoctorFacts facts = SoundFacts();
    spoil(facts);
    EXPECT_THAT(Complaints(facts), HasSubstr(words));
  }
}

TEST(StatusTest, FindsTheCauseWithoutTheRelaysWord) {
  StatusFacts observed = SoundFacts().observed;
  observed.control->checkpoint_time = observed.now - absl::Minutes(1);
  observed.backlog = {.events = 1, .oldest = observed.control->checkpoint_time};
  observed.server->wal_end = Lsn{700};
  observed.server->slot->safe_wal_bytes = 1200;
  observed.topics[0].largest = {"42", 1001};
  const report::StatusReport halted = JudgeStatus({}, observed);
  EXPECT_EQ(halted.halted_event(), "42");
  EXPECT_EQ(halted.seconds_until_invalidated(), 120);

  observed.topics[0].info->leaderless = {2};
  const Diagnosis stuck = JudgeStatus({}, observed).diagnosis();
  EXPECT_EQ(stuck.bottleneck(), Diagnosis::PARTITION);
  EXPECT_THAT(stuck.message(), HasSubstr("partition 2"));
}

}  // namespace
}  // namespace walpost::health
