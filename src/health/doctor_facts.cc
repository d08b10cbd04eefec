#include "absl/strings/ascii.h"
#include "base/status.h"
#include "config/control.h"
#include "health/doctor.h"
#include "outbox/table_name.h"
#include "postgres/conninfo.h"
#include "postgres/quote.h"
#include "postgres/row_security.h"
#include "postgres/scan.h"
#include "postgres/wal/replication.h"
#include "quarantine/tables.h"
#include "setup/scripts.h"
#include "setup/slots.h"

namespace walpost::health {
namespace {

using postgres::Connection;
using postgres::Result;

constexpr const char* kSession = R"sql(
SELECT current_user, pg_backend_pid(), (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()),
       NOT (inet_client_addr() << '127.0.0.0/8' OR inet_client_addr() = '::1'),
       (SELECT count(*) FROM pg_stat_replication))sql";

constexpr const char* kPrivileges = R"sql(
SELECT has_any_column_privilege($1::oid, 'SELECT'),
       NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1::oid AND lower(attname) = lower($2)
                   AND NOT has_column_privilege(attrelid, attnum, 'UPDATE')),
       has_table_privilege($1::oid, 'DELETE'))sql";

constexpr const char* kArchives = R"sql(
SELECT n.nspname, c.relname FROM pg_description d JOIN pg_class c ON c.oid = d.objoid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE d.classoid = 'pg_class'::regclass AND d.description LIKE 'walpost archive,%'
  AND has_schema_privilege(n.oid, 'USAGE'))sql";

// Only a few pages, since any rows will do and the table may be huge.
constexpr const char* kSample = "ctid < '(4,0)' AND ctid > '(0,0)'";

absl::StatusOr<ServerSettings> ReadSettings(Connection& connection) {
  // By name, since their category is in the server's language.
  ASSIGN_OR_RETURN(const Result rows, connection.Query("SELECT name, setting FROM pg_settings "
                                                       "WHERE name ~ 'slot|standby|wal_senders'"));
  ServerSettings settings;
  for (const Result::Row row : rows) settings[row.Text(0)] = row.Text(1);
  return settings;
}

// Those that hold events beside the outbox. An archive given only to prune is known by its comment.
absl::StatusOr<std::vector<postgres::OpenTable>> FindOpenCopies(
    Connection& connection, const Config& config, std::span<const postgres::OutboxTable> outboxes) {
  ASSIGN_OR_RETURN(const auto quarantine, quarantine::QuarantineTables::Of(config));
  std::vector<std::string> copies = {quarantine.events, quarantine.marks};
  if (const auto archive = outbox::ParseTableName(config.retention().archive_table());
      archive.ok()) {
    copies.push_back(postgres::Identifier(
        archive->schema_quoted ? archive->schema : absl::AsciiStrToLower(archive->schema),
        archive->name_quoted ? archive->name : absl::AsciiStrToLower(archive->name)));
  }
  if (config::StoresInPostgres(config) && config.control().url().empty()) {
    for (const char* name : {"walpost_control", "walpost_receipts"})
      copies.push_back(postgres::Identifier(config.control().schema(), name));
  }
  ASSIGN_OR_RETURN(const Result archives, connection.Query(kArchives));
  for (const Result::Row row : archives)
    copies.push_back(postgres::Identifier(row.View(0), row.View(1)));
  for (const postgres::OutboxTable& outbox : outboxes) {
    ASSIGN_OR_RETURN(const auto partitions, postgres::OwnPartitions(connection, outbox));
    copies.insert(copies.end(), partitions.begin(), partitions.end());
  }
  return postgres::FindOpenTables(connection, outboxes, copies);
}

void AddRowSecurity(Connection& connection, const Config& config,
                    const postgres::OutboxTable& table, bool may_delete, TableFacts& facts) {
  const auto problem = [&](postgres::RowUse use) {
    return postgres::RequireEveryRow(connection, table, use).status();
  };
  facts.reading = problem(postgres::RowUse::kRead);
  if (!config.outbox().columns().sent().empty()) facts.marking = problem(postgres::RowUse::kUpdate);
  if (may_delete || config.retention().has_older_than())
    facts.pruning = problem(postgres::RowUse::kDelete);
}

absl::Status AddTables(Connections& connections, PostgresFacts& facts, TopicUse& topics) {
  const Config& config = connections.config();
  Connection& connection = **connections.Postgres();
  ASSIGN_OR_RETURN(outbox::Mapper* const mapper, connections.Mapper());
  ASSIGN_OR_RETURN(const postgres::OutboxTables tables,
                   postgres::FindOutboxTables(connection, config, *mapper));
  facts.open_tables = FindOpenCopies(connection, config, tables.found);
  RETURN_IF_ERROR(connection.Execute("SET statement_timeout = '500ms'"));
  for (const postgres::OutboxTable& table : tables.found) {
    ASSIGN_OR_RETURN(const Result may,
                     connection.Query(kPrivileges, {std::to_string(table.oid),
                                                    config.outbox().columns().sent()}));
    facts.tables.push_back({table.Sql(), postgres::CheckColumns(connection, config, table, *mapper),
                            may[0].Bool(0), may[0].Bool(1)});
    AddRowSecurity(connection, config, table, may[0].Bool(2), facts.tables.back());
    // The sample only adds topics to check, and what could make it fail is checked above.
    postgres::ScanTable(connection, table, config.outbox(), *mapper,
                        {.where = kSample, .ordered = false},
                        [&](const postgres::ScannedRow& row) {
                          if (row.fault.ok()) topics.try_emplace(std::string(row.record.topic));
                          return absl::OkStatus();
                        })
        .IgnoreError();
  }
  facts.paths = SamplePaths(connection, config, *mapper, tables.found);
  return absl::OkStatus();
}

absl::StatusOr<PostgresFacts> AskPostgres(Connections& connections, TopicUse& topics) {
  const PostgresConfig& config = connections.config().postgres();
  ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const Result session, connection->Query(kSession));
  ASSIGN_OR_RETURN(postgres::Conninfo conninfo, postgres::EffectiveConninfo(config));
  // A pooler makes up the process id that it greets a client with.
  PostgresFacts facts{.version = connection->server_version(),
                      .role = postgres::Identifier(session[0].View(0)),
                      .pooled = session[0].Int(1) != connection->backend_pid(),
                      .remote = session[0].Bool(3),
                      .encrypted = session[0].Bool(2),
                      .sslmode = conninfo["sslmode"],
                      .senders = static_cast<int>(session[0].Int(4))};
  ASSIGN_OR_RETURN(facts.settings, ReadSettings(*connection));
  if (connections.config().source() == Config::WAL) {
    ASSIGN_OR_RETURN(facts.slots, setup::ListSlots(*connection));
    facts.replication = postgres::Replication::Open(config, connections.stop()).status();
  }
  facts.parked = quarantine::CountParked(*connection, connections.config());
  if (connections.config().delivery().on_undeliverable() == DeliveryConfig::QUARANTINE) {
    ASSIGN_OR_RETURN(const auto tables, quarantine::QuarantineTables::Of(connections.config()));
    facts.quarantine = tables.CheckRights(*connection);
  }
  RETURN_IF_ERROR(AddTables(connections, facts, topics));
  return facts;
}

absl::StatusOr<StandbyFacts> AskStandby(const Connections& connections, const std::string& url) {
  PostgresConfig config = connections.config().postgres();
  if (!url.empty()) config.set_url(url);
  ASSIGN_OR_RETURN(Connection connection,
                   Connection::Open(config, connections.stop(), Connection::Kind::kSqlOnStandby,
                                    kStatusTimeout));
  ASSIGN_OR_RETURN(const Result result, connection.Query(R"sql(
      SELECT system_identifier, slot_name IS NOT NULL,
             synced AND NOT temporary AND invalidation_reason IS NULL
      FROM pg_control_system() LEFT JOIN pg_replication_slots ON slot_name = $1)sql",
                                                         {config.slot()}));
  ASSIGN_OR_RETURN(ServerSettings settings, ReadSettings(connection));
  return StandbyFacts{static_cast<uint64_t>(result[0].Int(0)), std::move(settings),
                      result[0].Bool(1), result[0].Bool(2)};
}

// An application that deletes its rows at once leaves only the topics' names to go by.
void AddTopicsByName(kafka::Admin& admin, const OutboxConfig& outbox, TopicUse& topics) {
  const setup::TopicStem stem = setup::EventTopicStem(outbox);
  if (stem.whole) topics.try_emplace(stem.text);
  if (stem.text.empty() || !topics.empty()) return;
  for (const kafka::TopicInfo& topic :
       admin.ListTopics().value_or(std::vector<kafka::TopicInfo>())) {
    if (topic.name.starts_with(stem.text)) topics.try_emplace(topic.name);
  }
}

absl::Status AskKafka(Connections& connections, TopicUse& topics, StatusFacts& observed) {
  const Config& config = connections.config();
  ASSIGN_OR_RETURN(kafka::Client* const client, connections.Kafka());
  kafka::Admin admin(*client, connections.stop(), kStatusTimeout);
  if (config::StoresInPostgres(config)) {
    RETURN_IF_ERROR(admin.ListTopics().status());
  } else {
    RETURN_IF_ERROR(observed.control.status());
    DescribeTopics(admin, {{config.kafka().checkpoint_topic(), {}}}, observed.topics);
  }
  AddTopicsByName(admin, config.outbox(), topics);
  DescribeTopics(admin, topics, observed.topics);
  return absl::OkStatus();
}

}  // namespace

DoctorFacts GatherDoctorFacts(Connections& connections, const DoctorOptions& options) {
  DoctorFacts facts{.observed = GatherStatusFacts(connections),
                    .librdkafka_version = rd_kafka_version()};
  StatusFacts& observed = facts.observed;
  AddBacklog(connections, observed);
  TopicUse topics = observed.backlog ? observed.backlog->topics : TopicUse();
  facts.postgres = Outage.Is(observed.server.status()) ? observed.server.status()
                                                       : AskPostgres(connections, topics);
  if (config::SendsToKafka(connections.config()))
    facts.kafka = AskKafka(connections, topics, observed);
  if (options.purpose == DoctorOptions::Purpose::kFailover && facts.postgres.ok() &&
      facts.postgres->version >= 170000) {
    facts.standby = AskStandby(connections, options.standby_url);
  }
  return facts;
}

}  // namespace walpost::health
