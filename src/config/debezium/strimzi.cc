#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "config/debezium/shapes.h"

namespace walpost::config::debezium {
namespace {

constexpr const char* kJsonConverter = "org.apache.kafka.connect.json.JsonConverter";

// In the syntax of Strimzi's config provider, so that one rule covers every Kubernetes secret.
std::string SecretValue(const Node& source, const char* key_member) {
  const std::string& key = source[key_member].text;
  return absl::StrFormat("${secrets:%s:%s}", source["secretName"].text,
                         key.empty() ? key_member : key);
}

class Writer {
 public:
  Writer(Options& options, std::string path) : options_(&options), path_(std::move(path)) {}

  // Sets Connect's option `name`, if the resource has the member `from`.
  void Set(const std::string& name, const Node& from, const std::string& value) {
    if (from.kind != Node::kNull) (*options_)[name] = {from.name, Place(path_, from.line), value};
  }
  void Copy(const std::string& name, const Node& from) { Set(name, from, from.text); }

 private:
  Options* options_;
  std::string path_;
};

void ReadSecurity(const Node& spec, Writer& worker) {
  const Node& tls = spec["tls"];
  const Node& login = spec["authentication"];
  const std::string& type = login["type"].text;
  worker.Set("producer.security.protocol", tls, "SSL");
  std::string authorities;
  for (const Node& certificate : tls["trustedCertificates"].children) {
    authorities += (authorities.empty() ? "" : "\n") + SecretValue(certificate, "certificate");
  }
  worker.Set("producer.ssl.truststore.certificates", tls["trustedCertificates"], authorities);
  if (type == "tls") {
    const Node& pair = login["certificateAndKey"];
    worker.Set("producer.ssl.keystore.certificate.chain", pair, SecretValue(pair, "certificate"));
    worker.Set("producer.ssl.keystore.key", pair, SecretValue(pair, "key"));
    return;
  }
  if (type != "custom" || login["sasl"].text == "true") {
    worker.Set("producer.security.protocol", login,
               tls.kind == Node::kNull ? "SASL_PLAINTEXT" : "SASL_SSL");
  }
  if (type == "custom") {
    for (const Node& option : login["config"].children)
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

Options ReadKafkaConnector(const Node& resource, const std::string& path) {
  Options options;
  AddOptions(resource["spec"]["config"], path, "", options);
  Writer connector(options, path);
  connector.Copy("name", resource["metadata"]["name"]);
  connector.Copy("connector.class", resource["spec"]["class"]);
  return options;
}

Options ReadKafkaConnect(const Node& resource, const std::string& path) {
  const Node& spec = resource["spec"];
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

}  // namespace walpost::config::debezium
