#include "e2e/chaos/audit.h"

#include <algorithm>
#include <ostream>

namespace walpost::test {

std::ostream& operator<<(std::ostream& out, const Findings& findings) {
  return out << findings.committed << " committed, " << findings.lost << " lost, "
             << findings.invented << " invented, " << findings.reordered << " out of order, "
             << findings.duplicates << " duplicates";
}

Audit::Audit(const SqlRows& table) {
  for (const auto& row : table) {
    events_[row.at(0)] = {
        .key = row.at(1), .payload = row.at(2), .sequence = std::stoll(row.at(3))};
  }
  findings_.committed = findings_.lost = std::ssize(events_);
}

void Audit::See(const KafkaRecord& record) {
  const auto found = events_.find(record.Header("id").value_or(""));
  if (found == events_.end() || record.key != found->second.key ||
      record.value != found->second.payload) {
    ++findings_.invented;
    return;
  }
  Event& event = found->second;
  if (event.seen) {
    ++findings_.duplicates;
    return;
  }
  event.seen = true;
  --findings_.lost;
  Key& key = keys_.try_emplace(event.key, Key{.partition = record.partition}).first->second;
  // A key that is spread over partitions has no order at all.
  if (event.sequence < key.sequence || record.partition != key.partition) ++findings_.reordered;
  key.sequence = std::max(key.sequence, event.sequence);
}

Findings AuditTopic(SqlSession& db, KafkaClient& kafka, const std::string& topic) {
  Audit audit(db.Sql("SELECT id, aggregateid, payload, payload->>'sequence' FROM outbox"));
  kafka.Scan({topic}, [&](const KafkaRecord& record) { audit.See(record); });
  return audit.findings();
}

}  // namespace walpost::test
