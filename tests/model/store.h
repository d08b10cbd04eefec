#pragma once

#include <memory>

#include "model/database.h"
#include "relay/control_link.h"

namespace walpost::model {

// The control store in the outbox's own database. Each write adds to the WAL, and a failover or a
// restore takes it back with all else. Orders come through `orders`.
class Database::ControlLink final : public relay::ControlLink {
 public:
  ControlLink(Database& database, Host& host, relay::ControlLink& orders)
      : database_(database), host_(host), orders_(orders) {}

  void Open(Role role) override;
  absl::StatusOr<std::optional<relay::Opened>> PollOpen() override;
  void Store(const Checkpoint& checkpoint, std::vector<ReceiptBatch> receipts) override;
  void Poll(relay::ControlNews& news) override;
  void Close() override;

 private:
  struct Link {
    int boot = 0;
    std::optional<relay::Opened> opened;
    relay::ControlNews news;
  };

  // `query` may run after its sender has gone, or without its sender hearing.
  void Ask(Action query, std::function<void(Link&)> heard);

  Database& database_;
  Host& host_;
  relay::ControlLink& orders_;
  std::shared_ptr<Link> link_;
};

}  // namespace walpost::model
