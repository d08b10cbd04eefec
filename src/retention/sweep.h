#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "command/connections.h"
#include "config/provider.h"
#include "postgres/poll/marked_table.h"

// The sent marker under the WAL source. The table itself says what is left to mark, so neither a
// crash nor a row that shows late makes a mark go missing.
namespace walpost::retention {

// Notes the unmarked rows, and marks them once they are known to be delivered. The server keeps the
// list, and holds no snapshot for it. One at a time on a connection.
class Sweep {
 public:
  // With `older_rows_too`, it takes in what LeaveUnmarked set aside.
  static absl::StatusOr<Sweep> Begin(Connections& connections, bool older_rows_too = false);

  bool empty() const { return lists_.empty(); }
  // Marks nothing unless the rows are delivered within `patience`. Gives the number marked.
  absl::StatusOr<uint64_t> Finish(absl::Duration patience);

 private:
  struct List {
    postgres::MarkedTable table;
    std::string cursor;
    std::vector<postgres::RowAddress> batch;
  };

  explicit Sweep(Connections& connections) : connections_(&connections) {}
  absl::Status Fetch(List& list);

  Connections* connections_;
  std::vector<List> lists_;
  Lsn position_;
};

// Records that the table's present rows were never sent, so that no sweep marks them.
absl::Status LeaveUnmarked(Connections& connections, const postgres::OutboxTable& table);

// Calls `relay` while another thread sweeps, if there is a marker. With `until_caught_up`, the rows
// that are there at the start are marked before it returns.
absl::Status WhileMarking(const ConfigProvider& provider, const StopFlag& stop,
                          bool until_caught_up, const std::function<absl::Status()>& relay);

}  // namespace walpost::retention
