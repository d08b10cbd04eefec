#include "e2e/random/plan.h"

#include <array>
#include <ostream>

#include "e2e/random/dice.h"
#include "e2e/random/steps.h"

namespace walpost::test::explore {
namespace {

constexpr int kSteps = 20;

struct Switch {
  const char* name;
  bool Setup::* member;
  int one_in;
};

constexpr Switch kSwitches[] = {{"two tables", &Setup::two_tables, 3},
                                {"integer ids", &Setup::integer_ids, 2},
                                {"local time", &Setup::local_time, 8},
                                {"poll", &Setup::poll, 6},
                                {"exactly_once", &Setup::exactly_once, 2},
                                {"quarantine", &Setup::quarantine, 2},
                                {"marker", &Setup::marker, 2},
                                {"retention", &Setup::retention, 4},
                                {"mends bad events", &Setup::mends, 2},
                                {"control store in PostgreSQL", &Setup::postgres_store, 3}};

Setup DrawSetup(Dice& dice) {
  using enum Setup::Shape;
  using enum Setup::Publication;
  using enum Setup::Start;
  using enum Setup::Topics;
  Setup setup;
  do {
    for (const Switch& option : kSwitches) setup.*option.member = dice.OneIn(option.one_in);
    if (setup.poll) {
      setup.marker = true;
      setup.exactly_once = false;
    }
    setup.shape = dice.OneOf({kPlain, kPlain, kPartitioned, kPartitioned, kPartitioned, kInherited,
                              kInherited, kPartitionedByMarker});
    setup.topics = dice.OneOf({kLasting, kLasting, kShortLived, kCompacted});
    setup.publication = setup.poll ? kOwn : dice.OneOf({kOwn, kOwn, kTables, kAllTables, kSchema});
    setup.start = dice.OneOf({kEmpty, kEmpty, kEmpty, kEmpty, kEmpty, kExistingSend, kExistingSend,
                              kExistingSkip, kDbaRunsSql, kSlotBeforePublication});
  } while (!setup.Valid());
  return setup;
}

}  // namespace

bool Setup::Valid() const {
  if (exactly_once && (quarantine || postgres_store)) return false;
  if (shape == Shape::kPartitionedByMarker && (!marker || poll)) return false;
  if (start == Start::kSlotBeforePublication && publication == Publication::kOwn) return false;
  return !poll || (marker && !exactly_once && publication == Publication::kOwn &&
                   start <= Start::kExistingSend);
}

Plan DrawPlan(uint32_t seed) {
  Dice dice(seed);
  Plan plan{.setup = DrawSetup(dice)};
  // Each plan leaves out half of the rarer kinds, so that the others meet more often.
  std::vector<const StepKind*> urn;
  for (const StepKind& kind : StepKinds()) {
    if (kind.Suits(plan.setup) && (kind.weight >= kCommon || dice.OneIn(2)))
      urn.insert(urn.end(), kind.weight, &kind);
  }
  for (int i = 0; i < kSteps; ++i) plan.steps.push_back({dice.From(urn)->name, dice.Roll()});
  return plan;
}

std::vector<Setup> SimplerSetups(const Setup& setup) {
  std::vector<Setup> simpler;
  const auto reset = [&](auto member) {
    Setup other = setup;
    other.*member = Setup().*member;
    if (other != setup && other.Valid()) simpler.push_back(other);
  };
  reset(&Setup::shape);
  reset(&Setup::publication);
  reset(&Setup::start);
  reset(&Setup::topics);
  for (const Switch& option : kSwitches) reset(option.member);
  return simpler;
}

std::ostream& operator<<(std::ostream& out, const Setup& setup) {
  constexpr std::array kShapes = {"plain", "partitioned", "inherited", "partitioned by marker"};
  constexpr std::array kPublications = {"", ", FOR TABLE", ", FOR ALL TABLES",
                                        ", FOR TABLES IN SCHEMA"};
  constexpr std::array kStarts = {"", ", --existing send", ", --existing skip",
                                  ", a DBA runs init's SQL", ", slot before publication"};
  constexpr std::array kTopics = {"", ", short-lived topics", ", compacted topics"};
  out << kShapes.at(static_cast<size_t>(setup.shape))
      << kPublications.at(static_cast<size_t>(setup.publication))
      << kStarts.at(static_cast<size_t>(setup.start))
      << kTopics.at(static_cast<size_t>(setup.topics));
  for (const Switch& option : kSwitches) {
    if (setup.*option.member) out << ", " << option.name;
  }
  return out;
}

std::ostream& operator<<(std::ostream& out, const Plan& plan) {
  out << "set-up: " << plan.setup << "\nsteps:";
  const char* separator = " ";
  for (const Step& step : plan.steps) {
    out << separator << step.name;
    separator = "; ";
  }
  return out << "\n";
}

}  // namespace walpost::test::explore
