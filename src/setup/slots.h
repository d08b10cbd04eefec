#pragma once

#include <functional>
#include <optional>
#include <string>

#include "command/connections.h"
#include "walpost/report/setup.pb.h"

namespace walpost::setup {

// Every slot of the server, physical ones too: any of them can fill the disk.
absl::StatusOr<report::SlotList> ListSlots(postgres::Connection& connection);
absl::StatusOr<report::Slot> SlotStatus(Connections& connections);

struct SlotChangeOptions {
  bool force = false;
  // Is told what would be lost, and may call the change off.
  std::function<bool(const std::string& consequence)> confirm;
};

// These two refuse to lose events unless forced, and tell the checkpoint that they were meant.
absl::StatusOr<report::SlotChange> DropSlot(Connections& connections,
                                            const SlotChangeOptions& options);
// Without `to`, up to the end of the WAL.
absl::StatusOr<report::SlotChange> AdvanceSlot(Connections& connections, std::optional<Lsn> to,
                                               const SlotChangeOptions& options);

}  // namespace walpost::setup
