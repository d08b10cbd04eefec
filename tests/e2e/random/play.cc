#include "e2e/random/play.h"

#include <sstream>

#include "e2e/random/steps.h"
#include "e2e/random/violation.h"
#include "e2e/random/world.h"

namespace walpost::test::explore {

std::optional<Failure> Play(const Plan& plan, PostgresServer& postgres, KafkaClient& kafka,
                            const std::string& name) {
  std::ostringstream log;
  World world(plan.setup, postgres, kafka, name, log);
  Failure failure;
  try {
    log << "set up\n";
    Dice first_dice(0);
    Begin(world, first_dice);
    for (const Step& step : plan.steps) {
      log << ++failure.steps << ". " << step.name << "\n";
      Dice dice(step.seed);
      KindOf(step).play(world, dice);
      world.inspector.CheckRows();
    }
    log << "settle\n";
    world.admin.Settle();
    // Whatever is still to be marked, pruned or sent again gets its chance.
    world.stage.StopRelay();
    world.admin.Settle();
    world.inspector.CheckRows();
    return std::nullopt;
  } catch (const Violation& violation) {
    failure.kind = violation.kind();
    failure.message = violation.what();
  } catch (const std::runtime_error& error) {
    failure.kind = "the test itself failed";
    failure.message = failure.kind + ": " + error.what();
  }
  failure.transcript = log.str();
  failure.relay_logs = world.stage.RelayLogs();
  return failure;
}

}  // namespace walpost::test::explore
