#include "health/doctor_sample.h"

#include <algorithm>

#include "base/status.h"
#include "format/json_path.h"
#include "format/pg_text.h"
#include "postgres/quote.h"
#include "postgres/scan.h"

namespace walpost::health {
namespace {

using format::JsonPathEditor;

constexpr int kRows = 1000;

// A field that was added lately is only in the last rows, which are mostly on the last pages.
constexpr char kLastPages[] =
    "ctid >= (SELECT format('(%%s,0)', greatest(0, max(pg_relation_size(relid)) / "
    "current_setting('block_size')::int - 8))::tid FROM (SELECT %1$d::oid UNION "
    "SELECT relid::oid FROM pg_partition_tree(%1$d::oid)) parts (relid))";

void Try(JsonPathEditor& editor, std::string_view payload, PathSample& sample) {
  ++sample.rows;
  editor.Edit(payload, [](std::string_view, format::Buffer&) { return absl::OkStatus(); })
      .IgnoreError();
  for (size_t i = 0; i < sample.paths.size(); ++i) sample.paths[i].matched |= editor.matched(i);
}

absl::Status SampleTable(postgres::Connection& connection, const OutboxConfig& config,
                         outbox::Mapper& mapper, const postgres::OutboxTable& table,
                         JsonPathEditor& editor, PathSample& sample) {
  ASSIGN_OR_RETURN(const outbox::TableShape shape, postgres::DescribeTable(connection, table));
  const outbox::Column* const payload = postgres::FindColumn(shape, config.columns().payload());
  if (payload == nullptr) return absl::OkStatus();
  const std::string last_pages = absl::StrFormat(kLastPages, table.oid);
  format::Buffer bytes;
  const auto visit = [&](const postgres::ScannedRow& row) {
    bytes.Clear();
    const std::string_view text = row.extra[0].bytes;
    const bool decoded =
        payload->type_oid == format::oid::kBytea && format::AppendByteaBytes(text, bytes);
    if (!text.empty()) Try(editor, decoded ? bytes.view() : text, sample);
    return absl::OkStatus();
  };
  for (const std::string& where : {last_pages, "NOT (" + last_pages + ")"}) {
    RETURN_IF_ERROR(postgres::ScanTable(connection, table, config, mapper,
                                        {.where = where,
                                         .ordered = false,
                                         .extra = {postgres::Identifier(payload->name)},
                                         .limit = kRows},
                                        visit));
  }
  return absl::OkStatus();
}

}  // namespace

PathSample SamplePaths(postgres::Connection& connection, const Config& config,
                       outbox::Mapper& mapper, std::span<const postgres::OutboxTable> tables) {
  PathSample sample;
  for (const std::string& path : config.encryption().fields())
    sample.paths.push_back({"encryption.fields", path});
  for (const std::string& path : config.retention().redact())
    sample.paths.push_back({"retention.redact", path});
  std::vector<std::string> texts;
  for (const PathSample::Path& path : sample.paths) texts.push_back(path.text);
  absl::StatusOr<JsonPathEditor> editor = JsonPathEditor::Create(
      texts, JsonPathEditor::Purpose::kRedact, config.outbox().columns().payload());
  sample.problem = editor.status();
  for (const postgres::OutboxTable& table : tables) {
    if (!editor.ok() || std::ranges::all_of(sample.paths, &PathSample::Path::matched)) break;
    SampleTable(connection, config.outbox(), mapper, table, *editor, sample).IgnoreError();
  }
  return sample;
}

}  // namespace walpost::health
