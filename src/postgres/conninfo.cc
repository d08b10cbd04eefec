#include "postgres/conninfo.h"

#include <libpq-fe.h>

#include "base/status.h"
#include "walpost/config.pb.h"

namespace walpost::postgres {
namespace {

Conninfo Take(PQconninfoOption* options) {
  Conninfo conninfo;
  for (const PQconninfoOption* option = options; option != nullptr && option->keyword != nullptr;
       ++option) {
    if (option->val != nullptr && *option->val != '\0') conninfo[option->keyword] = option->val;
  }
  PQconninfoFree(options);
  return conninfo;
}

}  // namespace

absl::StatusOr<Conninfo> ParseUrl(const std::string& url) {
  PQconninfoOption* const options = PQconninfoParse(url.c_str(), nullptr);
  const bool parsed = options != nullptr;
  Conninfo conninfo = Take(options);
  // An unescaped @ or / in a password leaves part of it in the host or port, which errors show.
  const auto port = conninfo.find("port");
  const auto host = conninfo.find("host");
  if (parsed &&
      (port == conninfo.end() ||
       port->second.find_first_not_of("0123456789,") == std::string::npos) &&
      (host == conninfo.end() || host->second.find('@', 1) == std::string::npos) &&
      (conninfo.contains("user") || url.find("://") == std::string::npos ||
       url.find('@') == std::string::npos || url.find('@') > url.find('?'))) {
    return conninfo;
  }
  return ConfigError("postgres.url is not a valid connection string")
      .Detail("It is not shown, since it may hold a password.")
      .Hint(
          "Write postgresql://user@host:5432/database%s, and percent-encode any of @ / ? %% in a "
          "password.",
          url.starts_with("jdbc:") ? ", without jdbc:" : "");
}

absl::StatusOr<Conninfo> EffectiveConninfo(const PostgresConfig& config) {
  ASSIGN_OR_RETURN(Conninfo conninfo, ParseUrl(config.url()));
  conninfo.merge(Take(PQconndefaults()));
  return conninfo;
}

absl::StatusOr<std::string> RelayName(const Config& config) {
  ASSIGN_OR_RETURN(Conninfo conninfo, EffectiveConninfo(config.postgres()));
  if (!config.name().empty()) return config.name();
  // As in libpq, the database defaults to the user's name.
  return conninfo[conninfo.contains("dbname") ? "dbname" : "user"] + "." + config.postgres().slot();
}

}  // namespace walpost::postgres
