#pragma once

#include <iosfwd>
#include <string>

#include "e2e/random/application.h"
#include "e2e/random/operator.h"

namespace walpost::test::explore {

// Everything that a step can act on.
struct World {
  World(const Setup& setup, PostgresServer& postgres, KafkaClient& kafka, const std::string& name,
        std::ostream& log)
      : stage(setup, postgres, kafka, name, log) {}

  Stage stage;
  Schema schema{stage};
  Application application{stage, schema};
  Consumer consumer{stage};
  Inspector inspector{stage, schema, consumer};
  Operator admin{stage, schema, consumer, inspector};
};

}  // namespace walpost::test::explore
