#pragma once

#include <cstdint>
#include <utility>

#include "model/world.h"

namespace walpost::model {

enum class Bug : uint8_t {
  kAcksOnSend,
  kSwapsRecords,
  kClaimsCheckpointStored,
  kForgetsLastDelivered,
  kConfirmsWhatItReceived,
  kNeverConfirms,
  kHidesMembership,
  kHidesTimeline,
  kParksNothing,
  kForgetsBlockedKeys,
  kHidesLostParking,
  kLosesReceipts,
  kMarksParkedRows,
};

// Stands in every seam, and passes everything through but for one bug.
class BuggySeams {
 public:
  static Tampering Plant(Bug bug) {
    return [bug](Seams& seams) {
      const auto buggy = std::make_shared<BuggySeams>(bug, seams);
      seams = {&buggy->source_, &buggy->publisher_, &buggy->store_, &buggy->quarantine_, buggy};
    };
  }

  BuggySeams(Bug bug, const Seams& real)
      : source_(bug, *real.source),
        publisher_(bug, *real.publisher),
        store_(bug, *real.store),
        quarantine_(bug, *real.quarantine) {}

 private:
  class Source final : public relay::Source {
   public:
    Source(Bug bug, relay::Source& real) : bug_(bug), real_(real) {}

    absl::StatusOr<relay::ServerFacts> Inspect() override {
      absl::StatusOr<relay::ServerFacts> facts = real_.Inspect();
      if (facts.ok() && bug_ == Bug::kHidesMembership) facts->origin.clear_tables();
      if (facts.ok() && bug_ == Bug::kHidesTimeline) facts->origin.set_timeline(1);
      return facts;
    }
    absl::Status Report(Lsn received, Lsn confirmed, bool request_reply) override {
      if (bug_ == Bug::kConfirmsWhatItReceived) confirmed = received;
      return real_.Report(received, bug_ == Bug::kNeverConfirms ? Lsn{} : confirmed, request_reply);
    }

    std::string HandOver() override {
      return bug_ == Bug::kMarksParkedRows ? "0" : real_.HandOver();
    }

    bool polls() const override { return real_.polls(); }
    void Skip() override { real_.Skip(); }
    void Rewind() override { real_.Rewind(); }
    absl::StatusOr<bool> Open() override { return real_.Open(); }
    void Recall(const relay::ControlState& control) override { real_.Recall(control); }
    absl::Status Next(relay::Item& item) override { return real_.Next(item); }
    absl::Status Map(relay::Position position, outbox::Record& record) override {
      return real_.Map(position, record);
    }
    bool streams_messages() const override { return real_.streams_messages(); }
    absl::Duration report_timeout() const override { return real_.report_timeout(); }
    void Close(bool gracefully) override { real_.Close(gracefully); }

   private:
    const Bug bug_;
    relay::Source& real_;
  };

  class Publisher final : public relay::Publisher {
   public:
    Publisher(Bug bug, relay::Publisher& real) : bug_(bug), real_(real) {}

    absl::StatusOr<bool> Send(const outbox::Record& record, relay::Ticket ticket) override {
      if (bug_ == Bug::kSwapsRecords && !held_) {
        held_.emplace(record.id, ticket);
        return true;
      }
      absl::StatusOr<bool> taken = real_.Send(record, ticket);
      if (taken.value_or(false)) sent_.push_back(ticket);
      return taken;
    }
    void Poll(relay::Deliveries& deliveries) override {
      if (held_ && real_.Send({.id = held_->first}, held_->second).value_or(false)) held_.reset();
      real_.Poll(deliveries);
      if (bug_ == Bug::kAcksOnSend)
        deliveries = {.acked = std::exchange(sent_, {}), .failure = deliveries.failure};
    }
    void Close() override {
      real_.Close();
      held_.reset();
      sent_.clear();
    }

    void Open() override { real_.Open(); }
    absl::StatusOr<bool> PollOpen() override { return real_.PollOpen(); }

   private:
    const Bug bug_;
    relay::Publisher& real_;
    std::optional<std::pair<std::string, relay::Ticket>> held_;
    std::vector<relay::Ticket> sent_;
  };

  class ControlLink final : public relay::ControlLink {
   public:
    ControlLink(Bug bug, relay::ControlLink& real) : bug_(bug), real_(real) {}

    void Store(const Checkpoint& checkpoint, std::vector<ReceiptBatch> receipts) override {
      Checkpoint stored = checkpoint;
      if (bug_ == Bug::kForgetsLastDelivered) stored.clear_last_delivered();
      if (bug_ == Bug::kLosesReceipts) receipts.clear();
      claims_stored_ = bug_ == Bug::kClaimsCheckpointStored && ++stores_ > 1;
      if (!claims_stored_) real_.Store(stored, std::move(receipts));
    }
    void Poll(relay::ControlNews& news) override {
      real_.Poll(news);
      news.checkpoint_stored |= std::exchange(claims_stored_, false);
    }
    void Close() override {
      real_.Close();
      claims_stored_ = false;
    }

    void Open(Role role) override { real_.Open(role); }
    absl::StatusOr<std::optional<relay::Opened>> PollOpen() override { return real_.PollOpen(); }

   private:
    const Bug bug_;
    relay::ControlLink& real_;
    int stores_ = 0;
    bool claims_stored_ = false;
  };

  class Quarantine final : public relay::QuarantineStore {
   public:
    Quarantine(Bug bug, relay::QuarantineStore& real) : bug_(bug), real_(real) {}

    void Submit(relay::QuarantineRequest request) override {
      if (bug_ == Bug::kParksNothing) request.park.clear();
      real_.Submit(std::move(request));
    }
    absl::StatusOr<std::optional<relay::QuarantineReply>> Poll() override {
      absl::StatusOr<std::optional<relay::QuarantineReply>> polled = real_.Poll();
      if (!polled.ok()) return polled;
      std::optional<relay::QuarantineReply>& reply = *polled;
      if (reply && bug_ == Bug::kForgetsBlockedKeys) reply->lanes.clear();
      if (reply && bug_ == Bug::kHidesLostParking) reply->mark = Lsn{1};
      return polled;
    }
    void Close() override { real_.Close(); }

   private:
    const Bug bug_;
    relay::QuarantineStore& real_;
  };

  Source source_;
  Publisher publisher_;
  ControlLink store_;
  Quarantine quarantine_;
};

}  // namespace walpost::model
