#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/config.pb.h"

// What the Config message says about its keys.
namespace walpost::config {

using Field = google::protobuf::FieldDescriptor;
using Message = google::protobuf::Message;

const Key& OptionsOf(const Field& field);

// The fields that users see, in the order of their declaration.
std::vector<const Field*> FieldsOf(const google::protobuf::Descriptor& section);

// Whether the field holds further keys (once, or as a list), and not values.
bool IsSection(const Field& field);

// Where a dotted key leads.
struct Path {
  struct Step {
    const Field* field = nullptr;
    int index = -1;  // In a list of sections.
  };

  std::vector<Step> steps;
  std::string entry;  // The name in a map, which may hold dots.
  std::string key;    // As the documentation spells it.
};

// Takes field names in any letter case, and with - for _. Suggests the nearest to an unknown key.
absl::StatusOr<Path> FindKey(const std::string& key);

// The error for a section or list where `key` wants one value.
absl::Status NotOneValue(const std::string& key);

inline constexpr std::string_view kVariablePrefix = "WALPOST_";

// WALPOST_KAFKA_PROPERTIES_SASL_USERNAME to kafka.properties.sasl.username, and back. In the name
// of a map's entry, __ stands for an underscore.
std::optional<std::string> KeyOfVariable(const std::string& variable);
std::string VariableOfKey(const std::string& key);

// The dotted name of every field that takes values, with 0 for the number in a list of sections.
std::vector<std::pair<std::string, const Field*>> AllKeys();

}  // namespace walpost::config
