#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "model/audit.h"
#include "model/scheduler.h"
#include "relay/quarantine_store.h"
#include "relay/source.h"

namespace walpost::model {

struct Transaction {
  Lsn commit_lsn;
  Lsn end_lsn;
  absl::Time time;
  std::vector<Event*> changes;  // Null for a change to another table.
  bool published = true;
};

// All that a standby or a snapshot copies.
struct Disk {
  std::vector<std::shared_ptr<const Transaction>> wal;
  Lsn wal_end{1000};
  std::optional<Lsn> slot = Lsn{1000};
  uint32_t membership = 1;
  bool published = true;
  std::map<std::string, const Event*> last_of_key;
  std::map<relay::Position, relay::ParkedEvent> parked;
  Lsn mark;
  std::map<uint64_t, Event*> unmarked;  // Rows, by their event's identity.
  // Of the control store, if it is here.
  std::optional<Checkpoint> checkpoint;
  uint64_t claims = 0;
};

absl::Status MapEvent(const Event& event, outbox::Record& record);

// PostgreSQL: a WAL, one slot with its sender, the outbox's rows, and walpost's tables.
class Database {
 public:
  class Source;
  class Table;
  class Quarantine;
  class ControlLink;

  Database(Scheduler& scheduler, Audit& audit) : scheduler_(scheduler), audit_(audit) {}

  struct Insert {
    std::string key;  // "-" is a change to another table, and an empty one is a NULL key.
    Flaw flaw = Flaw::kNone;
  };
  // With no inserts, it only writes WAL.
  void Commit(const std::vector<Insert>& inserts);

  // The slot's position is written to disk only now and then.
  void SaveSlot() { saved_slot_ = disk.slot; }
  void Crash(absl::Duration downtime);
  // The relay hears of it at once, or not at all.
  void CutStream(bool silently);
  void TakeCopy() { copy_ = disk; }
  // The copy becomes the primary: on a new timeline, or as a restored snapshot on the same one.
  void Promote(bool caught_up);
  void Restore();

  absl::StatusOr<relay::ServerFacts> Facts() const;
  bool up() const { return scheduler_.Now() >= down_until_; }
  bool slot_held() const { return stream_ != nullptr; }
  // An event committed in [from, to) that Kafka lacks and quarantine does not hold.
  const Event* Missing(Lsn from, Lsn to) const;

  Disk disk;
  absl::Duration sender_timeout = absl::Seconds(60);
  bool polled = false;
  uint64_t error_odds = 0;  // One query in this many fails.
  bool lost_parked_events = false;
  bool rewritten = false;  // History has been replaced, or the slot was moved by hand.

 private:
  struct Stream;
  struct Poller;
  static constexpr int kShares = 4;

  absl::Status Reach() const;
  void Send(const relay::Item& item, Event* event = nullptr);
  void Pump();
  void ReadReport(Stream& stream);
  void WatchForSilence(const std::shared_ptr<Stream>& stream);
  void SwitchToCopy();
  void EndPoller(Poller& poller);
  void MarkRow(const std::string& address);
  relay::QuarantineReply Carry(const relay::QuarantineRequest& request);

  Scheduler& scheduler_;
  Audit& audit_;
  Disk copy_;
  std::optional<Lsn> saved_slot_ = disk.slot;
  uint32_t timeline_ = 1;
  std::map<uint32_t, Lsn> timeline_ends_;
  absl::Time down_until_ = absl::InfinitePast();
  int boots_ = 0;  // No connection outlives one.
  std::shared_ptr<Stream> stream_;
  std::vector<std::shared_ptr<Poller>> pollers_;
  std::array<Poller*, kShares> shares_{};
};

class Database::Source final : public relay::Source {
 public:
  Source(Database& database, Host& host) : database_(database), host_(host) {}

  absl::StatusOr<bool> Open() override;
  absl::StatusOr<relay::ServerFacts> Inspect() override;
  void Recall(const relay::ControlState& /*control*/) override {}
  absl::Status Next(relay::Item& item) override;
  absl::Status Map(relay::Position position, outbox::Record& record) override;
  bool streams_messages() const override { return false; }
  absl::Status Report(Lsn received, Lsn confirmed, bool request_reply) override;
  absl::Duration report_timeout() const override { return database_.sender_timeout; }
  void Close(bool gracefully) override;

  // When the socket is next readable.
  absl::Time readable_at() const;

 private:
  Database& database_;
  Host& host_;
  std::shared_ptr<Stream> stream_;
  const Event* event_ = nullptr;
};

class Database::Quarantine final : public relay::QuarantineStore {
 public:
  Quarantine(Database& database, Host& host) : database_(database), host_(host) {}

  void Submit(relay::QuarantineRequest request) override;
  absl::StatusOr<std::optional<relay::QuarantineReply>> Poll() override;
  void Close() override { link_.reset(); }

 private:
  struct Link {
    int boot = 0;
    bool busy = false;
    std::optional<absl::StatusOr<relay::QuarantineReply>> reply;
  };

  Database& database_;
  Host& host_;
  std::shared_ptr<Link> link_;
};

}  // namespace walpost::model
