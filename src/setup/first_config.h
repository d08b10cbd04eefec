#pragma once

#include <string>
#include <vector>

#include "command/connections.h"

// The configuration that `init` works out, and writes down, for a user who has no file.
namespace walpost::setup {

// The name that init gives a relay whose default name is `usual`.
std::string NameOnSystem(const std::string& usual, uint64_t system_id);

// A name that another server's relay would not have. It depends only on the server, so a second
// `init` elsewhere finds the first one's checkpoint.
absl::StatusOr<std::string> UniqueName(Connections& connections, const StreamFacts& stream);

// Recognises the layout of `tables`, which must agree. Gives the sent marker that they have, which
// the configuration uses only if the role may update it, and that moves no row.
absl::StatusOr<std::string> RecogniseTables(postgres::Connection& connection,
                                            const std::vector<postgres::OutboxTable>& tables,
                                            Config& config);

// Writes all of it but the secrets, whole or not at all.
absl::Status WriteConfigFile(const std::string& path, Config config);

}  // namespace walpost::setup
