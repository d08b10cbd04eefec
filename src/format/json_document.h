#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/buffer.h"

namespace walpost::format {

// A parsed JSON text that still knows each value's own bytes. General parsers forget them, and
// refuse what PostgreSQL accepts: numbers of any size, and unpaired surrogates.
// It views the text, keeps its memory between texts, and does not check UTF-8.
class JsonDocument {
 public:
  using Index = uint32_t;  // A value, or a member's name.
  static constexpr Index kRoot = 0;
  static constexpr int kMaxDepth = 1000;

  enum class Kind : uint8_t { kNull, kBoolean, kInteger, kFraction, kString, kArray, kObject };
  enum class Outcome : uint8_t { kParsed, kMalformed, kTooDeep };

  // Only after kParsed may the rest be used.
  Outcome Parse(std::string_view text);
  // Finishes a sentence such as "the payload ...".
  static std::string Explain(Outcome outcome);

  // Of members that share a name, leaves the last value in the first one's place.
  void MergeDuplicateMembers();

  Kind kind(Index index) const { return nodes_[index].kind; }
  bool is_empty(Index container) const { return nodes_[container].next == container + 1; }
  // Whether a string holds no escape, and nothing that AppendJsonString would escape.
  bool is_plain(Index string) const { return nodes_[string].plain; }
  std::string_view source(Index index) const { return {nodes_[index].begin, nodes_[index].size}; }

  // A string's characters, or any other value's source. May replace and view `scratch`.
  std::string_view Text(Index index, Buffer& scratch) const;
  // The last member of that name, if `object` is an object and has one.
  std::optional<Index> Find(Index object, std::string_view name) const;
  // That member's Text, or nothing.
  std::string TextOf(Index object, std::string_view name) const;

  template <typename Visit>
  void ForEachElement(Index array, const Visit& visit) const {
    for (Index i = array + 1; i != nodes_[array].next; i = nodes_[i].next) visit(i);
  }
  template <typename Visit>
  void ForEachMember(Index object, const Visit& visit) const {
    for (Index name = object + 1; name != nodes_[object].next; name = nodes_[name + 1].next) {
      if (nodes_[name].next != kRoot) visit(name, nodes_[name].next);
    }
  }

 private:
  // In document order. A name is followed by its value.
  struct Node {
    const char* begin;
    uint32_t size;
    Index next;  // The node after a value's contents. For a name: its value, or kRoot if merged.
    Kind kind;
    bool plain;
  };

  // Each returns the place after what it read, or null.
  const char* ParseValue(const char* at, int depth);
  const char* ParseContainer(const char* at, int depth);
  const char* ParseString(const char* at);
  const char* ParseNumber(const char* at);
  const char* ParseWord(const char* at, std::string_view word, Kind kind);
  const char* AddLeaf(const char* begin, const char* end, Kind kind, bool plain);
  const char* SkipBlanks(const char* at) const;
  bool IsAt(const char* at, char c) const { return at != end_ && *at == c; }
  bool MayRepeatNames(Index object) const;

  std::vector<Node> nodes_;
  const char* end_ = nullptr;
  bool too_deep_ = false;
};

}  // namespace walpost::format
