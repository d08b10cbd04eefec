#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "debezium/import/shapes.h"

namespace walpost::debezium {
namespace {

constexpr const char* kJsonConverter = "org.apache.kafka.connect.json.JsonConverter";

// In the syntax of Strimzi's config provider, so that one rule covers every Kubernetes secret.
std::string SecretValue(const config::Node& source, const char* key_member) {
  const std::string& key = source[key_member].text;
  return absl::StrFormat("${secrets:%s:%s}", source["secretName"].text,
                         key.empty() ? key_member : key);
}

class Writer {
 public:
  Writer(Options& options, std::string path) : options_(&options), path_(std::move(path)) {}

  // Sets Connect's option `name`, if the resource has the member `from`.
  void Set(const std::string& name, const config::Node& from, const std::string& value) {
    if (from.kind != config::Node::kNull)
      (*options_)[name] = {from.name, config::Place(path_, from.line), value};
  }
  void Copy(const std::string& name, const config::Node& from) { Set(name, from, from.text); }

 private:
  Options* options_;
  std::string path_;
};

void ReadSecurity(const config::Node& spec, Writer& worker) {
  const config::Node& tls = spec["tls"];
  const config::Node& login = spec["authentication"];
  const std::string& type = login["type"].text;
  worker.Set("producer.security.protocol", tls, "SSL");
  std::string authorities;
  for (const config::Node& certificate : tls["trustedCertificates"].children) {
    authorities += (authorities.empty() ? "" : "\n") + SecretValue(certificate, "certificate");
  }
  worker.Set("producer.ssl.truststore.certificates", tls["trustedCertificates"], authorities);
  if (type == "tls") {
    const config::Node& pair = login["certificateAndKey"];
    worker.Set("producer.ssl.keystore.certificate.chain", pair, SecretValue(pair, "certificate"));
    worker.Set("producer.ssl.keystore.key", pair, SecretValue(pair, "key"));
    return;
  }
  if (type != "custom" || login["sasl"].text == "true") {
    worker.Set("producer.security.protocol", login,
               tls.kind == config::Node::kNull ? "SASL_PLAINTEXT" : "SASL_SSL");
  }
  if (type == "custom") {
    for (const config::Node& option : login["config"].children)
      worker.Copy("producer." + option.name, option);
    return;
  }
  worker.Set("producer.sasl.mechanism", login,
             type == "oauth" ? "OAUTHBEARER" : absl::AsciiStrToUpper(type));
  worker.Set(
      "producer.sasl.jaas.config", login["passwordSecret"],
      absl::StrFormat(R"(LoginModule required username="%s" password="%s";)",
                      login["username"].text, SecretValue(login["passwordSecret"], "password")));
  worker.Copy("producer.sasl.oauthbearer.token.endpoint.url", login["tokenEndpointUri"]);
  worker.Copy("producer.sasl.oauthbearer.client.credentials.client.id", login["clientId"]);
  worker.Copy("producer.sasl.oauthbearer.scope", login["scope"]);
  worker.Set("producer.sasl.oauthbearer.client.credentials.client.secret", login["clientSecret"],
             SecretValue(login["clientSecret"], "key"));
}

}  // namespace

Options ReadKafkaConnector(const config::Node& resource, const std::string& path) {
  Options options;
  AddOptions(resource["spec"]["config"], path, "", options);
  Writer connector(options, path);
  connector.Copy("name", resource["metadata"]["name"]);
  connector.Copy("connector.class", resource["spec"]["class"]);
  return options;
}

Options ReadKafkaConnect(const config::Node& resource, const std::string& path) {
  const config::Node& spec = resource["spec"];
  Options options;
  Writer worker(options, path);
  // The operator's defaults.
  worker.Set("key.converter", spec, kJsonConverter);
  worker.Set("value.converter", spec, kJsonConverter);
  worker.Set("offset.storage.topic", spec, "connect-cluster-offsets");
  AddOptions(spec["config"], path, "", options);
  worker.Copy("bootstrap.servers", spec["bootstrapServers"]);
  worker.Copy("offset.storage.topic", spec["offsetStorageTopic"]);
  ReadSecurity(spec, worker);
  return options;
}

}  // namespace walpost::debezium
