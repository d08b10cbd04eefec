#pragma once

#include <librdkafka/rdkafka.h>

#include <string>

#include "absl/status/status.h"

namespace walpost::kafka {

// The AccessError for a connection's error, if it is a failed handshake or login; else OK.
// `x509_error` is OpenSSL's verdict on the broker's certificate, which librdkafka's text leaves
// out.
absl::Status LoginError(rd_kafka_resp_err_t code, const std::string& text, int x509_error);

}  // namespace walpost::kafka
