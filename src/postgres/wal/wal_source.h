#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "config/provider.h"
#include "pgoutput/decoder.h"
#include "postgres/wal/read_pacer.h"
#include "postgres/wal/relations.h"
#include "postgres/wal/replication.h"
#include "relay/source.h"
#include "walpost/config.pb.h"

namespace walpost::postgres {

// Events from a pgoutput slot.
class WalSource final : public relay::Source {
 public:
  enum class Slot : uint8_t {
    kOwn,   // The configured slot.
    kCopy,  // A temporary copy of it, for looking at what it holds without moving it.
    kNew,   // A temporary slot that starts now.
  };

  WalSource(ConfigProvider config, outbox::Mapper& mapper, const StopFlag& stop,
            Slot slot = Slot::kOwn)
      : provider_(std::move(config)), mapper_(mapper), stop_(stop), slot_(slot) {}

  absl::StatusOr<bool> Open() override;
  absl::StatusOr<relay::ServerFacts> Inspect() override;
  void Recall(const relay::ControlState& control) override;
  absl::Status Next(relay::Item& item) override;
  absl::Status Map(relay::Position position, outbox::Record& record) override;
  bool streams_messages() const override { return mapper_.wants_messages(); }
  absl::Status Report(Lsn received, Lsn confirmed, bool request_reply) override;
  absl::Duration report_timeout() const override { return replication_->sender_timeout(); }
  void Close(bool gracefully) override;

  // Sleeps until there may be more to read, `other` is readable, or the monotonic deadline.
  void Wait(bool reading, std::span<const int> other, absl::Time deadline);
  // Whether the stream has announced a relation since the last call. None of its changes follows
  // in the step that reads the announcement.
  bool TakeAnnounced() { return std::exchange(announced_, false); }
  // The frame behind the last item.
  const pgoutput::Frame& frame() const { return frame_; }

 private:
  absl::StatusOr<Connection*> Catalog();
  absl::Status StartStream(const relay::ServerFacts& server);
  void Pace(size_t frame_bytes);
  absl::Status Translate(relay::Item& item);
  void TranslateMessage(const pgoutput::LogicalMessage& message, relay::Item& item);
  absl::Status TranslateChange(uint32_t relation_oid, size_t cell_count, relay::Item& item);

  const ConfigProvider provider_;
  outbox::Mapper& mapper_;
  const StopFlag& stop_;
  const Slot slot_;
  Config config_;
  Origin origin_;

  std::optional<Connection> catalog_;
  std::optional<Replication> replication_;
  bool streaming_ = false;
  bool announced_ = false;
  std::optional<Relations> relations_;
  ReadPacer pacer_{Distance::kDistant};
  std::optional<absl::Time> paused_until_;
  pgoutput::Decoder decoder_;
  pgoutput::Frame frame_;
  std::vector<relay::Item> queued_;  // Further items of that frame, last first.
  absl::Time commit_time_;
  uint32_t xid_ = 0;
  uint32_t relation_oid_ = 0;  // Of the last row.
  const Relations::Relation* relation_ = nullptr;

  // Why today's table does not fit the configuration at the first start. The backlog may be from
  // before a column was renamed and still fit, so the error waits until `backlog_end_`.
  absl::Status misfit_;
  std::optional<Lsn> backlog_end_;
};

}  // namespace walpost::postgres
