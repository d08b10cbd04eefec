#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace walpost::debezium {

enum class StoreType : uint8_t { kPem, kPkcs12, kJks };

// Java reads a PKCS#12 file that is declared to be JKS, and keytool writes those by default, so
// the file has the last word on a store that is not declared to be anything else.
StoreType TypeOfStore(const std::string& declared, const std::string& path);

// The certificates in a PKCS#12 trust store, as PEM, since librdkafka takes only that.
absl::StatusOr<std::string> ReadTrustStore(const std::string& path, const std::string& password);

// Restores the line breaks that PEM loses in a properties file.
std::string RestorePem(const std::string& text);

}  // namespace walpost::debezium
