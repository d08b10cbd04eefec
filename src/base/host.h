#pragma once

#include <string>

namespace walpost {

std::string HostName();

// Who runs this command, as user@host.
std::string Operator();

}  // namespace walpost
