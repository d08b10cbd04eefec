#include "retention/remover.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "format/json_text.h"
#include "format/pg_text.h"
#include "outbox/table_name.h"
#include "postgres/quote.h"
#include "postgres/row_security.h"
#include "postgres/table_access.h"
#include "retention/partitions.h"

namespace walpost::retention {
namespace {

using postgres::Identifier;
namespace oid = format::oid;

// The relay's walsender decodes each batch too, and live events wait behind it.
constexpr size_t kBatchRows = 500;
constexpr size_t kBatchBytes = size_t{4} << 20;
constexpr absl::Duration kLockTimeout = absl::Milliseconds(500);
constexpr std::string_view kRedacted = R"("[redacted]")";

enum Extra : uint8_t { kPartition, kPlace, kPayload, kRow };

// Rows are copied as the outbox shows them.
absl::Status RequireSameColumns(postgres::Connection& connection,
                                const postgres::OutboxTable& table) {
  ASSIGN_OR_RETURN(const postgres::Result own, connection.Query(R"sql(
      WITH RECURSIVE down(oid) AS (
        SELECT inhrelid FROM pg_inherits WHERE inhparent = $1
        UNION SELECT inhrelid FROM pg_inherits JOIN down ON inhparent = down.oid)
      SELECT oid::regclass, attname FROM down JOIN pg_attribute ON attrelid = oid
      WHERE attnum > 0 AND NOT attisdropped
        AND attname NOT IN (SELECT attname FROM pg_attribute WHERE attrelid = $1) LIMIT 1)sql",
                                                                {std::to_string(table.oid)}));
  if (own.empty()) return absl::OkStatus();
  return Failure("the archive would lack column %s of table %s", Quoted(own[0].View(1)),
                 Quoted(own[0].View(0)))
      .Hint("Add that column to %s, or prune without an archive.", table.Sql());
}

}  // namespace

absl::Status CheckArchiveOptions(const ArchiveOptions& options) {
  if (!options.table.empty() && !options.file.empty())
    return ConfigError("an archive is a table or a file, not both").Hint("Name only one.");
  if (!options.redact.empty() && !options.any()) {
    return ConfigError("there is no archive to redact")
        .Hint("Name an archive table or file. Without one, rows are deleted and not copied.");
  }
  if (!options.table.empty()) RETURN_IF_ERROR(outbox::ParseTableName(options.table).status());
  return format::JsonPathEditor::Create(options.redact, format::JsonPathEditor::Purpose::kRedact)
      .status();
}

absl::Status Remover::Prepare() {
  ASSIGN_OR_RETURN(postgres_, connections_.Postgres());
  const auto use = report_.dry_run() ? postgres::RowUse::kRead : postgres::RowUse::kDelete;
  RETURN_IF_ERROR(postgres::RequireEveryRow(*postgres_, selection_.table, use).status());
  if (archive_.any()) RETURN_IF_ERROR(RequireSameColumns(*postgres_, selection_.table));
  if (!archive_.redact.empty()) RETURN_IF_ERROR(PrepareRedaction());
  extra_ = {"tableoid", "ctid", payload_ == nullptr ? "NULL" : Identifier(payload_->name)};
  if (!archive_.table.empty()) RETURN_IF_ERROR(PrepareTable());
  if (file_ != nullptr)
    extra_.push_back(selection_.RowAsJson(payload_ == nullptr ? "" : payload_->name));
  return absl::OkStatus();
}

absl::Status Remover::PrepareRedaction() {
  const std::string& name = connections_.config().outbox().columns().payload();
  payload_ = postgres::FindColumn(selection_.shape, name);
  const uint32_t type = payload_ == nullptr ? 0 : payload_->type_oid;
  if (!oid::IsJson(type) && !oid::IsText(type) && type != oid::kBytea) {
    return ConfigError("cannot redact table %s: it has no column %s that can hold JSON",
                       Quoted(selection_.table.Display()), Quoted(name))
        .Hint("Correct outbox.columns.payload.");
  }
  ASSIGN_OR_RETURN(editor_, format::JsonPathEditor::Create(
                                archive_.redact, format::JsonPathEditor::Purpose::kRedact, name));
  return absl::OkStatus();
}

absl::Status Remover::PrepareTable() {
  ASSIGN_OR_RETURN(const outbox::TableName name, outbox::ParseTableName(archive_.table));
  const std::string schema = name.schema_quoted ? name.schema : absl::AsciiStrToLower(name.schema);
  const std::string bare = name.name_quoted ? name.name : absl::AsciiStrToLower(name.name);
  const std::string table = Identifier(schema, bare);
  ASSIGN_OR_RETURN(const outbox::Mapper* const mapper, connections_.Mapper());
  ASSIGN_OR_RETURN(const postgres::Result unfit,
                   postgres_->Query("SELECT relpersistence <> 'p' OR relkind NOT IN ('r', 'p') OR "
                                    "EXISTS (SELECT FROM pg_inherits WHERE inhrelid = oid) "
                                    "FROM pg_class WHERE oid = to_regclass($1)",
                                    {table}));
  if (mapper->IsOutbox(schema, bare) || (!unfit.empty() && unfit[0].Bool(0))) {
    return ConfigError("cannot archive to %s", Quoted(archive_.table))
        .Detail("An archive is a logged table that is neither an outbox nor part of another table.")
        .Hint("Name another; walpost creates it if it does not exist.");
  }
  if (unfit.empty() && !report_.dry_run()) {
    const std::string create = absl::StrFormat(
        "CREATE TABLE %s (LIKE %s); COMMENT ON TABLE %s IS 'walpost archive, format 1'", table,
        selection_.table.Sql(), table);
    RETURN_IF_ERROR(WithContext(postgres_->Execute(create), "could not create the archive table"));
  }
  if (!report_.dry_run())
    RETURN_IF_ERROR(postgres::RestrictToOutboxReaders(*postgres_, {&selection_.table, 1}, {table}));

  std::vector<std::string> columns;
  std::vector<std::string> values;
  for (const outbox::Column& column : selection_.shape.columns) {
    columns.push_back(Identifier(column.name));
    const std::string redacted =
        column.type_oid == oid::kBytea ? "convert_to(redacted.text, 'UTF8')"
        : oid::IsJson(column.type_oid) ? "redacted.text::" + column.type_name
                                       : "redacted.text";
    const std::string value = "gone." + columns.back();
    values.push_back(&column != payload_
                         ? value
                         : "CASE WHEN " + value + " IS NOT NULL THEN " + redacted + " END");
  }
  insert_ = absl::StrFormat("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM gone%s",
                            table, absl::StrJoin(columns, ", "), absl::StrJoin(values, ", "),
                            payload_ == nullptr
                                ? ""
                                : " JOIN unnest($1::text[], $3::text[]) redacted(address, text) ON "
                                  "redacted.address = gone.tableoid::text || gone.ctid::text");
  return absl::OkStatus();
}

std::optional<std::string_view> Remover::Redact(std::string_view payload) {
  if (payload_->type_oid == oid::kBytea) {
    scratch_.Clear();
    if (!format::AppendByteaBytes(payload, scratch_) || !IsUtf8(scratch_.view()))
      return std::nullopt;
    payload = scratch_.view();
  }
  const absl::StatusOr<std::string_view> edited =
      editor_->Edit(payload, [](std::string_view, format::Buffer& out) {
        out.Append(kRedacted);
        return absl::OkStatus();
      });
  if (!edited.ok()) return std::nullopt;
  report_.set_values_redacted(report_.values_redacted() + editor_->matches());
  return *edited;
}

void Remover::AppendLine(std::string_view row, Bytes redacted) {
  // A json column keeps its line breaks, which can only stand between tokens.
  const auto append_json = [&](std::string_view json) {
    char* const start = lines_.Reserve(json.size());
    std::ranges::replace_copy_if(json, start, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    lines_.Advance(json.size());
  };
  lines_.Append(kArchiveLineStart);
  lines_.Append(R"("walpost_table":)");
  format::AppendJsonString(selection_.table.Display(), lines_);
  lines_.Append(',');
  append_json(row.substr(1, row.size() - 2));
  if (payload_ != nullptr) {
    lines_.Append(',');
    format::AppendJsonString(payload_->name, lines_);
    lines_.Append(':');
    if (!redacted || oid::IsJson(payload_->type_oid)) {
      append_json(redacted.value_or("null"));
    } else if (payload_->type_oid == oid::kBytea) {
      lines_.Append(R"("\\x)");
      format::AppendHex(*redacted, lines_);
      lines_.Append('"');
    } else {
      format::AppendJsonString(*redacted, lines_);
    }
  }
  lines_.Append("}\n");
}

std::string Remover::Statement() const {
  std::string sql =
      "DELETE FROM " + selection_.table.Sql() +
      " WHERE ctid = ANY ($2::tid[]) AND tableoid::text || ctid::text = ANY ($1::text[])";
  // Lets the planner leave out the partitions of other days.
  if (selection_.table.has_children && oldest_us_ > 0) {
    absl::StrAppendFormat(&sql, " AND %s BETWEEN %s AND %s", Identifier(selection_.created),
                          TimeLiteral(absl::FromUnixMicros(oldest_us_)),
                          TimeLiteral(absl::FromUnixMicros(newest_us_)));
  }
  return insert_.empty() ? sql
                         : "WITH gone AS (" + sql + " RETURNING tableoid, ctid, *) " + insert_;
}

absl::Status Remover::Remove(const receipts::CensusRow& row) {
  if (places_.size() >= kBatchRows || bytes_ + lines_.size() >= kBatchBytes)
    RETURN_IF_ERROR(Flush());
  Bytes redacted;
  if (row.extra[kPayload].kind != pgoutput::Cell::Kind::kNull) {
    redacted = Redact(row.extra[kPayload].bytes);
    if (!redacted) {
      if (report_.unredactable() == 0)
        report_.add_notes("The first payload that cannot be redacted is that of event " +
                          Quoted(row.record.id) + ".");
      report_.set_unredactable(report_.unredactable() + 1);
      return absl::OkStatus();
    }
  }
  places_.emplace_back(row.extra[kPlace].bytes);
  addresses_.push_back(std::string(row.extra[kPartition].bytes) + places_.back());
  oldest_us_ = std::min(oldest_us_, row.record.receipt.created_us);
  newest_us_ = std::max(newest_us_, row.record.receipt.created_us);
  if (file_ != nullptr) {
    AppendLine(row.extra[kRow].bytes, redacted);
  } else if (payload_ != nullptr) {
    bytes_ += payloads_.emplace_back(redacted.value_or("")).size();
  }
  return absl::OkStatus();
}

absl::Status Remover::Flush() {
  if (places_.empty()) return absl::OkStatus();
  uint64_t removed = places_.size();
  if (!report_.dry_run()) {
    postgres::Connection::Parameters parameters = {postgres::ArrayOf(addresses_),
                                                   postgres::ArrayOf(places_)};
    if (!payloads_.empty()) parameters.emplace_back(postgres::ArrayOf(payloads_));
    absl::Time start;
    const absl::Status done = InBriefTransaction(*postgres_, kLockTimeout, [&]() -> absl::Status {
      start = MonotonicNow();
      ASSIGN_OR_RETURN(const postgres::Result result, postgres_->Query(Statement(), parameters));
      removed = result.affected();
      return file_ == nullptr ? absl::OkStatus() : file_->Append(lines_.view());
    });
    RETURN_IF_ERROR(
        WithContext(done, "could not prune table " + Quoted(selection_.table.Display())));
    // Live commits wait behind each batch's WAL, so they get two thirds of the time.
    connections_.stop().Sleep(2 * (MonotonicNow() - start));
  }
  report_.set_removed(report_.removed() + removed);
  if (archive_.any()) report_.set_archived(report_.archived() + removed);
  places_.clear();
  addresses_.clear();
  oldest_us_ = INT64_MAX;
  newest_us_ = INT64_MIN;
  payloads_.clear();
  lines_.Clear();
  bytes_ = 0;
  return absl::OkStatus();
}

}  // namespace walpost::retention
