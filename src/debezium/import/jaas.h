#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace walpost::debezium {

// The options in a value of sasl.jaas.config: Module required name="value" ...;
std::optional<std::map<std::string, std::string>> ParseJaas(std::string_view text);

}  // namespace walpost::debezium
