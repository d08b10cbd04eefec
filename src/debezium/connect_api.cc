#include "debezium/connect_api.h"

#include <curl/curl.h>

#include <memory>

#include "absl/strings/strip.h"
#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"
#include "config/url_passwords.h"

namespace walpost::debezium {
namespace {

// Kafka Connect itself gives up on a request after 90 s.
constexpr absl::Duration kPatience = absl::Seconds(100);

constexpr int kUnauthorized = 401;
constexpr int kForbidden = 403;
constexpr int kNotFound = 404;
constexpr int kRebalancing = 409;

size_t Collect(char* bytes, size_t /*one*/, size_t size, void* body) {
  std::string& text = *static_cast<std::string*>(body);
  text.append(bytes, size);
  return text.size() > config::kLargestFile ? 0 : size;
}

int Interrupted(void* stop, curl_off_t /*unused*/, curl_off_t /*unused*/, curl_off_t /*unused*/,
                curl_off_t /*unused*/) {
  return static_cast<const StopFlag*>(stop)->raised() ? 1 : 0;
}

}  // namespace

absl::StatusOr<ConnectApi::Reply> ConnectApi::Request(const std::string& method,
                                                      const std::string& path,
                                                      const std::string& body) const {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> owner(curl_easy_init(),
                                                                  curl_easy_cleanup);
  CURL* const curl = owner.get();
  const std::unique_ptr<char, decltype(&curl_free)> name(
      curl_easy_escape(curl, connector_.c_str(), 0), curl_free);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  if (curl == nullptr || name == nullptr) return Failure("could not start libcurl");

  const std::string url =
      absl::StrFormat("%s/connectors/%s%s", absl::StripSuffix(url_, "/"), name.get(), path);
  Reply reply;
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (method != "GET") curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Collect);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Interrupted);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, stop_);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, absl::ToInt64Seconds(kPatience));
  const CURLcode code = curl_easy_perform(curl);
  if (stop_->raised()) return Outage("interrupted");
  if (code != CURLE_OK) {
    return Outage("got no answer from Kafka Connect at %s: %s", Quoted(config::MaskPasswords(url_)),
                  curl_easy_strerror(code))
        .Hint("Give --connect the URL of a worker's REST API, such as http://connect:8083.");
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  return reply;
}

absl::StatusOr<config::Node> ConnectApi::Call(const std::string& method, const std::string& path,
                                              const std::string& body) const {
  Reply reply;
  const auto answered = [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(reply, Request(method, path, body));
    return reply.status != kRebalancing;
  };
  RETURN_IF_ERROR(Await(*stop_, kPatience, answered).status());

  absl::StatusOr<config::Node> answer =
      config::ParseJson(reply.body.empty() ? "null" : reply.body, "Kafka Connect's answer");
  if (reply.status / 100 == 2) return answer;
  const std::string what = absl::StrFormat("Kafka Connect answered %d to %s %s of connector %s",
                                           reply.status, method, path, Quoted(connector_));
  const std::string said = Quoted(answer.value_or(config::Node())["message"].text);
  if (reply.status == kUnauthorized || reply.status == kForbidden) {
    return AccessError("%s", what).Hint("Put the user and password in the URL.");
  }
  if (reply.status == kNotFound) {
    return ConfigError("%s", what)
        .Detail("It said: %s", said)
        .Hint(
            "Check the URL and debezium.connector. With Kafka Connect before 3.6, leave out "
            "--connect.");
  }
  return Failure("%s", what).Detail("It said: %s", said);
}

}  // namespace walpost::debezium
