#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "command/selection.h"
#include "format/json_path.h"
#include "receipts/census.h"
#include "retention/archive_file.h"
#include "walpost/report/history.pb.h"

namespace walpost::retention {

// Where rows go before they are deleted; at most one of the two is set.
struct ArchiveOptions {
  std::string table;
  std::string file;
  std::vector<std::string> redact;  // JSON paths in the payload.

  bool any() const { return !table.empty() || !file.empty(); }
};

absl::Status CheckArchiveOptions(const ArchiveOptions& options);

// Deletes rows of one table in small batches, each together with making its archive copy. A row is
// named by its place on disk, which nothing can reuse while the scan's snapshot lasts; a row that
// has been updated since is left alone.
class Remover {
 public:
  // In a dry run it only counts. All must outlive this.
  Remover(Connections& connections, const Selection& selection, const ArchiveOptions& archive,
          ArchiveFile* file, report::PruneReport& report)
      : connections_(connections),
        selection_(selection),
        archive_(archive),
        file_(file),
        report_(report) {}

  absl::Status Prepare();
  // What the scan must read beside each row.
  const std::vector<std::string>& extra() const { return extra_; }

  absl::Status Remove(const receipts::CensusRow& row);
  absl::Status Flush();

 private:
  absl::Status PrepareRedaction();
  absl::Status PrepareTable();
  std::string Statement() const;
  // The payload's text as the archive gets it; none if it cannot be redacted.
  std::optional<std::string_view> Redact(std::string_view payload);
  void AppendLine(std::string_view row, Bytes redacted);

  Connections& connections_;
  const Selection& selection_;
  const ArchiveOptions& archive_;
  ArchiveFile* const file_;  // Null unless rows go to one.
  report::PruneReport& report_;
  postgres::Connection* postgres_ = nullptr;
  std::vector<std::string> extra_;
  std::string insert_;  // Copies the deleted rows to the archive table, if there is one.
  const outbox::Column* payload_ = nullptr;  // Set if it is to be redacted.
  std::optional<format::JsonPathEditor> editor_;
  format::Buffer scratch_;

  // The batch.
  std::vector<std::string> places_;
  std::vector<std::string> addresses_;  // Each is a partition's OID, then the place.
  int64_t oldest_us_ = INT64_MAX;
  int64_t newest_us_ = INT64_MIN;
  std::vector<std::string> payloads_;
  format::Buffer lines_;
  size_t bytes_ = 0;
};

}  // namespace walpost::retention
