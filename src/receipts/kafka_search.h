#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "command/connections.h"
#include "receipts/event_set.h"
#include "receipts/fingerprint.h"

namespace walpost::kafka {
class History;
}  // namespace walpost::kafka

namespace walpost::receipts {

// Looks for events' records in their topics.
class KafkaSearch {
 public:
  KafkaSearch(Connections& connections, Fingerprinter fingerprinter)
      : connections_(connections), fingerprinter_(std::move(fingerprinter)) {}
  KafkaSearch(const KafkaSearch&) = delete;
  KafkaSearch& operator=(const KafkaSearch&) = delete;

  // Call it for each event, in the order of the set; with null if no record can be made of it.
  void Add(const outbox::Record* record);
  void Reserve(size_t count) { prints_.reserve(count); }
  void Clear();

  // Sets what Event has from Kafka: for all of them, or else for those that are lacking.
  // If they are `partial`, a key's later events may be outside the set.
  absl::Status Run(std::span<Event> events, bool all, bool partial, absl::Time receipts_begin);

 private:
  struct Print {
    uint64_t identity = 0;
    uint32_t content = 0;
    uint32_t headers = 0;
    uint32_t lane = 0;  // Zero without a key.
    uint32_t topic = 0;
  };
  struct Topic {
    std::string name;
    absl::Time earliest = absl::InfiniteFuture();  // Of the events that are looked for.
    bool whole = false;                            // It has lost no record.
    bool compacted = false;
  };
  // The latest that Kafka has of a key.
  struct Latest {
    size_t event = 0;
    absl::Time other = absl::InfinitePast();  // A record of no event in the set.
  };

  bool IsWanted(const Event& event) const { return all_ || (event.lacking() && !event.faulty); }
  // Gives whether it left out the start of any partition.
  absl::StatusOr<bool> Read(kafka::History& history, bool from_start);
  void See(const outbox::Record& record);
  bool MayBeOf(const Event& event, absl::Time stamped) const;
  void Finish();

  Connections& connections_;
  Fingerprinter fingerprinter_;
  std::vector<Print> prints_;
  HashIndex<Print> index_{prints_};
  std::vector<Topic> topics_;
  absl::flat_hash_map<std::string, uint32_t> topic_numbers_;

  // During Run.
  std::span<Event> events_;
  bool all_ = false;
  bool partial_ = false;
  absl::Time receipts_begin_;
  absl::Time began_ = absl::Now();
  size_t unfound_ = 0;
  absl::flat_hash_map<uint32_t, Latest> lanes_;  // Those with a lacking event.
};

}  // namespace walpost::receipts
