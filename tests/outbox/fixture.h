#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "outbox/mapper.h"
#include "walpost/config.pb.h"

namespace walpost::outbox {

inline constexpr Commit kCommit{absl::FromUnixMillis(1'700'000'000'123), Lsn{4096}, 2};

// The defaults, changed by protobuf text: that of an OutboxConfig, and that of a Config.
Config MakeConfig(std::string_view outbox, std::string_view rest = "");

// From "id uuid, at timestamp(3), n numeric(10:2), tags text[]". A "!" after a type is NOT NULL,
// a "*" the primary key, and " = " brings a default.
TableShape MakeShape(std::string_view columns);

inline constexpr std::string_view kUsualColumns =
    "id int8*, aggregatetype text, aggregateid text, payload jsonb";

// "NULL" and "UNCHANGED" stand for those cells.
using Values = std::vector<std::string>;
std::vector<pgoutput::Cell> MakeRow(const Values& values);

// "topic | key | value | name=value ...", with NULL for null; or "filtered"; or the error.
std::string Show(const absl::Status& status, const Record& record);
std::string Show(const absl::Status& status);

// A mapper with one table bound.
struct Table {
  Table(const Config& config, std::string_view columns);
  std::string Map(const Values& values);

  absl::Status status;
  std::unique_ptr<Mapper> mapper;
  std::unique_ptr<Binding> binding;
  Values row;
  Record record;
};

absl::StatusOr<std::unique_ptr<Mapper>> MakeMapper(const Config& config);

}  // namespace walpost::outbox
