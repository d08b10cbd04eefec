#include "coverage/audit.h"
#include "postgres/wal/wal_source.h"
#include "quarantine/worker.h"
#include "service/feed.h"
#include "service/server_watch.h"
#include "service/wiring.h"

namespace walpost::service {
namespace {

class WalFeed final : public Feed {
 public:
  explicit WalFeed(const Parts& parts) : parts_(parts) {}

  relay::Source& source() override { return source_; }
  relay::ControlLink& store() override { return parts_.store; }
  relay::QuarantineStore& quarantine() override { return quarantine_; }

  void Step(relay::Relay& relay) override {
    if (const std::optional<ServerWatch::Look> look = watch_.Take()) {
      if (look->target) relay.StopAt(*look->target);
      relay.Observe(look->server);
      parts_.monitor.Observe(look->server);
      if (audit_ && look->server.ok()) audit_->Observe(*look->server);
    }
    relay.Step();
    relay.start() == nullptr ? audit_.reset() : Audit(relay);
    parts_.monitor.Publish(relay.progress());
  }
  void Wait(const relay::Relay& relay, std::span<const int, 2> other) override {
    source_.Wait(relay.reading(), other, relay.deadline());
  }
  absl::Status shortfall() const override { return uncovered_; }

 private:
  void Audit(relay::Relay& relay) {
    if (!audit_) {
      audit_.emplace(parts_.provider, RealWiring(), *relay.start(), relay.progress().receipts.ok(),
                     parts_.wakeup);
    }
    if (source_.TakeAnnounced()) audit_->NoteAnnouncement();
    const coverage::Audit::Verdict verdict = audit_->verdict();
    if (verdict.problem != uncovered_) parts_.monitor.ObserveCoverage(uncovered_ = verdict.problem);
    // A step must follow any change to these, or the relay would sleep on its old deadline.
    if (relay.Restrain(audit_->Turn(relay.progress()), !verdict.settled)) parts_.wakeup.Notify();
  }

  const Parts parts_;
  postgres::WalSource source_{parts_.provider, parts_.mapper, parts_.stop};
  quarantine::QuarantineWorker quarantine_{parts_.provider, parts_.wakeup};
  ServerWatch watch_{parts_.provider, parts_.mapper, parts_.until_caught_up, parts_.wakeup};
  std::optional<coverage::Audit> audit_;
  absl::Status uncovered_;
};

}  // namespace

std::unique_ptr<Feed> MakeWalFeed(const Feed::Parts& parts) {
  return std::make_unique<WalFeed>(parts);
}

}  // namespace walpost::service
