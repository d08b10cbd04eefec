#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "health/doctor_sample.h"
#include "health/status_facts.h"
#include "postgres/table_access.h"
#include "walpost/report/operations.pb.h"
#include "walpost/report/setup.pb.h"

namespace walpost::health {

struct DoctorOptions {
  enum class Purpose : uint8_t { kGeneral, kFailover, kUpgrade };

  Purpose purpose = Purpose::kGeneral;
  std::string standby_url;  // For kFailover; else a standby is sought in postgres.url.
};

using ServerSettings = std::map<std::string, std::string>;

struct TableFacts {
  std::string name;  // As SQL.
  absl::Status columns;
  bool may_select = false;
  bool may_mark = false;  // Or there is no marker.
  // Why row-level security is in the way of each use that the role has for the table.
  absl::Status reading;
  absl::Status marking;
  absl::Status pruning;
};

struct PostgresFacts {
  int version = 0;  // Such as 170002.
  std::string role;
  ServerSettings settings;
  bool pooled = false;
  bool remote = false;
  bool encrypted = false;
  std::string sslmode;
  int senders = 0;
  absl::Status replication;  // Of an attempt at a replication connection.
  report::SlotList slots;
  std::vector<TableFacts> tables;
  PathSample paths;
  absl::Status quarantine;  // Why the role could not park an event.
  absl::StatusOr<uint64_t> parked = 0;
  absl::StatusOr<std::vector<postgres::OpenTable>> open_tables = std::vector<postgres::OpenTable>();
};

struct StandbyFacts {
  uint64_t system_id = 0;
  ServerSettings settings;
  bool has_slot = false;
  bool slot_usable = false;
};

struct DoctorFacts {
  StatusFacts observed;  // Its topics include those that rows of the table would go to.
  absl::StatusOr<PostgresFacts> postgres = absl::UnknownError("not asked");
  absl::StatusOr<StandbyFacts> standby = absl::UnknownError("not asked");  // Only for kFailover.
  absl::Status kafka;  // Of reaching it, if it is the destination.
  int librdkafka_version = 0;
};

DoctorFacts GatherDoctorFacts(Connections& connections, const DoctorOptions& options);

// Every check's result, the passed ones too. Pure.
report::DoctorReport JudgeDoctorFacts(const Config& config, const DoctorOptions& options,
                                      const DoctorFacts& facts);

}  // namespace walpost::health
