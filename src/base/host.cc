#include "base/host.h"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "base/text.h"

namespace walpost {

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return Printable(name.data());
}

std::string Operator() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(getuid(), &entry, buffer.data(), buffer.size(), &found);
  return Printable(found == nullptr ? std::to_string(getuid()) : found->pw_name) + "@" + HostName();
}

}  // namespace walpost
