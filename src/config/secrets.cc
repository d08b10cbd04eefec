#include "config/secrets.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "config/schema.h"
#include "config/url_passwords.h"
#include "config/values.h"

namespace walpost::config {
namespace {

constexpr std::array kSecretWords = {"password", "passphrase",         "secret",
                                     "key.pem",  "oauthbearer.config", "jaas"};

// Endings of property names, each starting at a dot or at the name's start.
constexpr std::array kPublicEndings = {
    "acks",          "algorithm",    "bytes",        "ca.pem",      "certificate.pem",
    "cipher.suites", "client.id",    "codec",        "connection",  "debug",
    "disable",       "enable",       "endpoint.url", "error",       "extensions",
    "fails",         "family",       "flight",       "group.id",    "guarantee",
    "idempotence",   "kbytes",       "keytab",       "level",       "list",
    "location",      "log_level",    "lookup",       "mechanism",   "mechanisms",
    "messages",      "method",       "ms",           "partitioner", "principal",
    "protocol",      "providers",    "rack",         "request",     "retries",
    "scope",         "service.name", "size",         "sparse",      "strategy",
    "threshold",     "topics",       "ttl",          "type",        "unsecure.jwt",
    "username",      "verification"};

bool SoundsSecret(const std::string& name) {
  return std::ranges::any_of(kSecretWords,
                             [&](const char* word) { return absl::StrContains(name, word); });
}

void Collect(const Message& message, std::vector<std::string>& secrets) {
  const auto& reflection = *message.GetReflection();
  for (const Field* field : FieldsOf(*message.GetDescriptor())) {
    if (field->is_map()) continue;
    const int end = field->is_repeated() ? reflection.FieldSize(message, field) : 0;
    for (int index = field->is_repeated() ? 0 : -1; index < end; ++index) {
      if (IsSection(*field)) {
        Collect(index < 0 ? reflection.GetMessage(message, field)
                          : reflection.GetRepeatedMessage(message, field, index),
                secrets);
      } else if (OptionsOf(*field).secret()) {
        secrets.push_back(GetValue(message, *field, index));
      } else if (OptionsOf(*field).url()) {
        std::ranges::move(PasswordsIn(GetValue(message, *field, index)),
                          std::back_inserter(secrets));
      }
    }
  }
}

}  // namespace

std::vector<std::string> SecretsOf(const Config& config) {
  std::vector<std::string> secrets;
  Collect(config, secrets);
  for (const auto& [name, value] : config.kafka().properties()) {
    if (SoundsSecret(name)) secrets.push_back(value);
  }
  std::erase(secrets, "");
  std::ranges::sort(secrets, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() > b.size() : a < b;
  });
  secrets.erase(std::unique(secrets.begin(), secrets.end()), secrets.end());
  return secrets;
}

bool IsPublicProperty(const std::string& name) {
  return !SoundsSecret(name) && std::ranges::any_of(kPublicEndings, [&](const char* ending) {
    return ("." + name).ends_with(std::string(".") + ending);
  });
}

}  // namespace walpost::config
