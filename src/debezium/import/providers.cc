#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "debezium/import/shapes.h"

namespace walpost::debezium {
namespace {

constexpr size_t kNone = std::string::npos;
constexpr size_t kLongestNote = 300;

enum class Provider : uint8_t { kNoProvider, kEnv, kFile, kDirectory, kForeign };

// An alias that the worker does not declare is judged by its name: the worker's file may be
// missing, or its container may declare providers in variables.
Provider Identify(const std::string& alias, const Options& worker) {
  const auto declared = worker.find("config.providers." + alias + ".class");
  if (declared != worker.end()) {
    const std::string& type = declared->second.value;
    if (type.ends_with(".EnvVarConfigProvider")) return Provider::kEnv;
    if (type.ends_with(".FileConfigProvider")) return Provider::kFile;
    return type.ends_with(".DirectoryConfigProvider") ? Provider::kDirectory : Provider::kForeign;
  }
  if (alias == "env") return Provider::kEnv;
  if (alias == "file") return Provider::kFile;
  if (alias == "directory" || alias == "dir") return Provider::kDirectory;
  const bool all_declared = worker.contains("config.providers");
  return all_declared && alias != "secrets" ? Provider::kNoProvider : Provider::kForeign;
}

// `inside` is what stands between ${ and }. Empty if it is plain text.
std::string Rewrite(const std::string& inside, const Options& worker, Option& option) {
  const size_t first = inside.find(':');
  if (first == kNone) return "";
  const size_t second = inside.find(':', first + 1);
  const std::string alias = inside.substr(0, first);
  const std::string path = second == kNone ? "" : inside.substr(first + 1, second - first - 1);
  const std::string key = inside.substr((second == kNone ? first : second) + 1);
  switch (Identify(alias, worker)) {
    case Provider::kNoProvider:
      return "";
    case Provider::kEnv:
      return "${env:" + key + "}";
    case Provider::kFile:
      return path.empty() ? "${file:" + key + "}" : "${properties:" + path + ":" + key + "}";
    case Provider::kDirectory:
      return "${file:" + path + "/" + key + "}";
    case Provider::kForeign:
      break;
  }
  const std::string variable =
      VariableName(path.empty() ? key : path.substr(path.rfind('/') + 1) + "_" + key);
  if (std::string& note = option.provider_note; note.size() < kLongestNote) {
    absl::StrAppendFormat(
        &note, "%swalpost cannot call config provider %s, and reads variable %s instead",
        note.empty() ? "" : "; ", Quoted(alias), variable.substr(0, kLongestNote));
  }
  return "${env:" + variable + "}";
}

void Rewrite(Option& option, const Options& worker) {
  const std::string text = std::move(option.value);
  option.value.clear();
  size_t copied = 0;
  for (size_t at = text.find("${"); at != kNone; at = text.find("${", at)) {
    const size_t end = text.find('}', at);
    if (end == kNone) break;
    const std::string reference = Rewrite(text.substr(at + 2, end - at - 2), worker, option);
    if (!reference.empty()) {
      option.value += config::EscapeReferences(text.substr(copied, at - copied)) + reference;
      copied = end + 1;
    }
    at = end;
  }
  option.value += config::EscapeReferences(text.substr(copied));
}

}  // namespace

std::string VariableName(const std::string& name) {
  std::string variable = absl::AsciiStrToUpper(name);
  std::ranges::replace_if(variable, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return variable;
}

void RewriteProviders(Deployment& deployment) {
  const Options declarations = deployment.worker;
  for (auto& [name, option] : deployment.connector) Rewrite(option, declarations);
  for (auto& [name, option] : deployment.worker) Rewrite(option, declarations);
}

}  // namespace walpost::debezium
