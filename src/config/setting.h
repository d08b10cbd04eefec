#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace walpost::config {

// One dotted key and what the user wrote for it. Every front end yields these.
struct Setting {
  enum Shape : uint8_t {
    kBlank,    // Named, but left at its default.
    kScalar,   // `text`; for a list, its items separated by commas.
    kList,     // `items`.
    kSection,  // Only says that the section is there.
  };

  std::string key;     // An item of a list of sections is numbered: kafka.topic_groups.0.include.
  std::string origin;  // A file and line, a variable or a flag.
  Shape shape = kScalar;
  std::string text;  // Like the items, it may hold references.
  std::vector<std::string> items;
};

}  // namespace walpost::config
