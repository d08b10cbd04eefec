#pragma once

#include <librdkafka/rdkafka.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/wakeup.h"

namespace walpost {
class KafkaConfig;
}

namespace walpost::kafka {

template <auto kDestroy>
struct Destroyer {
  template <typename T>
  void operator()(T* handle) const {
    kDestroy(handle);
  }
};
template <typename T, auto kDestroy>
using Handle = std::unique_ptr<T, Destroyer<kDestroy>>;
using Event = Handle<rd_kafka_event_t, rd_kafka_event_destroy>;
using Queue = Handle<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using TopicHandle = Handle<rd_kafka_topic_t, rd_kafka_topic_destroy>;

using Properties = std::map<std::string, std::string>;

inline constexpr absl::Duration kDefaultTimeout = absl::Seconds(10);
// Earlier releases repeat their SCRAM nonce, which Kafka 4 refuses as a wrong password.
inline constexpr int kFirstWithScramFix = 0x02060100;

// A librdkafka handle with the user's connection settings, which remembers what last went wrong
// with its connections.
class Client {
 public:
  enum class Role : uint8_t { kAdmin, kProducer, kConsumer };

  // The user's properties beat `defaults`, and `forced` beats them. Connects in the background.
  static absl::StatusOr<std::unique_ptr<Client>> Open(const KafkaConfig& config, Role role,
                                                      const Properties& defaults = {},
                                                      const Properties& forced = {});
  ~Client();

  rd_kafka_t* get() const { return handle_; }
  rd_kafka_queue_t* queue() const { return queue_.get(); }

  // The next delivery report, or null. Errors on the way are noted. Only a producer's owner need
  // call it.
  Event NextDeliveries();

  // Makes a blocking call again and again with timeouts that start short, so that `stop` and a
  // refused login end it early. `doing` follows "could not".
  absl::Status Call(const std::string& doing, const StopFlag& stop, absl::Duration timeout,
                    const std::function<rd_kafka_resp_err_t(int timeout_ms)>& call,
                    absl::Duration first_try = absl::Milliseconds(250));

  // An AccessError or an Outage, with what the connections have reported.
  absl::Status Explain(rd_kafka_resp_err_t code, const std::string& doing) const;
  // The last failed login or handshake, if none has worked since.
  absl::Status login_error() const;
  void ForgetTrouble();

 private:
  Client(const KafkaConfig& config, Role role);
  void Note(rd_kafka_resp_err_t code, const char* text);
  static void RefreshToken(rd_kafka_t* handle, const char* config, void* client);

  const Role role_;
  const std::string brokers_;
  const std::string token_command_;
  std::vector<std::string> token_extensions_;  // Names and values in turn.
  rd_kafka_t* handle_ = nullptr;
  Queue queue_;

  std::atomic<int> x509_error_ = 0;  // The last fault found in a broker's certificate.
  mutable std::mutex mutex_;
  std::string last_complaint_;
  absl::Status login_error_;
  bool all_down_ = false;
};

}  // namespace walpost::kafka
