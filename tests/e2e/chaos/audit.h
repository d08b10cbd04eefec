#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <string>
#include <unordered_map>

#include "support/kafka_client.h"
#include "support/postgres_server.h"

namespace walpost::test {

struct Findings {
  int64_t committed = 0;
  int64_t lost = 0;
  int64_t invented = 0;  // Not in the table, or not with that key and payload.
  int64_t reordered = 0;
  int64_t duplicates = 0;

  bool operator==(const Findings&) const = default;
};

std::ostream& operator<<(std::ostream& out, const Findings& findings);

// Holds what a consumer reads against what a table holds.
class Audit {
 public:
  // Each row is: id, key, payload, and its place in its key's commit order.
  explicit Audit(const SqlRows& table);

  // Takes each partition's records in offset order.
  void See(const KafkaRecord& record);
  const Findings& findings() const { return findings_; }

 private:
  struct Event {
    std::string key;
    std::string payload;
    int64_t sequence = 0;
    bool seen = false;
  };
  struct Key {
    int partition = 0;
    int64_t sequence = 0;
  };

  std::unordered_map<std::string, Event> events_;
  std::map<std::string, Key> keys_;
  Findings findings_;
};

// Audits a topic against the rows that Writers committed.
Findings AuditTopic(SqlSession& db, KafkaClient& kafka, const std::string& topic);

}  // namespace walpost::test
