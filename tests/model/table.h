#pragma once

#include <memory>

#include "model/database.h"
#include "relay/polled_table.h"

namespace walpost::model {

// A poller's connection, which holds its shares of the keys, and reads, marks and parks in turn.
struct Database::Poller {
  Host* host = nullptr;
  bool exclusive = false;
  bool counted = false;
  bool alive = true;  // As the server sees it.
  bool silent = false;
  absl::Time busy_until;
  absl::Time last_query;

  relay::PolledTable::News news;
  std::optional<relay::QuarantineReply> reply;
};

class Database::Table final : public relay::PolledTable {
 public:
  Table(Database& database, Host& host, bool quarantines)
      : database_(database), host_(host), quarantines_(quarantines) {}

  absl::StatusOr<Opened> Open() override;
  void Read(Request request) override;
  void Mark(std::vector<std::string> addresses) override;
  void Poll(News& news) override;
  void Close() override;

  relay::QuarantineStore& quarantine() { return quarantine_; }

 private:
  class Quarantine final : public relay::QuarantineStore {
   public:
    explicit Quarantine(Table& table) : table_(table) {}

    void Submit(relay::QuarantineRequest request) override;
    absl::StatusOr<std::optional<relay::QuarantineReply>> Poll() override {
      return std::exchange(table_.poller_->reply, std::nullopt);
    }
    void Close() override {}

   private:
    Table& table_;
  };

  // `query` runs on the server, perhaps after its sender has gone, and gives what the sender hears.
  using Answer = std::function<void(Poller&)>;
  void Ask(absl::Duration delay, std::function<Answer(Poller&)> query);
  void WatchForSilence(const std::shared_ptr<Poller>& poller);
  void Balance(Poller& poller);
  std::vector<relay::PolledRow> Select(const Poller& poller, const Request& request);

  Database& database_;
  Host& host_;
  const bool quarantines_;
  Quarantine quarantine_{*this};
  std::shared_ptr<Poller> poller_;
  bool found_rows_ = false;
};

}  // namespace walpost::model
