#include "config/loader.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "config/binder.h"
#include "config/checks.h"
#include "config/document.h"
#include "config/extensions.h"

namespace walpost::config {
namespace {

void Flatten(const Node& node, const std::string& key, const std::string& path,
             std::vector<Setting>& settings) {
  Setting setting{.key = key, .origin = Place(path, node.line), .text = node.text};
  const auto is_text = [](const Node& child) { return child.kind == Node::kText; };
  if (node.kind == Node::kList && !std::ranges::all_of(node.children, is_text)) {
    for (size_t i = 0; i < node.children.size(); ++i) {
      Flatten(node.children[i], absl::StrFormat("%s.%d", key, i), path, settings);
    }
    return;
  }
  if (node.kind == Node::kNull) setting.shape = Setting::kBlank;
  if (node.kind == Node::kMap) setting.shape = Setting::kSection;
  if (node.kind == Node::kList) {
    setting.shape = Setting::kList;
    for (const Node& item : node.children) setting.items.push_back(item.text);
  }
  settings.push_back(std::move(setting));
  // Below an unknown key, more would only repeat its error.
  if (node.kind != Node::kMap || !FindKey(key).ok()) return;
  for (const Node& member : node.children) Flatten(member, key + "." + member.name, path, settings);
}

absl::StatusOr<std::vector<Setting>> FromYaml(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  ASSIGN_OR_RETURN(const std::vector<Node> documents, ParseYaml(text, path));
  std::vector<Setting> settings;
  for (const Node& document : documents) {
    if (document.kind != Node::kMap || !document["apiVersion"].text.empty() ||
        !document["connector.class"].text.empty() || document["config"].kind == Node::kMap) {
      return ConfigError("%s: not a walpost configuration", Place(path, document.line))
          .Hint(
              "Write YAML with keys such as postgres: and kafka:. Debezium's files are passed "
              "with --debezium.");
    }
    for (const Node& member : document.children) Flatten(member, member.name, path, settings);
  }
  return settings;
}

std::pair<std::string, std::string> SplitAssignment(const std::string& text) {
  return absl::StrSplit(text, absl::MaxSplits('=', 1));
}

class SourceLoader : public Loader {
 public:
  explicit SourceLoader(const Extensions& extensions) : extensions_(extensions) {}

  absl::Status Read(const Sources& sources) {
    lenient_ = sources.tolerate_unreadable_references;
    for (const std::string& variable : sources.environment) {
      environment_.insert(SplitAssignment(variable));
    }
    RETURN_IF_ERROR(ReadFiles(sources));
    ReadVariables();
    for (const std::string& assignment : sources.overrides) {
      if (assignment.find('=') == std::string::npos) {
        return ConfigError("--set %s lacks a value", QuotedKey(assignment))
            .Hint("Write --set key=value.");
      }
      auto [key, text] = SplitAssignment(assignment);
      overrides_.push_back({.key = key, .origin = "command line", .text = text});
    }
    return Resolve(warnings_).status();
  }

  absl::StatusOr<Config> Resolve() const override {
    std::vector<std::string> already_reported;
    return Resolve(already_reported);
  }

  const std::vector<std::string>& warnings() const override { return warnings_; }

 private:
  absl::StatusOr<Config> Resolve(std::vector<std::string>& warnings) const {
    Problems problems;
    Binder binder(problems);
    binder.AddFile(file_);
    // Translated anew each time, since it reads secrets such as a whole sasl.jaas.config.
    if (translator_) {
      TranslationContext context{.environment = &environment_, .lenient = lenient_};
      for (const Setting& setting : overrides_) {
        if (const auto path = FindKey(setting.key); path.ok()) context.overridden.insert(path->key);
      }
      const Translated translated = translator_(context, problems);
      binder.AddLayer(translated.settings);
      warnings.insert(warnings.end(), translated.warnings.begin(), translated.warnings.end());
    }
    binder.AddLayer(overrides_);
    Config config = binder.Bind(environment_, lenient_);
    const ReportProblem report = [&](const std::string& key, const absl::Status& status) {
      problems.Add(binder.OriginOf(key), status);
    };
    CheckValues(config, report);
    extensions_.check(config, report);
    RETURN_IF_ERROR(problems.ToStatus());
    return config;
  }

  absl::Status ReadFiles(const Sources& sources) {
    if (!sources.file.empty() && !sources.debezium_files.empty()) {
      return ConfigError("--config and --debezium cannot be used together")
          .Hint(
              "Add to Debezium's files with --set, or convert them with walpost debezium import.");
    }
    if (!sources.file.empty()) {
      ASSIGN_OR_RETURN(file_, FromYaml(sources.file));
    }
    if (!sources.debezium_files.empty()) {
      ASSIGN_OR_RETURN(translator_,
                       extensions_.read_debezium(sources.debezium_files, environment_));
    }
    return absl::OkStatus();
  }

  void ReadVariables() {
    for (const auto& [name, value] : environment_) {
      // Compose files and charts often pass an empty variable for one that is not set.
      if (!name.starts_with(kVariablePrefix) || value.empty()) continue;
      if (const std::optional<std::string> key = KeyOfVariable(name)) {
        overrides_.push_back({.key = *key, .origin = Printable(name), .text = value});
      } else if (!IsReferredTo(name)) {
        WarnOfUnknown(name);
      }
    }
  }

  bool IsReferredTo(const std::string& variable) const {
    return std::ranges::any_of(file_, [&](const Setting& setting) {
      return setting.text.find("${env:" + variable + "}") != std::string::npos;
    });
  }

  void WarnOfUnknown(const std::string& variable) {
    std::vector<std::string> known;
    for (const auto& [key, field] : AllKeys()) known.push_back(VariableOfKey(key));
    const std::string nearest = Nearest(variable, known);
    warnings_.push_back(absl::StrFormat("ignoring unknown environment variable %s%s",
                                        Printable(variable),
                                        nearest.empty() ? "" : "; did you mean " + nearest + "?"));
  }

  const Extensions extensions_;
  std::vector<Setting> file_;
  Translator translator_;
  std::vector<Setting> overrides_;  // Variables, then flags.
  Environment environment_;
  bool lenient_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Loader>> Loader::Read(const Sources& sources,
                                                     const Extensions& extensions) {
  auto loader = std::make_unique<SourceLoader>(extensions);
  RETURN_IF_ERROR(loader->Read(sources));
  return loader;
}

}  // namespace walpost::config
