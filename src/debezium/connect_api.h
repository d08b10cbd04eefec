#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/wakeup.h"
#include "config/document.h"

namespace walpost::debezium {

// One connector in Kafka Connect's REST API. A user and password in the URL are sent as basic
// authentication.
class ConnectApi {
 public:
  ConnectApi(std::string url, std::string connector, const StopFlag& stop)
      : url_(std::move(url)), connector_(std::move(connector)), stop_(&stop) {}

  // `path` follows /connectors/NAME. Waits out a rebalance.
  absl::StatusOr<config::Node> Call(const std::string& method, const std::string& path,
                                    const std::string& body = "") const;

 private:
  struct Reply {
    long status = 0;  // NOLINT(google-runtime-int): as in libcurl.
    std::string body;
  };

  absl::StatusOr<Reply> Request(const std::string& method, const std::string& path,
                                const std::string& body) const;

  std::string url_;
  std::string connector_;
  const StopFlag* stop_;
};

}  // namespace walpost::debezium
