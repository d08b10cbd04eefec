// Whether events reach only those whom they are meant for.
#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "health/doctor_checks.h"

namespace walpost::health {
namespace {

constexpr size_t kMostNamed = 12;

void CheckPaths(const PathSample& sample, Findings& findings) {
  if (sample.paths.empty()) return;
  findings.Begin("paths", sample.rows == 0
                              ? "there is no row yet to try the paths on"
                              : "each path to encrypt or redact finds a field in the outbox");
  findings.Fail(sample.problem);
  for (const PathSample::Path& path : sample.paths) {
    if (path.matched || sample.rows == 0) continue;
    findings.Warn(Failure("path %s of %s matches nothing", Quoted(path.text), path.key)
                      .Detail("Rows sampled: %s. If it is misspelled, its field is in the clear.",
                              HumanCount(sample.rows))
                      .Hint("Compare it with a payload that has the field."));
  }
}

}  // namespace

void CheckPrivacy(const PostgresFacts& postgres, Findings& findings) {
  CheckPaths(postgres.paths, findings);
  if (postgres.tables.empty()) return;
  findings.Begin("access", "walpost's tables are open to no role that cannot read the outbox");
  if (!postgres.open_tables.ok()) {
    return findings.Warn(
        WithContext(postgres.open_tables.status(), "cannot tell who may read walpost's tables"));
  }
  const std::vector<postgres::OpenTable>& open = *postgres.open_tables;
  for (size_t i = 0; i < std::min(open.size(), kMostNamed); ++i) findings.Warn(open[i].Problem());
  if (open.size() <= kMostNamed) return;
  findings.Warn(Failure("more tables are open likewise: %s", HumanCount(open.size() - kMostNamed))
                    .Hint("walpost prune closes the partitions, if their owner runs it."));
}

}  // namespace walpost::health
