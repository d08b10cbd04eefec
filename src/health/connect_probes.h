#pragma once

#include <string>

#include "health/http_server.h"
#include "walpost/report/operations.pb.h"

namespace walpost::health {

// Answers as a Kafka Connect worker with one connector would, so that a Debezium deployment's
// probes keep working. Any other path gets Connect's 404.
HttpResponse AnswerAsConnect(const HttpRequest& request, const std::string& connector,
                             const report::RelayStatus& status);

}  // namespace walpost::health
