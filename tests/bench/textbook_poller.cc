#include "bench/textbook_poller.h"

#include <librdkafka/rdkafka.h>

#include <memory>
#include <stdexcept>

namespace walpost::bench {

void RunTextbookPoller(test::SqlSession sql, const std::string& brokers, const std::string& topic) {
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  rd_kafka_conf_set(conf, "bootstrap.servers", brokers.c_str(), nullptr, 0);
  rd_kafka_conf_set(conf, "enable.idempotence", "true", nullptr, 0);
  rd_kafka_conf_set(conf, "socket.nagle.disable", "true", nullptr, 0);
  const std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)> producer(
      rd_kafka_new(RD_KAFKA_PRODUCER, conf, nullptr, 0), rd_kafka_destroy);
  while (true) {
    sql.Sql("BEGIN");
    test::SqlRows rows = sql.Sql(
        "SELECT id, aggregateid, payload FROM outbox WHERE sent_at IS NULL "
        "ORDER BY created_at LIMIT 100 FOR UPDATE SKIP LOCKED");
    if (rows.empty()) return;
    std::string ids;
    for (std::vector<std::string>& row : rows) {
      ids += (ids.empty() ? "" : ",") + row[0];
      rd_kafka_producev(producer.get(), RD_KAFKA_VTYPE_TOPIC, topic.c_str(), RD_KAFKA_VTYPE_HEADER,
                        "id", row[0].data(), std::ssize(row[0]), RD_KAFKA_VTYPE_KEY, row[1].data(),
                        row[1].size(), RD_KAFKA_VTYPE_VALUE, row[2].data(), row[2].size(),
                        RD_KAFKA_VTYPE_END);
    }
    if (rd_kafka_flush(producer.get(), test::kPatience.count()) != RD_KAFKA_RESP_ERR_NO_ERROR)
      throw std::runtime_error("Kafka did not take a batch");
    sql.Sql("UPDATE outbox SET sent_at = now() WHERE id = ANY ($1)", {"{" + ids + "}"});
    sql.Sql("COMMIT");
  }
}

}  // namespace walpost::bench
