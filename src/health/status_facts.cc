#include "health/status_facts.h"

#include <algorithm>
#include <future>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "command/backlog.h"
#include "config/control.h"
#include "outbox/event_name.h"
#include "polling/unsent.h"
#include "postgres/conninfo.h"
#include "setup/first_config.h"

namespace walpost::health {
namespace {

constexpr uint64_t kMostEvents = 1000;
constexpr absl::Duration kPeekTime = absl::Milliseconds(400);
constexpr size_t kMostTopics = 50;

constexpr const char* kActivity = R"sql(
WITH slot AS (SELECT * FROM pg_replication_slots WHERE slot_name = $1),
writers AS (
  SELECT pid, application_name AS name, xact_start AS began, backend_xid AS xid
  FROM pg_stat_activity WHERE backend_xid IS NOT NULL
  UNION ALL SELECT 0, gid, prepared, transaction FROM pg_prepared_xacts)
SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint,
       EXISTS (SELECT FROM pg_stat_activity a JOIN slot ON a.pid = active_pid
               WHERE wait_event = 'WaitForStandbyConfirmation'),
       w.pid, w.name, (extract(epoch FROM clock_timestamp() - w.began) * 1000)::bigint,
       age(w.xid) >= (SELECT age(catalog_xmin) FROM slot)
FROM (SELECT) one LEFT JOIN (SELECT * FROM writers ORDER BY age(xid) DESC LIMIT 1) w ON true)sql";

absl::StatusOr<relay::ServerFacts> AskPostgres(Connections& connections, StatusFacts& observed) {
  const bool polled = connections.config().source() == Config::POLL;
  RETURN_IF_ERROR(connections.Postgres().status());
  ASSIGN_OR_RETURN(relay::ServerFacts server,
                   polled ? relay::ServerFacts() : connections.Inspect());
  postgres::Connection& connection = **connections.Postgres();
  ASSIGN_OR_RETURN(const postgres::Result result,
                   connection.Query(kActivity, {connections.config().postgres().slot()}));
  ASSIGN_OR_RETURN(observed.relays, AskRelays(connections));
  // Several pollers are active at once, and one in trouble speaks for all.
  if (polled) {
    std::ranges::stable_partition(observed.relays, [](const RelayAnswer& relay) {
      return !relay.status.ready() && relay.status.state() != "standby" &&
             relay.status.state() != "starting";
    });
  }
  const postgres::Result::Row row = result[0];
  observed.now = absl::FromUnixMicros(row.Int(0));
  observed.awaits_standby = row.Bool(1);
  if (!row.IsNull(2)) {
    observed.writer = {
        .pid = static_cast<int>(row.Int(2)), .name = row.Text(3), .pins_slot = row.Bool(5)};
    if (!row.IsNull(4)) observed.writer->age = absl::Milliseconds(row.Int(4));
  }
  return server;
}

template <typename Number>
std::optional<Number> NumberIn(const std::string& text) {
  Number number = 0;
  return absl::SimpleAtoi(text, &number) ? std::optional(number) : std::nullopt;
}

Backlog ReadBacklog(Connections& connections, const StreamFacts& stream) {
  Backlog backlog;
  const auto note = [&](const postgres::PeekedEvent& event) {
    const outbox::Record& record = event.record;
    const std::string id = record.id.empty() ? event.position.ToString() : std::string(record.id);
    // Whatever is wrong with this one has been dealt with.
    if (stream.control.orders.SkipInStream(record.table, id, event.position, event.commit_time) !=
        nullptr)
      return true;
    if (backlog.events++ == 0) backlog.oldest = event.commit_time;
    const std::string name =
        outbox::EventName(record.table, id, stream.server.origin.tables_size() > 1);
    if (event.fault.ok()) {
      LargestEvent& largest = backlog.topics[std::string(record.topic)];
      if (record.size() > largest.bytes) largest = {name, record.size()};
    } else if (backlog.fault.ok()) {
      backlog.fault = event.fault;
      backlog.faulty_id = name;
    }
    return backlog.events < kMostEvents;
  };
  backlog.incomplete = PeekBacklog(connections, stream, stream.server.wal_end, kPeekTime, note);
  if (backlog.events == kMostEvents) backlog.incomplete = Failure("only the first were read");
  return backlog;
}

}  // namespace

absl::StatusOr<std::vector<RelayAnswer>> AskRelays(Connections& connections) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  uint32_t polled = 0;
  if (connections.config().source() == Config::POLL) {
    ASSIGN_OR_RETURN(const auto tables, connections.Tables());
    polled = tables.front().oid;
  }
  return CallRoll(*connection, connections.config().name(), polled);
}

void DescribeTopics(kafka::Admin& admin, const TopicUse& use, std::vector<TopicFacts>& topics) {
  for (const auto& [name, largest] : use) {
    // Each further question to a broker that is silent would cost another timeout.
    if (topics.size() >= kMostTopics || (!topics.empty() && Outage.Is(topics.back().info.status())))
      return;
    if (std::ranges::count(topics, name, &TopicFacts::name) > 0) continue;
    TopicFacts& topic = topics.emplace_back(TopicFacts{name, largest, admin.Describe(name)});
    if (!topic.info.ok() || topic.info->partitions == 0) continue;
    absl::StatusOr<kafka::Properties> settings = admin.Settings(name);
    if (Outage.Is(settings.status())) {
      topic.info = settings.status();
      return;
    }
    if (settings.ok()) {
      topic.settings_known = true;
      topic.min_in_sync = NumberIn<int>((*settings)["min.insync.replicas"]);
      topic.max_bytes = NumberIn<size_t>((*settings)["max.message.bytes"]);
      topic.cleanup_policy = (*settings)["cleanup.policy"];
    }
    topic.writable = admin.MayWrite(name);
  }
}

const RelayAnswer* StatusFacts::active() const {
  return relays.empty() || relays.front().status.state() == "standby" ? nullptr : &relays.front();
}

namespace {

StatusFacts Gather(Connections& connections) {
  StatusFacts observed;
  // The two threads use different members of `connections`.
  std::future control = std::async(std::launch::async, &Connections::ReadControl, &connections);
  observed.server = AskPostgres(connections, observed);
  observed.control = control.get();
  // A checkpoint that was read before the slot would make the slot seem ahead of it.
  if (observed.server.ok() && observed.control.ok()) observed.control = connections.ReadControl();
  if (observed.server.ok() && connections.config().source() == Config::POLL) {
    const absl::StatusOr<postgres::UnsentRows> unsent =
        polling::ReadUnsent(connections, observed.stream().control.orders);
    if (!unsent.ok()) {
      observed.server = unsent.status();
    } else if (!unsent->any || unsent->age) {
      observed.backlog = {.events = unsent->any ? 1U : 0U,
                          .oldest = observed.now - unsent->age.value_or(absl::ZeroDuration())};
    }
  }
  return observed;
}

bool IsUnknown(const StatusFacts& observed) {
  return observed.server.ok() && observed.control.ok() && !observed.control->checkpoint &&
         observed.relays.empty();
}

absl::StatusOr<std::string> NameFromInit(Connections& connections) {
  Config unnamed = connections.config();
  unnamed.clear_name();
  ASSIGN_OR_RETURN(const std::string usual, postgres::RelayName(unnamed));
  if (usual != connections.config().name()) return Failure("the relay has a name of its own");
  ASSIGN_OR_RETURN(
      const postgres::Result system,
      (*connections.Postgres())->Query("SELECT system_identifier FROM pg_control_system()"));
  return setup::NameOnSystem(usual, static_cast<uint64_t>(system[0].Int(0)));
}

}  // namespace

StatusFacts GatherStatusFacts(Connections& connections) {
  StatusFacts observed = Gather(connections);
  if (!IsUnknown(observed)) return observed;
  // An operator may have the servers' addresses at hand, but not the file that init wrote.
  const absl::StatusOr<std::string> name = NameFromInit(connections);
  if (!name.ok()) return observed;
  const Config given = connections.config();
  Config named = given;
  named.set_name(*name);
  connections.Reconfigure(std::move(named));
  if (StatusFacts found = Gather(connections);
      found.server.ok() && found.control.ok() && !IsUnknown(found))
    return found;
  connections.Reconfigure(given);
  return observed;
}

void AddBacklog(Connections& connections, StatusFacts& observed) {
  if (!observed.server.ok() || connections.config().source() == Config::POLL) return;
  observed.backlog = ReadBacklog(connections, observed.stream());
  if (!observed.control.ok() || !config::SendsToKafka(connections.config())) return;
  TopicUse use = observed.backlog->topics;
  if (observed.control->checkpoint && !config::StoresInPostgres(connections.config()))
    use.try_emplace(connections.config().kafka().checkpoint_topic());
  if (const absl::StatusOr<kafka::Client*> client = connections.Kafka(); client.ok()) {
    kafka::Admin admin(**client, connections.stop(), kStatusTimeout);
    DescribeTopics(admin, use, observed.topics);
  }
}

}  // namespace walpost::health
