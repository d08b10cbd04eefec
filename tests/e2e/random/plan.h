#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace walpost::test::explore {

// Each default is the simplest choice, which shrinking tries to return to.
struct Setup {
  enum class Shape { kPlain, kPartitioned, kInherited, kPartitionedByMarker };
  // Who makes the publication: walpost, or a DBA in one of three ways.
  enum class Publication { kOwn, kTables, kAllTables, kSchema };
  enum class Start { kEmpty, kExistingSend, kExistingSkip, kDbaRunsSql, kSlotBeforePublication };
  enum class Topics { kLasting, kShortLived, kCompacted };

  Shape shape = Shape::kPlain;
  Publication publication = Publication::kOwn;
  Start start = Start::kEmpty;
  Topics topics = Topics::kLasting;
  bool two_tables = false;
  bool integer_ids = false;
  bool local_time = false;  // The `created` column has no zone, and the database is not in UTC.
  bool poll = false;
  bool exactly_once = false;
  bool quarantine = false;
  bool marker = false;
  bool retention = false;
  bool postgres_store = false;
  bool mends = false;  // The operator gets bad events through where that can be done.

  // Whether walpost offers this combination.
  bool Valid() const;
  bool operator==(const Setup&) const = default;
};

struct Step {
  std::string name;   // Of a StepKind.
  uint32_t seed = 0;  // For its own choices, so that it stays the same when others are removed.

  bool operator==(const Step&) const = default;
};

struct Plan {
  Setup setup;
  std::vector<Step> steps;
};

Plan DrawPlan(uint32_t seed);

// The valid set-ups that have one more default than this one.
std::vector<Setup> SimplerSetups(const Setup& setup);

std::ostream& operator<<(std::ostream& out, const Setup& setup);
std::ostream& operator<<(std::ostream& out, const Plan& plan);

}  // namespace walpost::test::explore
