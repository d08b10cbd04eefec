#include "outbox/router.h"

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "base/text.h"
#include "format/pg_text.h"
#include "walpost/outbox_config.pb.h"

namespace walpost::outbox {

absl::StatusOr<Router> Router::Create(const OutboxConfig& config, const TopicRules& topics) {
  const OutboxConfig::Route& route = config.route();
  if (route.regex().empty() != route.replacement().empty() ||
      (route.column().empty() && !route.regex().empty())) {
    return ConfigError("outbox.route is incomplete")
        .Hint("Set its column alone, or its column, regex and replacement.");
  }
  Router router;
  if (route.column().empty()) {
    router.key_ = "topic";
    RETURN_IF_ERROR(router.ReadTemplate(config.topic(), topics));
    return router;
  }
  router.key_ = "route.column";
  router.pieces_.push_back({.column = route.column()});
  if (route.regex().empty()) return router;
  absl::StatusOr<format::Rewrite> rewrite =
      format::Rewrite::Compile(route.regex(), route.replacement());
  if (!rewrite.ok()) return WithContext(rewrite.status(), "outbox.route");
  router.rewrite_ = *std::move(rewrite);
  return router;
}

absl::Status Router::ReadTemplate(std::string_view text, const TopicRules& topics) {
  std::string example;
  for (std::string_view rest = text; !rest.empty();) {
    Piece& piece = pieces_.emplace_back();
    piece.literal = rest.substr(0, rest.find('{'));
    rest.remove_prefix(piece.literal.size());
    example += piece.literal;
    if (rest.empty()) break;
    const size_t close = rest.find('}');
    piece.column = std::string(absl::StripAsciiWhitespace(ToAbsl(rest.substr(1, close - 1))));
    if (close == std::string_view::npos || piece.column.empty()) {
      return ConfigError("outbox.topic %s has a { without a column's name and a }", Quoted(text))
          .Hint("Write it like outbox.event.{aggregatetype}.");
    }
    rest.remove_prefix(close + 1);
    example += 'x';
  }
  if (topics.is_legal(example)) return absl::OkStatus();
  return ConfigError("outbox.topic %s cannot give a legal topic name", Quoted(text))
      .Detail("%s", topics.rule)
      .Hint("Write it like orders or outbox.event.{aggregatetype}.");
}

absl::Status Router::Bind(ColumnFinder& columns) {
  for (Piece& piece : pieces_) {
    if (piece.column.empty()) continue;
    ASSIGN_OR_RETURN(piece.index, columns.Require(piece.column, key_));
    if (columns.column(piece.index).type_oid == format::oid::kBytea) {
      return columns.WrongType(piece.index, key_, "text");
    }
  }
  return absl::OkStatus();
}

absl::Status Router::Route(Row row, std::string_view& topic) {
  topic = {};
  value_.Clear();
  for (const Piece& piece : pieces_) {
    value_.Append(piece.literal);
    if (piece.index < 0) continue;
    if (row[piece.index].kind == pgoutput::Cell::Kind::kNull) [[unlikely]] {
      return Undeliverable("column %s is NULL, so the event has no topic", Quoted(piece.column));
    }
    value_.Append(row[piece.index].bytes);
  }
  if (!rewrite_) {
    topic = value_.view();
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(topic, rewrite_->Apply(value_.view()));
  return absl::OkStatus();
}

}  // namespace walpost::outbox
