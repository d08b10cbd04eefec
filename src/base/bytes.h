#pragma once

#include <optional>
#include <string_view>

namespace walpost {

// Null and empty are different things, to PostgreSQL and to Kafka.
using Bytes = std::optional<std::string_view>;

}  // namespace walpost
