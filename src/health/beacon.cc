#include "health/beacon.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "base/status.h"

namespace walpost::health {
namespace {

// The server keeps 1,023 bytes of a query by default, and base64 adds a third.
constexpr size_t kMostBytes = 740;

// Any role can run such a query, so only those that could be the relay are believed.
constexpr const char* kBeacons = R"sql(
SELECT substring(query FROM '^-- walpost status 1 (\S+)$'),
       (extract(epoch FROM clock_timestamp() - query_start) * 1000)::bigint
FROM pg_stat_activity a JOIN pg_roles r ON r.oid = a.usesysid
WHERE datname = current_database() AND query LIKE '-- walpost status 1 %'
  AND (r.rolname = current_user OR r.rolreplication OR r.rolsuper OR EXISTS (
    SELECT FROM pg_roles m
    WHERE m.rolname = 'rds_replication' AND pg_has_role(r.oid, m.oid, 'member')))
)sql";

// Cuts the longest text until the whole fits.
void Shorten(report::RelayStatus& status) {
  report::Diagnosis& diagnosis = *status.mutable_diagnosis();
  while (status.ByteSizeLong() > kMostBytes) {
    std::string& text =
        diagnosis.detail().empty()
            ? *std::ranges::max({diagnosis.mutable_message(), diagnosis.mutable_hint(),
                                 status.mutable_halted_event()},
                                {}, [](const std::string* part) { return part->size(); })
            : *diagnosis.mutable_detail();
    if (text.empty()) return;
    const size_t space = text.rfind(' ');
    text.resize(space == std::string::npos ? 0 : space);
  }
}

int Rank(const Beacon& beacon) {
  const std::string& state = beacon.status.state();
  if (state == "standby") return 2;
  return state == "starting" || state == "retrying" ? 1 : 0;
}

}  // namespace

absl::Status ShowBeacon(postgres::Connection& connection, report::RelayStatus status) {
  Shorten(status);
  return connection.Execute("-- walpost status 1 " +
                            absl::Base64Escape(status.SerializeAsString()));
}

absl::StatusOr<std::vector<Beacon>> ReadBeacons(postgres::Connection& connection,
                                                const std::string& name) {
  ASSIGN_OR_RETURN(const postgres::Result rows, connection.Query(kBeacons));
  std::vector<Beacon> beacons;
  for (const postgres::Result::Row row : rows) {
    Beacon beacon{.age = absl::Milliseconds(row.Int(1))};
    std::string bytes;
    if (absl::Base64Unescape(row.Text(0), &bytes) && beacon.status.ParseFromString(bytes) &&
        beacon.status.name() == name) {
      beacons.push_back(std::move(beacon));
    }
  }
  std::ranges::sort(beacons, {}, [](const Beacon& beacon) {
    return std::pair(Rank(beacon), beacon.age > absl::Seconds(2));
  });
  return beacons;
}

}  // namespace walpost::health
