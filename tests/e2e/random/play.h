#pragma once

#include <optional>
#include <string>

#include "e2e/random/plan.h"
#include "support/kafka_client.h"
#include "support/postgres_server.h"

namespace walpost::test::explore {

struct Failure {
  std::string kind;
  std::string message;
  size_t steps = 0;        // How many had begun.
  std::string transcript;  // Each step, with its SQL, commands and errors.
  std::string relay_logs;
};

// Plays a plan, and then has the operator settle everything. `name` must be new to both servers.
std::optional<Failure> Play(const Plan& plan, PostgresServer& postgres, KafkaClient& kafka,
                            const std::string& name);

}  // namespace walpost::test::explore
