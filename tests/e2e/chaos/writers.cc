#include "e2e/chaos/writers.h"

#include <optional>
#include <random>
#include <set>
#include <stdexcept>

#include "support/postgres_server.h"

namespace walpost::test {
namespace {

constexpr int kSessions = 3;
constexpr int kKeys = 50;
constexpr Duration kThinkTime = 60ms;

constexpr char kAppend[] = R"(
  WITH counter AS (UPDATE counters SET sequence = sequence + $3 WHERE key = $2 RETURNING *)
  INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)
  SELECT gen_random_uuid(), $1, 'key-' || key, 'Happened',
         jsonb_build_object('sequence', n, 'note', md5(random()::text))
  FROM counter, generate_series(sequence - $3 + 1, sequence) n)";

void WriteTransaction(SqlSession& db, const std::string& aggregate_type, std::mt19937& random) {
  const auto one_in = [&](unsigned count) { return random() % count == 0; };
  // Locking keys in ascending order rules out deadlocks.
  std::set<unsigned> keys;
  do {
    keys.insert(random() % kKeys);
  } while (one_in(3));

  db.Sql("BEGIN");
  for (const unsigned key : keys) {
    const unsigned rows = one_in(500) ? 2000 : 1 + (random() % 4);
    const bool undone = one_in(20);
    if (undone) db.Sql("SAVEPOINT attempt");
    db.Sql(kAppend, {aggregate_type, std::to_string(key), std::to_string(rows)});
    if (undone) db.Sql("ROLLBACK TO attempt");
  }
  // Lets transactions that began later commit first.
  if (one_in(10)) std::this_thread::sleep_for(2 * kThinkTime);
  db.Sql(one_in(10) ? "ROLLBACK" : "COMMIT");
}

}  // namespace

Writers::Writers(const std::string& url, const std::string& aggregate_type, uint32_t seed) {
  SqlSession(url).Sql(
      "CREATE TABLE counters AS SELECT key, 0 AS sequence FROM generate_series(0, " +
      std::to_string(kKeys - 1) + ") key");
  for (int session = 0; session < kSessions; ++session) {
    sessions_.emplace_back([=](const std::stop_token& stop) {
      std::mt19937 random(seed + session);
      std::optional<SqlSession> db;
      while (!stop.stop_requested()) {
        try {
          WriteTransaction(db ? *db : db.emplace(url), aggregate_type, random);
        } catch (const std::runtime_error&) {
          db.reset();  // Whether it committed is for the table to say.
        }
        std::this_thread::sleep_for(kThinkTime);
      }
    });
  }
}

}  // namespace walpost::test
