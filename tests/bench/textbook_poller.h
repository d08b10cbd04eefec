#pragma once

#include <string>

#include "support/postgres_server.h"

namespace walpost::bench {

// The loop that articles on the pattern give, written as well as it can be: one update a batch,
// and no pause between batches. Ends when the outbox has no unsent row.
void RunTextbookPoller(test::SqlSession sql, const std::string& brokers, const std::string& topic);

}  // namespace walpost::bench
