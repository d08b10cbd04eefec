#include "kafka/client.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/logging.h"
#include "base/shell.h"
#include "base/status.h"
#include "base/text.h"
#include "kafka/login_error.h"
#include "walpost/config.pb.h"

namespace walpost::kafka {
namespace {

constexpr int kFirstWithTelemetry = 0x02050000;
// A token command does not say when its token expires; the shortest common lifetime is 15 minutes.
constexpr absl::Duration kTokenLifetime = absl::Minutes(5);
// "All brokers are down" is also said while a name's second address is yet to be tried.
constexpr absl::Duration kPatienceWhenAllDown = absl::Milliseconds(1500);

using Conf = Handle<rd_kafka_conf_t, rd_kafka_conf_destroy>;

absl::Status Set(rd_kafka_conf_t* conf, const std::string& name, const std::string& value) {
  std::array<char, 512> error{};
  if (rd_kafka_conf_set(conf, name.c_str(), value.c_str(), error.data(), error.size()) ==
      RD_KAFKA_CONF_OK) {
    return absl::OkStatus();
  }
  return ConfigError("kafka.properties.%s is not valid", Printable(name))
      .Detail("librdkafka %s says: %s.", rd_kafka_version_str(), error.data())
      .Hint("Its CONFIGURATION.md lists the properties; some differ from Java's.");
}

bool IsAuthorization(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
}

bool IsNoAnswer(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE ||
         code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
}

}  // namespace

Client::Client(const KafkaConfig& config, Role role)
    : role_(role),
      brokers_(absl::StrJoin(config.brokers(), ",")),
      token_command_(config.token_command()) {
  const auto extensions = config.properties().find("sasl.oauthbearer.extensions");
  if (extensions == config.properties().end()) return;
  for (const absl::string_view pair :
       absl::StrSplit(extensions->second, ',', absl::SkipWhitespace())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(pair, absl::MaxSplits('=', 1));
    token_extensions_.emplace_back(absl::StripAsciiWhitespace(parts.first));
    token_extensions_.emplace_back(absl::StripAsciiWhitespace(parts.second));
  }
}

absl::StatusOr<std::unique_ptr<Client>> Client::Open(const KafkaConfig& config, Role role,
                                                     const Properties& defaults,
                                                     const Properties& forced) {
  if (config.brokers().empty()) {
    return ConfigError("no Kafka broker is configured")
        .Hint("Give --kafka HOST:PORT, or set kafka.brokers.");
  }
  std::unique_ptr<Client> client(new Client(config, role));
  Properties common = {{"bootstrap.servers", client->brokers_}, {"client.id", "walpost"},
                       {"socket.nagle.disable", "true"},        {"socket.keepalive.enable", "true"},
                       {"socket.timeout.ms", "30000"},          {"reconnect.backoff.ms", "10"},
                       {"reconnect.backoff.max.ms", "1000"}};
  if (!config.token_command().empty()) common["sasl.mechanism"] = "OAUTHBEARER";
  // With the brokers' telemetry on, destroying a client often waits out a lost wake-up for 1 s.
  if (rd_kafka_version() >= kFirstWithTelemetry) common["enable.metrics.push"] = "false";
  Properties last = forced;
  // Only the producer of events may have the broker create a topic.
  if (role != Role::kProducer) last["allow.auto.create.topics"] = "false";
  // End offsets must count open transactions, or a reader would stop short of what they hide.
  if (role == Role::kAdmin) last["isolation.level"] = "read_uncommitted";

  Conf conf(rd_kafka_conf_new());
  for (const Properties& layer :
       {common, defaults, Properties(config.properties().begin(), config.properties().end()),
        last}) {
    for (const auto& [name, value] : layer) RETURN_IF_ERROR(Set(conf.get(), name, value));
  }
  rd_kafka_conf_set_opaque(conf.get(), client.get());
  rd_kafka_conf_set_events(
      conf.get(), RD_KAFKA_EVENT_ERROR | (role == Role::kProducer ? RD_KAFKA_EVENT_DR : 0));
  rd_kafka_conf_set_log_cb(conf.get(),
                           [](const rd_kafka_t*, int, const char* facility, const char* text) {
                             VLOG(1) << "librdkafka " << facility << ": " << text;
                           });
  // This only notes OpenSSL's verdict, and upholds it.
  rd_kafka_conf_set_ssl_cert_verify_cb(
      conf.get(), [](rd_kafka_t*, const char*, int32_t, int* x509_error, int, const char*, size_t,
                     char*, size_t, void* self) {
        if (*x509_error == 0) return 1;
        static_cast<Client*>(self)->x509_error_ = *x509_error;
        return 0;
      });
  if (!config.token_command().empty()) {
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf.get(), RefreshToken);
    rd_kafka_conf_enable_sasl_queue(conf.get(), 1);
  }
  std::array<char, 512> error{};
  client->handle_ = rd_kafka_new(role == Role::kConsumer ? RD_KAFKA_CONSUMER : RD_KAFKA_PRODUCER,
                                 conf.get(), error.data(), error.size());
  if (client->handle_ == nullptr) {
    return ConfigError("cannot use the Kafka settings")
        .Detail("librdkafka says: %s.", error.data())
        .Hint("Check kafka.properties.");
  }
  std::ignore = conf.release();  // The handle owns it now.
  client->queue_.reset(rd_kafka_queue_get_main(client->handle_));
  if (!config.token_command().empty())
    rd_kafka_error_destroy(rd_kafka_sasl_background_callbacks_enable(client->handle_));
  return client;
}

Client::~Client() {
  queue_.reset();
  if (handle_ != nullptr) rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void Client::RefreshToken(rd_kafka_t* handle, const char* /*config*/, void* client) {
  Client& self = *static_cast<Client*>(client);
  const absl::StatusOr<std::string> token =
      RunSecretCommand("kafka.token_command", self.token_command_);
  if (!token.ok()) {
    if (const std::scoped_lock lock(self.mutex_); AccessError.Is(token.status()))
      self.login_error_ = token.status();
    rd_kafka_oauthbearer_set_token_failure(handle, MessageOf(token.status()).c_str());
    return;
  }
  MaskSecrets({*token});
  std::vector<const char*> extensions;
  for (const std::string& text : self.token_extensions_) extensions.push_back(text.c_str());
  std::array<char, 256> error{};
  if (rd_kafka_oauthbearer_set_token(handle, token->c_str(),
                                     absl::ToUnixMillis(absl::Now() + kTokenLifetime), "walpost",
                                     extensions.data(), extensions.size(), error.data(),
                                     error.size()) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    rd_kafka_oauthbearer_set_token_failure(
        handle,
        "kafka.token_command printed no token, or sasl.oauthbearer.extensions is malformed");
  }
}

Event Client::NextDeliveries() {
  while (Event event{rd_kafka_queue_poll(queue(), 0)}) {
    const rd_kafka_event_type_t type = rd_kafka_event_type(event.get());
    if (type == RD_KAFKA_EVENT_DR) return event;
    if (type == RD_KAFKA_EVENT_ERROR)
      Note(rd_kafka_event_error(event.get()), rd_kafka_event_error_string(event.get()));
  }
  return nullptr;
}

void Client::Note(rd_kafka_resp_err_t code, const char* text) {
  // How long an attempt took would make each repeat of an error look new.
  std::string complaint = text;
  complaint = complaint.substr(0, complaint.rfind(" (after "));
  const std::scoped_lock lock(mutex_);
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
    all_down_ = true;
    return;
  }
  if (absl::Status refused = LoginError(code, complaint, x509_error_); !refused.ok())
    login_error_ = std::move(refused);
  last_complaint_ = std::move(complaint);
}

absl::Status Client::login_error() const {
  const std::scoped_lock lock(mutex_);
  return login_error_;
}

void Client::ForgetTrouble() {
  const std::scoped_lock lock(mutex_);
  login_error_ = absl::OkStatus();
  last_complaint_.clear();
  all_down_ = false;
}

absl::Status Client::Call(const std::string& doing, const StopFlag& stop, absl::Duration timeout,
                          const std::function<rd_kafka_resp_err_t(int)>& call,
                          absl::Duration first_try) {
  const absl::Time start = MonotonicNow();
  for (absl::Duration slice = first_try;; slice = std::min(2 * slice, 8 * first_try)) {
    const absl::Time began = MonotonicNow();
    slice = std::clamp(start + timeout - began, absl::Milliseconds(1), slice);
    const rd_kafka_resp_err_t code = call(static_cast<int>(absl::ToInt64Milliseconds(slice)));
    if (role_ != Role::kProducer) NextDeliveries();
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      ForgetTrouble();
      return absl::OkStatus();
    }
    const absl::Duration waited = MonotonicNow() - start;
    const bool hopeless = [&] {
      const std::scoped_lock lock(mutex_);
      return !login_error_.ok() || (all_down_ && waited > kPatienceWhenAllDown);
    }();
    if (!IsNoAnswer(code) || hopeless || waited >= timeout) return Explain(code, doing);
    if (!stop.Sleep(began + absl::Milliseconds(20) - MonotonicNow())) return Outage("interrupted");
  }
}

absl::Status Client::Explain(rd_kafka_resp_err_t code, const std::string& doing) const {
  if (IsAuthorization(code)) {
    return AccessError("could not %s: %s", doing, rd_kafka_err2str(code))
        .Hint("Grant the ACLs that walpost init --dry-run lists.");
  }
  if (!IsNoAnswer(code)) return Outage("could not %s: %s", doing, rd_kafka_err2str(code));
  const std::scoped_lock lock(mutex_);
  if (!login_error_.ok()) return login_error_;
  return Outage("could not reach Kafka at %s", Printable(brokers_))
      .Detail("%s.",
              last_complaint_.empty() ? "No answer came while trying to " + doing : last_complaint_)
      .Hint(
          "Check kafka.brokers and kafka.properties.security.protocol, and that the brokers are "
          "up.");
}

}  // namespace walpost::kafka
