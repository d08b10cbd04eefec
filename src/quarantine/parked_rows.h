#pragma once

#include <string>
#include <vector>

#include "postgres/connection.h"
#include "relay/quarantine_store.h"

// Parked events as rows of the quarantine table.
namespace walpost::quarantine {

inline constexpr int kParkedFormatVersion = 1;

// What ReadParked needs, as the first columns of a result.
inline constexpr const char* kParkedColumns =
    "commit_lsn, ordinal, format_version, lane, event_id, topic, key, record, lacks, problem";
inline constexpr int kParkedColumnCount = 10;

absl::StatusOr<relay::ParkedEvent> ReadParked(const postgres::Result::Row& row);

// The start of the column `record`, which holds what ReadParkedRow needs.
inline constexpr const char* kParkedRowColumn = "substring(record FOR 256)";

// Only the event's table and receipt, which are empty if 0.1.0 parked it.
relay::ParkedEvent ReadParkedRow(std::string_view bytea);

// `table` is quoted for SQL.
absl::Status InsertParked(postgres::Connection& connection, const std::string& table,
                          const std::string& relay, const std::vector<relay::ParkedEvent>& events);

}  // namespace walpost::quarantine
