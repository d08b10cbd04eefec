#include "setup/first_config.h"

#include <google/protobuf/util/message_differencer.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "config/render.h"
#include "postgres/conninfo.h"
#include "postgres/marked_table.h"
#include "setup/layout.h"

namespace walpost::setup {

std::string NameOnSystem(const std::string& usual, uint64_t system_id) {
  return absl::StrFormat("%s.%08x", usual, static_cast<uint32_t>(system_id ^ system_id >> 32));
}

absl::StatusOr<std::string> UniqueName(Connections& connections, const StreamFacts& stream) {
  Config unnamed = connections.config();
  unnamed.clear_name();
  ASSIGN_OR_RETURN(const std::string usual, postgres::RelayName(unnamed));
  const uint64_t system_id = stream.server.origin.system_id();
  const std::optional<Checkpoint>& stored = stream.control.checkpoint;
  if (connections.config().name() != usual ||
      (stored && stored->origin().system_id() == system_id)) {
    return connections.config().name();
  }
  return NameOnSystem(usual, system_id);
}

absl::StatusOr<std::string> RecogniseTables(postgres::Connection& connection,
                                            const std::vector<postgres::OutboxTable>& tables,
                                            Config& config) {
  const OutboxConfig given = config.outbox();
  bool may_mark = true;
  for (const postgres::OutboxTable& table : tables) {
    OutboxConfig layout = given;
    ASSIGN_OR_RETURN(const outbox::TableShape shape, postgres::DescribeTable(connection, table));
    RETURN_IF_ERROR(RecogniseLayout(shape, layout));
    if (&table != &tables.front() &&
        !google::protobuf::util::MessageDifferencer::Equals(layout, config.outbox())) {
      // What the user gave may still fit them all.
      *config.mutable_outbox() = given;
      return given.columns().sent();
    }
    *config.mutable_outbox() = layout;
    if (layout.columns().sent() == given.columns().sent()) continue;
    ASSIGN_OR_RETURN(const postgres::Result allowed,
                     connection.Query("SELECT has_column_privilege($1::oid, $2, 'UPDATE')",
                                      {absl::StrCat(table.oid), layout.columns().sent()}));
    may_mark &=
        allowed[0].Bool(0) &&
        (config.source() == Config::POLL ||
         postgres::CheckMarksAreNoEvents(connection, config, table, layout.columns().sent()).ok());
  }
  std::string marker = config.outbox().columns().sent();
  if (!may_mark) config.mutable_outbox()->mutable_columns()->clear_sent();
  return marker;
}

absl::Status WriteConfigFile(const std::string& path, Config config) {
  // These belong to one call, not to the deployment.
  config.mutable_postgres()->clear_existing_rows();
  const std::string draft = path + ".new";
  std::ofstream file(draft);
  file << "# Written by walpost init. Keys at their defaults are left out; walpost config shows "
          "all.\n"
       << config::ToYaml(config, {.defaults = false, .secrets = config::RenderOptions::kOmitted});
  file.close();
  if (file && std::rename(draft.c_str(), path.c_str()) == 0) return absl::OkStatus();
  const std::error_code cause(errno, std::generic_category());
  std::error_code ignored;
  std::filesystem::remove(draft, ignored);
  return ConfigError("cannot write %s: %s", Quoted(path), cause.message())
      .Hint("Run walpost init in a folder that you may write to, or give it a file with --config.");
}

}  // namespace walpost::setup
