#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/worker.h"
#include "config/provider.h"
#include "format/column.h"
#include "postgres/connection.h"
#include "postgres/wal/lineage.h"

namespace walpost::postgres {

// Asks the catalog about relations that the stream announces, on a thread of its own. One question
// at a time.
class RelationLookup {
 public:
  struct Question {
    uint32_t oid = 0;
    uint32_t xid = 0;                     // Of the transaction that changes it.
    std::vector<format::Column> columns;  // Their names and types.
    std::vector<uint32_t> outboxes;
    std::string former_name;  // As SQL, if it was an outbox.
  };
  struct Ancestor {
    uint32_t oid = 0;
    OutboxName name;
  };
  struct Answer {
    std::vector<Ancestor> ancestors;  // Topmost first.
    Lineage::Tie tie = Lineage::Tie::kDropped;
    bool outbox_may_have_had_parts = false;
    bool former_name_is_taken = false;
    bool may_have_joined_since = false;
    std::vector<format::Column> columns;
  };

  explicit RelationLookup(ConfigProvider provider)
      : provider_(std::move(provider)), questions_(asked_), answers_(answered_) {}

  void Ask(Question question);
  std::optional<absl::StatusOr<Answer>> Take();
  // Readable when Take may have something.
  int fd() const { return answered_.fd(); }

 private:
  void Serve(const StopFlag& stop);

  const ConfigProvider provider_;
  Wakeup asked_;
  Wakeup answered_;
  Mailbox<Question> questions_;
  Mailbox<absl::StatusOr<Answer>> answers_;
  std::optional<Worker> worker_;
};

}  // namespace walpost::postgres
