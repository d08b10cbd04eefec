#pragma once

#include <cstdint>
#include <optional>
#include <string>

// Which outbox, if any, a change belongs to. The WAL is older than the catalog, so this weighs what
// the stream says, what was recorded, and what the catalog still shows. Pure.
namespace walpost::postgres {

struct OutboxName {
  std::string schema;
  std::string name;

  std::string Display() const { return schema + "." + name; }
  bool operator==(const OutboxName&) const = default;
};

// What is known of a relation when the stream announces it, before a change.
struct Lineage {
  // When its tie to a parent was last changed, as far as its catalog entries tell.
  enum class Tie : uint8_t { kNeverChanged, kChangedBefore, kChangedSince, kDropped };

  std::optional<OutboxName> named;     // It had an outbox's name at the time.
  std::optional<OutboxName> ancestor;  // The topmost outbox that it descends from today.
  // It was attached by a transaction that seems later than the change.
  bool may_have_joined_since = false;
  std::optional<OutboxName> itself;    // It is, or was, an outbox under another name.
  bool name_had_other_holder = false;  // Another table is on record under that name.
  std::optional<OutboxName> recorded;  // It is on record as a part of this outbox.
  Tie tie = Tie::kDropped;
  bool announced_before = false;  // In this stream.
  // An outbox may have had parts that are streamed under their own names, and the relation has the
  // columns that every part must have.
  bool may_be_part = false;
};

struct Ownership {
  std::optional<OutboxName> outbox;
  bool undecided = false;
};

Ownership JudgeOwnership(const Lineage& lineage);

}  // namespace walpost::postgres
