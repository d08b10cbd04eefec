#include "kafka/login_error.h"

#include <openssl/x509.h>

#include "absl/strings/match.h"
#include "base/status.h"
#include "kafka/client.h"

namespace walpost::kafka {
namespace {

Error TlsError(const std::string& text, int x509_error) {
  if (absl::StrContains(text, "SSL alert") && absl::StrContains(text, "certificate")) {
    return AccessError("Kafka did not accept the client certificate")
        .Hint(
            "Check that kafka.properties.ssl.certificate.location is set, has not expired, and is "
            "signed by an authority that the brokers trust.");
  }
  if (x509_error == X509_V_OK || !absl::StrContains(text, "verify failed")) {
    return AccessError("could not set up TLS with Kafka")
        .Hint("Check that this listener speaks kafka.properties.security.protocol.");
  }
  if (x509_error == X509_V_ERR_CERT_HAS_EXPIRED) {
    return AccessError("Kafka's certificate has expired")
        .Hint("Renew it on the broker, and check this machine's clock.");
  }
  if (x509_error == X509_V_ERR_HOSTNAME_MISMATCH || x509_error == X509_V_ERR_IP_ADDRESS_MISMATCH) {
    return AccessError("Kafka's certificate is for another host name")
        .Hint("Use a name that it lists, in kafka.brokers and in advertised.listeners.");
  }
  return AccessError("Kafka's certificate is not trusted: %s",
                     X509_verify_cert_error_string(x509_error))
      .Hint("Name the authority that signed it in kafka.properties.ssl.ca.location.");
}

}  // namespace

absl::Status LoginError(rd_kafka_resp_err_t code, const std::string& text, int x509_error) {
  // The code alone does not tell: a connection that merely drops can come as an SSL error, and
  // under TLS 1.3 a refused certificate comes after the handshake, as a transport error.
  if ((code == RD_KAFKA_RESP_ERR__SSL && absl::StrContains(text, "andshake")) ||
      (absl::StrContains(text, "SSL alert") && absl::StrContains(text, "certificate"))) {
    return TlsError(text, x509_error).Detail("%s.", text);
  }
  if (code != RD_KAFKA_RESP_ERR__AUTHENTICATION) return absl::OkStatus();
  // The same code comes with a connection that is lost during the login, with a token that could
  // not be had, and with a managed broker's limit on logins. Those pass by themselves.
  for (const char* passing :
       {"Local: ", "Disconnected", "Failed to acquire", "token available", "Too many connects"}) {
    if (absl::StrContains(text, passing)) return absl::OkStatus();
  }
  const bool old_scram =
      rd_kafka_version() < kFirstWithScramFix && absl::StrContains(text, "SCRAM");
  return AccessError("Kafka did not accept the login")
      .Detail("%s.", text)
      .Hint("Check the sasl settings in kafka.properties.%s",
            old_scram
                ? " SCRAM to Kafka 4 also needs librdkafka 2.6.1 or later, and this one is older."
                : "");
}

}  // namespace walpost::kafka
