#pragma once

#include <string_view>

#include "format/buffer.h"
#include "format/json_document.h"

namespace walpost::format {

// A JSON text rewritten as Debezium's payload expansion does it, wherever that loses nothing:
// compact, in input order, with Java's spelling of strings and fractions.
class JsonExpansion {
 public:
  struct Options {
    bool keep_nulls = false;
    bool keep_empty_arrays = false;
    bool names_are_unique = false;  // As in jsonb; saves looking.
  };

  explicit JsonExpansion(Options options) : options_(options) {}

  // Views `text`. Only after kParsed may the rest be used.
  JsonDocument::Outcome Parse(std::string_view text);
  void AppendJson(Buffer& out) const;

  const JsonDocument& document() const { return document_; }
  // Whether a member with this value is written.
  bool Keeps(JsonDocument::Index value) const {
    const JsonDocument::Kind kind = document_.kind(value);
    if (kind == JsonDocument::Kind::kNull) return options_.keep_nulls;
    return kind != JsonDocument::Kind::kArray || options_.keep_empty_arrays ||
           !document_.is_empty(value);
  }

 private:
  void AppendValue(JsonDocument::Index value, Buffer& out) const;
  void AppendContainer(JsonDocument::Index container, Buffer& out) const;

  Options options_;
  JsonDocument document_;
  const char* end_ = nullptr;
};

}  // namespace walpost::format
