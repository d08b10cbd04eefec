#pragma once

#include <cstdint>
#include <string>

namespace walpost {
class Config;
}

namespace walpost::config {

struct RenderOptions {
  enum Secrets : uint8_t {
    kMasked,   // For people to read.
    kOmitted,  // For a file to load. A comment in YAML names the variable that supplies each.
  };

  bool defaults = true;  // Also show keys that have their default value.
  Secrets secrets = kMasked;
};

// Neither ever holds a secret. A value that came from a reference is shown as that reference.
std::string ToYaml(const Config& config, RenderOptions options = {});
std::string ToJson(const Config& config, RenderOptions options = {});

// The configuration of a user who has set nothing.
Config DefaultConfig();

}  // namespace walpost::config
