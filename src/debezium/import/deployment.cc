#include "debezium/import/deployment.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "base/text.h"
#include "config/problems.h"
#include "debezium/import/shapes.h"

namespace walpost::debezium {
namespace {

// A connector's or a worker's options.
struct Part {
  Options options;
  std::string place;
  std::string cluster;  // The KafkaConnect resource that it is, or belongs to.
};

struct Parts {
  std::vector<Part> connectors;
  std::vector<Part> workers;
  std::vector<Part> servers;
};

absl::StatusOr<std::vector<config::Node>> Parse(const File& file) {
  const std::string path = absl::AsciiStrToLower(file.path);
  const bool is_json = absl::StartsWith(absl::StripLeadingAsciiWhitespace(file.text), "{");
  if (!is_json && (path.ends_with(".yaml") || path.ends_with(".yml") ||
                   absl::StrContains("\n" + file.text, "\napiVersion:"))) {
    return config::ParseYaml(file.text, file.path);
  }
  ASSIGN_OR_RETURN(config::Node root, is_json || (path.ends_with(".json") && !file.text.empty())
                                          ? config::ParseJson(file.text, file.path)
                                          : config::ParseProperties(file.text, file.path));
  return std::vector<config::Node>{std::move(root)};
}

bool HasAny(const Options& options, std::initializer_list<const char*> prefixes) {
  return std::ranges::any_of(prefixes, [&](const char* prefix) {
    const auto next = options.lower_bound(prefix);
    return next != options.end() && next->first.starts_with(prefix);
  });
}

// False if the document is none of Debezium's.
bool Sort(const config::Node& document, const std::string& path, Parts& parts) {
  const std::string& kind = document["kind"].text;
  const config::Node& metadata = document["metadata"];
  Part part{.place = config::Place(path, document.line)};
  if (kind == "KafkaConnector") {
    parts.connectors.push_back({ReadKafkaConnector(document, path), part.place,
                                metadata["labels"]["strimzi.io/cluster"].text});
    return true;
  }
  if (kind == "KafkaConnect") {
    parts.workers.push_back({ReadKafkaConnect(document, path), part.place, metadata["name"].text});
    return true;
  }
  if (!kind.empty() || document.kind == config::Node::kList) {
    bool found = false;
    for (const config::Node& item : (kind.empty() ? document : document["items"]).children) {
      found = Sort(item, path, parts) || found;
    }
    return found;
  }
  const bool wrapped = document["config"].kind == config::Node::kMap;
  AddOptions(wrapped ? document["config"] : document, path, "", part.options);
  if (const config::Node& name = document["name"]; wrapped && name.kind == config::Node::kText) {
    part.options["name"] = {"name", config::Place(path, name.line), name.text};
  }
  if (HasAny(part.options, {"debezium.source.", "debezium.sink."})) {
    parts.servers.push_back(std::move(part));
  } else if (HasAny(part.options, {"connector.class", "database.", "transforms"})) {
    parts.connectors.push_back(std::move(part));
  } else if (HasAny(part.options, {"bootstrap.servers", "group.id", "key.converter", "producer.",
                                   "value.converter", "config.providers"})) {
    parts.workers.push_back(std::move(part));
  } else {
    return false;
  }
  return true;
}

// Leaves only the parts that are wanted, unless none is.
template <typename Wanted>
void Prefer(std::vector<Part>& parts, Wanted wanted) {
  if (std::ranges::any_of(parts, wanted)) std::erase_if(parts, std::not_fn(wanted));
}

absl::Status AtMostOne(const std::vector<Part>& parts, const char* what) {
  if (parts.size() <= 1) return absl::OkStatus();
  return ConfigError("found more than one %s", what)
      .Detail("One is at %s, another at %s.", parts[0].place, parts[1].place)
      .Hint("One relay replaces one connector: pass only that connector and its worker.");
}

absl::StatusOr<Deployment> Assemble(Parts parts, const config::Environment& environment) {
  if (!parts.servers.empty()) {
    std::ranges::move(parts.connectors, std::back_inserter(parts.servers));
    std::ranges::move(parts.workers, std::back_inserter(parts.servers));
    RETURN_IF_ERROR(AtMostOne(parts.servers, "deployment"));
    return ReadServer(std::move(parts.servers.front().options), environment);
  }
  if (parts.connectors.empty()) {
    return ConfigError("none of the files holds a connector's configuration")
        .Hint("Pass the connector's file and the worker's, each with its own --debezium.");
  }
  Prefer(parts.connectors, [](const Part& part) {
    const auto type = part.options.find("connector.class");
    return type != part.options.end() && absl::StrContains(type->second.value, "Postgres");
  });
  RETURN_IF_ERROR(AtMostOne(parts.connectors, "connector"));
  Part& connector = parts.connectors.front();
  Prefer(parts.workers, [&](const Part& part) { return part.cluster == connector.cluster; });
  RETURN_IF_ERROR(AtMostOne(parts.workers, "worker"));
  Deployment deployment{.connector = std::move(connector.options)};
  if (!parts.workers.empty()) deployment.worker = std::move(parts.workers.front().options);
  RewriteProviders(deployment);
  return deployment;
}

}  // namespace

void AddOptions(const config::Node& map, const std::string& path, const std::string& prefix,
                Options& options) {
  for (const config::Node& member : map.children) {
    const std::string name = prefix + std::string(absl::StripAsciiWhitespace(member.name));
    if (member.kind == config::Node::kMap) AddOptions(member, path, name + ".", options);
    if (member.kind == config::Node::kMap || member.kind == config::Node::kNull) continue;
    std::string value = member.text;
    for (const config::Node& item : member.children)
      value += (value.empty() ? "" : ",") + item.text;
    if (!name.ends_with("password")) absl::StripAsciiWhitespace(&value);
    // As in Java, the last of a repeated name counts.
    options[name] = {name, config::Place(path, member.line), value};
  }
}

absl::StatusOr<Deployment> ParseDeployment(const std::vector<File>& files,
                                           const config::Environment& environment) {
  config::Problems problems;
  Parts parts;
  for (const File& file : files) {
    const absl::StatusOr<std::vector<config::Node>> documents = Parse(file);
    problems.Add("", documents.status());
    if (!documents.ok()) continue;
    bool found = false;
    for (const config::Node& document : *documents)
      found = Sort(document, file.path, parts) || found;
    if (found) continue;
    problems.Add(
        "", ConfigError("file %s configures neither a connector nor a worker", Quoted(file.path))
                .Hint("A connector's file has connector.class, and a worker's has "
                      "bootstrap.servers. walpost's own YAML is passed with --config."));
  }
  RETURN_IF_ERROR(problems.ToStatus());
  return Assemble(std::move(parts), environment);
}

}  // namespace walpost::debezium
