#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "config/document.h"
#include "support/scratch.h"

// The set-ups in tests/e2e/debezium_cases, whose README describes them.
namespace walpost::test {

inline std::set<std::string> DebeziumCaseNames() {
  std::set<std::string> names;
  for (const auto& file :
       std::filesystem::directory_iterator(SourcePath("tests/e2e/debezium_cases"))) {
    if (file.path().extension() == ".json") names.insert(file.path().stem());
  }
  return names;
}

inline config::Node ReadDebeziumCase(const std::string& name) {
  const std::string path = SourcePath("tests/e2e/debezium_cases/" + name + ".json");
  return config::ParseJson(ReadFile(path), path).value();
}

// The case's worker, as a properties file.
inline std::string WorkerOf(const config::Node& recorded) {
  std::string text =
      "key.converter=org.apache.kafka.connect.json.JsonConverter\n"
      "value.converter=org.apache.kafka.connect.json.JsonConverter\n";
  for (const config::Node& option : recorded["worker"].children) {
    text += option.name + "=" + option.text + "\n";
  }
  return text;
}

}  // namespace walpost::test
