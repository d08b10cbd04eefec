#pragma once

#include <string>
#include <vector>

// Passwords in a URL or a libpq conninfo string. A malformed one is what ends up in an error, so
// these read generously, where a parser would give up.
namespace walpost::config {

// Each password both as written and as decoded.
std::vector<std::string> PasswordsIn(const std::string& url);

// Both leave a password that is only a ${...} reference as it is.
std::string MaskPasswords(const std::string& url);
std::string RemovePasswords(const std::string& url);

}  // namespace walpost::config
