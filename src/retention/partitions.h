#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "command/selection.h"

// An outbox that is partitioned by ranges of its `created` column.
namespace walpost::retention {

struct Partition {
  std::string schema;
  std::string name;
  std::string from;  // Empty if it has no lower bound.
  std::string to;
  int64_t from_us = INT64_MIN;  // The same, as a Receipt has times.
  int64_t to_us = 0;

  std::string Display() const { return schema + "." + name; }
  std::string Sql() const;
};

// Tells one set of a partition's rows from another: an insert, update or delete changes it.
struct PartitionContents {
  uint64_t rows = 0;
  std::string transactions = "0";

  bool operator==(const PartitionContents&) const = default;
};

class DatePartitions {
 public:
  // Both must outlive this.
  DatePartitions(postgres::Connection& connection, const Selection& selection)
      : connection_(connection), selection_(selection) {}

  enum class Layout : uint8_t { kOther, kOurs, kAnotherRoles };
  absl::StatusOr<Layout> Inspect();

  // Those that are missing for the next week, or the next two if they are wider, oldest first.
  absl::StatusOr<std::vector<Partition>> Coming();
  absl::StatusOr<std::vector<Partition>> EndingBy(absl::Time cutoff);
  // The SQL condition for the rows between a partition's bounds.
  std::string RowsOf(const Partition& partition) const;

  // Closes those that walpost has made to roles that cannot read the outbox.
  absl::Status Restrict();

  // These two lock the whole outbox for a moment, and give up rather than keep writers waiting.
  absl::Status Create(const Partition& partition);
  struct Doomed {
    Partition partition;
    PartitionContents expected;
    bool dropped = false;
  };
  // Drops those that hold just what is expected.
  absl::Status Drop(std::span<Doomed> partitions);

 private:
  absl::StatusOr<std::vector<Partition>> List(const char* query, const std::string& parameter);

  postgres::Connection& connection_;
  const Selection& selection_;
};

absl::StatusOr<PartitionContents> ContentsOf(postgres::Connection& connection,
                                             const Partition& partition);

// Runs `work` in a transaction that waits at most `lock_timeout` for any lock. It tries a few
// times, then gives an InUse error.
absl::Status InBriefTransaction(postgres::Connection& connection, absl::Duration lock_timeout,
                                const std::function<absl::Status()>& work);

}  // namespace walpost::retention
