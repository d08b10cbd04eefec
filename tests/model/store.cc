#include "model/store.h"

#include "base/status.h"

namespace walpost::model {

void Database::ControlLink::Ask(Action query, std::function<void(Link&)> heard) {
  Scheduler& scheduler = database_.scheduler_;
  scheduler.After(scheduler.Latency(), [this, link = link_, query = std::move(query),
                                        heard = std::move(heard)] {
    absl::Status status =
        link->boot == database_.boots_ ? database_.Reach() : Outage("lost the connection");
    if (status.ok()) query();
    status.Update(database_.Reach());
    database_.scheduler_.After(database_.scheduler_.Latency(), [this, link, status, heard] {
      link->news.failure.Update(status);
      if (status.ok()) heard(*link);
      host_.wake();
    });
  });
}

void Database::ControlLink::Open(Role role) {
  orders_.Open(role);
  link_ = std::make_shared<Link>(Link{database_.boots_});
  const auto opened = std::make_shared<relay::Opened>();
  const auto claim = [&database = database_, role, opened] {
    if (role == Role::kTakeOver) {
      opened->generation = ++database.disk.claims;
      database.Commit({});
    }
    opened->control.checkpoint = database.disk.checkpoint;
  };
  Ask(claim, [opened](Link& link) { link.opened = *opened; });
}

absl::StatusOr<std::optional<relay::Opened>> Database::ControlLink::PollOpen() {
  RETURN_IF_ERROR(link_->news.failure);
  ASSIGN_OR_RETURN(const std::optional<relay::Opened> with_orders, orders_.PollOpen());
  if (!with_orders || !link_->opened) return std::optional<relay::Opened>();
  link_->opened->control.orders = with_orders->control.orders;
  return link_->opened;
}

void Database::ControlLink::Store(const Checkpoint& checkpoint,
                                  std::vector<ReceiptBatch> receipts) {
  const auto write = [&database = database_, checkpoint, receipts = std::move(receipts)] {
    database.audit_.Receipts(receipts);
    std::optional<Checkpoint>& stored = database.disk.checkpoint;
    if (!stored || checkpoint.generation() >= stored->generation()) stored = checkpoint;
    database.Commit({});
  };
  Ask(write, [](Link& link) { link.news.checkpoint_stored = true; });
}

void Database::ControlLink::Poll(relay::ControlNews& news) {
  orders_.Poll(news);
  news.checkpoint_stored = std::exchange(link_->news.checkpoint_stored, false);
  news.failure.Update(link_->news.failure);
}

void Database::ControlLink::Close() {
  orders_.Close();
  link_.reset();
}

}  // namespace walpost::model
