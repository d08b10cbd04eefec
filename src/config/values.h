#pragma once

#include <optional>
#include <string>

#include "config/schema.h"

// One value of a field, to and from the text that users write.
namespace walpost::config {

// Sets the field, or appends to it if it is a list. False if `text` is not what Expected says.
bool SetValue(Message& message, const Field& field, const std::string& text);

// Text that SetValue reads back exactly. `index` is -1 unless the field is a list.
std::string GetValue(const Message& message, const Field& field, int index);

// Such as "a size from 1KiB to 64GiB", or "halt or quarantine".
std::string Expected(const Field& field);

std::optional<bool> ParseBool(const std::string& text);

}  // namespace walpost::config
