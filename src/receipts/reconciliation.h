#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "receipts/fingerprint.h"
#include "receipts/horizon.h"
#include "receipts/outstanding.h"

namespace walpost::kafka {
class History;
}

namespace walpost::receipts {

// A row that Kafka does not have exactly once.
struct Discrepancy {
  enum class Kind : uint8_t {
    kRepeated,
    kOtherHeaders,
    kOtherContent,  // Kafka has its id with another key or value.
    kOutstanding,
    kTooOld,
    kMissing,
  };

  Kind kind = Kind::kMissing;
  const Selection& selection;
  const SelectedRow& row;
  uint32_t copies = 0;
  Outstanding::Reason reason = Outstanding::Reason::kNone;
  // Its transaction began before one that Kafka has had since `settled_before`.
  bool settled = false;
};

// Compares a snapshot's rows with their topics, in 25 bytes a row. It reads the table, then Kafka,
// and only if they differ the table again.
class Reconciliation {
 public:
  // `outstanding` must have been found after the snapshot was taken.
  Reconciliation(Connections& connections, postgres::Connection& snapshot,
                 const std::vector<Selection>& selections, const Outstanding& outstanding,
                 absl::Time settled_before = absl::InfinitePast())
      : connections_(connections),
        snapshot_(snapshot),
        selections_(selections),
        outstanding_(outstanding),
        settled_before_(settled_before) {}

  absl::Status Compare();

  uint64_t rows() const { return rows_; }
  uint64_t rows_found() const { return rows_found_; }
  // At least all that the rows' topics have ever been given.
  uint64_t records_written() const { return records_written_; }

  absl::Status ForEachDiscrepancy(bool ordered,
                                  const std::function<absl::Status(const Discrepancy&)>& visit);

 private:
  static constexpr size_t kEntriesPerBucket = 8;

  struct Entry {
    uint64_t identity = 0;
    uint32_t content = 0;
    uint32_t headers = 0;
    int32_t transactions = 0;
    uint8_t copies = 0;
    bool found = false;
    bool same_headers = false;
    bool other_content = false;  // Set in the first entry of an identity.
  };
  struct Topic {
    absl::Time earliest = absl::InfiniteFuture();
    std::vector<Horizon> partitions;
  };

  absl::Status Scan(const char* label, bool ordered,
                    const std::function<absl::Status(const Selection&, const SelectedRow&,
                                                     const RowAge&)>& visit);
  absl::Status ReadTable();
  // Gives whether it left out the start of any partition.
  absl::StatusOr<bool> ReadKafka(kafka::History& history, bool from_start);
  size_t BucketOf(uint64_t identity) const;
  std::span<Entry> WithIdentity(uint64_t identity);
  static Entry* WithContent(std::span<Entry> entries, const Fingerprint& print);
  // The entry that a record of Kafka's matches, if any.
  const Entry* Match(const outbox::Record& record);

  Connections& connections_;
  postgres::Connection& snapshot_;
  const std::vector<Selection>& selections_;
  const Outstanding& outstanding_;
  const absl::Time settled_before_;

  std::optional<Fingerprinter> fingerprinter_;
  std::vector<Entry> entries_;  // By identity, then content.
  // Where each range of identities begins. A search of them all would miss the cache at each step.
  std::vector<size_t> starts_;
  absl::flat_hash_map<std::string, Topic> topics_;
  uint64_t expected_rows_ = 0;
  uint64_t rows_ = 0;
  uint64_t rows_found_ = 0;
  uint64_t records_written_ = 0;
  int32_t settled_transactions_ = Horizon::kNoRow;
};

}  // namespace walpost::receipts
