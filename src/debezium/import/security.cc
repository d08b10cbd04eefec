#include "base/status.h"
#include "base/text.h"
#include "debezium/import/jaas.h"
#include "debezium/import/key_stores.h"
#include "debezium/import/translation.h"

namespace walpost::debezium {
namespace {

using Renames = std::initializer_list<std::pair<const char*, const char*>>;

std::string Property(const std::string& name) { return "kafka.properties." + name; }

void PassAll(Translation& t, const Options& options, Renames renames) {
  for (const auto& [theirs, ours] : renames) t.Pass(Property(ours), t.Take(options, theirs));
}

// Secrets need not be at hand where a configuration is only printed.
absl::StatusOr<std::string> Read(const Translation& t, const Option* option) {
  return config::Expand(option == nullptr ? "" : option->value, *t.context().environment);
}

StoreType TypeOf(Translation& t, const Options& client, const std::string& store,
                 const Option& location) {
  return TypeOfStore(t.Text(t.Take(client, "ssl." + store + ".type")),
                     Read(t, &location).value_or(location.value));
}

void TranslateTrustStore(Translation& t, const Options& client) {
  const Option* location = t.Take(client, "ssl.truststore.location");
  const Option* password = t.Take(client, "ssl.truststore.password");
  const std::string key = Property("ssl.ca.location");
  if (location == nullptr || t.IsOverridden(key)) return;
  const StoreType type = TypeOf(t, client, "truststore", *location);
  if (type == StoreType::kPem) return t.Pass(key, location);
  const std::string hint =
      absl::StrFormat("Run: keytool -list -rfc -keystore %s > ca.pem. Then add --set %s=ca.pem.",
                      Quoted(location->value), key);
  if (type == StoreType::kJks) return t.Refuse(*location, "walpost cannot read a JKS store.", hint);

  const absl::StatusOr<std::string> pem = [&]() -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const std::string path, Read(t, location));
    ASSIGN_OR_RETURN(const std::string phrase, Read(t, password));
    return ReadTrustStore(path, phrase);
  }();
  if (pem.ok()) return t.Set(Property("ssl.ca.pem"), *pem, location);
  if (!t.context().lenient) {
    return t.Refuse(*location, "walpost " + MessageOf(pem.status()) + ".", hint);
  }
  t.Set(key, "ca.pem");
  t.Warn(location, MessageOf(pem.status()) + ", so ca.pem is to be made from it. " + hint);
}

void TranslateKeyStore(Translation& t, const Options& client) {
  const Option* location = t.Take(client, "ssl.keystore.location");
  const Option* password = t.Take(client, "ssl.keystore.password");
  t.Pass(Property("ssl.key.password"), t.Take(client, "ssl.key.password"));
  if (location == nullptr || t.IsOverridden(Property("ssl.key.location"))) return;
  const StoreType type = TypeOf(t, client, "keystore", *location);
  if (type == StoreType::kPem) {
    t.Pass(Property("ssl.key.location"), location);
    t.Pass(Property("ssl.certificate.location"), location);
    return;
  }
  const std::string key = Property("ssl.keystore.location");
  if (type == StoreType::kJks && !t.IsOverridden(key)) {
    t.Refuse(
        *location, "walpost cannot read a JKS store.",
        absl::StrFormat("Run: keytool -importkeystore -srckeystore %s -destkeystore client.p12 "
                        "-deststoretype PKCS12. Then add --set %s=client.p12.",
                        Quoted(location->value), key));
  }
  t.Pass(key, location);
  t.Pass(Property("ssl.keystore.password"), password);
}

void TranslateTls(Translation& t, const Options& client) {
  TranslateTrustStore(t, client);
  TranslateKeyStore(t, client);
  for (const auto& [theirs, ours] :
       Renames{{"ssl.truststore.certificates", "ssl.ca.pem"},
               {"ssl.keystore.certificate.chain", "ssl.certificate.pem"},
               {"ssl.keystore.key", "ssl.key.pem"}}) {
    const Option* option = t.Take(client, theirs);
    if (option == nullptr ||
        (ours == std::string("ssl.ca.pem") && t.IsOverridden(Property("ssl.ca.location")))) {
      continue;
    }
    t.Add({.key = Property(ours),
           .origin = Translation::OriginOf(option),
           .text = RestorePem(option->value)});
  }
  // Here alone an empty value says something: that host names are not checked.
  const std::string identification = "ssl.endpoint.identification.algorithm";
  if (client.contains(identification)) {
    t.Set(Property(identification),
          t.Text(t.Take(client, identification)).empty() ? "none" : "https");
  }
  const Option* ciphers = t.Take(client, "ssl.cipher.suites");
  if (ciphers != nullptr && !t.IsOverridden(Property("ssl.cipher.suites"))) {
    t.Refuse(*ciphers, "OpenSSL has other names for cipher suites than Java.",
             "Give them with --set kafka.properties.ssl.cipher.suites=...");
  }
  if (const Option* factory = t.Take(client, "ssl.engine.factory.class")) {
    t.RefuseValue(*factory, "walpost cannot load a Java class.");
  }
}

// The login module's options, each as if it were an option of its own.
Options ReadJaas(Translation& t, const Option* jaas) {
  if (jaas == nullptr) return {};
  std::string text = jaas->value;
  if (config::IsOneReference(text)) {
    if (t.context().lenient && !Read(t, jaas).ok()) {
      t.Warn(jaas, "could not be read; set sasl.username and sasl.password in kafka.properties");
      return {};
    }
    text = config::EscapeReferences(t.Text(jaas, "unreadable required;"));
  }
  const auto parsed = ParseJaas(text);
  if (!parsed) {
    t.Refuse(*jaas, R"(It does not have the form: Module required name="value" ...;)");
    return {};
  }
  Options options;
  for (const auto& [name, value] : *parsed) {
    options[name] = {jaas->name, jaas->place, value,
                     config::HasReference(value) ? jaas->provider_note : ""};
  }
  return options;
}

void TranslateOauth(Translation& t, const Options& client, const Options& login,
                    const Option& mechanism) {
  if (t.IsOverridden("kafka.token_command")) return;
  const Option* endpoint = t.Take(client, "sasl.oauthbearer.token.endpoint.url");
  if (endpoint == nullptr) endpoint = t.Take(login, "oauth.token.endpoint.uri");
  if (endpoint == nullptr) {
    return t.RefuseValue(mechanism, "Its tokens come from a Java class, which walpost cannot load.",
                         "Add --set kafka.token_command=..., a command that prints a token.");
  }
  t.Set(Property("sasl.oauthbearer.method"), "oidc");
  t.Pass(Property("sasl.oauthbearer.token.endpoint.url"), endpoint);
  PassAll(t, login,
          {{"clientId", "sasl.oauthbearer.client.id"},
           {"oauth.client.id", "sasl.oauthbearer.client.id"},
           {"clientSecret", "sasl.oauthbearer.client.secret"},
           {"oauth.client.secret", "sasl.oauthbearer.client.secret"},
           {"scope", "sasl.oauthbearer.scope"},
           {"oauth.scope", "sasl.oauthbearer.scope"}});
  PassAll(t, client,
          {{"sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"},
           {"sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"},
           {"sasl.oauthbearer.scope", "sasl.oauthbearer.scope"}});
  config::Setting extensions{.key = Property("sasl.oauthbearer.extensions")};
  for (const auto& [name, option] : Under(login, "extension_")) {
    extensions.text += (extensions.text.empty() ? "" : ",") + name + "=" + option.value;
  }
  if (!extensions.text.empty()) t.Add(std::move(extensions));
}

void TranslateSasl(Translation& t, const Options& client) {
  const Option* option = t.Take(client, "sasl.mechanism");
  const std::string mechanism = t.Choose(option, {{"GSSAPI", "GSSAPI"},
                                                  {"PLAIN", "PLAIN"},
                                                  {"SCRAM-SHA-256", "SCRAM-SHA-256"},
                                                  {"SCRAM-SHA-512", "SCRAM-SHA-512"},
                                                  {"OAUTHBEARER", "OAUTHBEARER"},
                                                  {"AWS_MSK_IAM", "OAUTHBEARER"}});
  t.Set(Property("sasl.mechanism"), mechanism, option);
  const Options login = ReadJaas(t, t.Take(client, "sasl.jaas.config"));
  if (mechanism == "OAUTHBEARER") return TranslateOauth(t, client, login, *option);
  if (mechanism == "GSSAPI") {
    PassAll(t, login,
            {{"principal", "sasl.kerberos.principal"},
             {"keyTab", "sasl.kerberos.keytab"},
             {"serviceName", "sasl.kerberos.service.name"}});
    PassAll(t, client, {{"sasl.kerberos.service.name", "sasl.kerberos.service.name"}});
    return;
  }
  PassAll(t, login, {{"username", "sasl.username"}, {"password", "sasl.password"}});
  if (login.contains("tokenauth")) {
    t.Refuse(login.at("tokenauth"), "librdkafka cannot log in with a delegation token.");
  }
}

}  // namespace

void TranslateSecurity(Translation& t, const Options& client) {
  const Option* option = t.Take(client, "security.protocol");
  if (option == nullptr) return;
  const std::string protocol = t.Choose(option, {{"PLAINTEXT", "PLAINTEXT"},
                                                 {"SSL", "SSL"},
                                                 {"SASL_PLAINTEXT", "SASL_PLAINTEXT"},
                                                 {"SASL_SSL", "SASL_SSL"}});
  t.Set(Property("security.protocol"), protocol, option);
  if (protocol.ends_with("SSL")) TranslateTls(t, client);
  if (protocol.starts_with("SASL")) TranslateSasl(t, client);
}

}  // namespace walpost::debezium
