#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "debezium/import/translation.h"

namespace walpost::debezium {
namespace {

// JDBC's name for a connection parameter, and libpq's.
constexpr std::array<std::pair<const char*, const char*>, 14> kParameters = {{
    {"hostname", "host"},
    {"port", "port"},
    {"dbname", "dbname"},
    {"user", "user"},
    {"sslmode", "sslmode"},
    {"sslrootcert", "sslrootcert"},
    {"sslcert", "sslcert"},
    {"sslkey", "sslkey"},
    {"sslpassword", "sslpassword"},
    {"connectTimeout", "connect_timeout"},
    {"options", "options"},
    {"channelBinding", "channel_binding"},
    {"gssEncMode", "gssencmode"},
    {"kerberosServerName", "krbsrvname"},
}};

std::string ConninfoValue(const std::string& value) {
  if (value.find_first_of(" \t\r\n'\\$") == std::string::npos) return value;
  return "'" + absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"'", "\\'"}}) + "'";
}

const Option* Driver(Translation& t, const std::string& name) {
  const Option* database = t.Connector("database." + name);
  const Option* driver = t.Connector("driver." + name);
  return driver != nullptr ? driver : database;
}

void RefuseJavaClasses(Translation& t) {
  for (const char* name : {"sslfactory", "sslhostnameverifier", "sslpasswordcallback",
                           "socketFactory", "authenticationPluginClassName"}) {
    const Option* option = Driver(t, name);
    const std::string type = t.Text(option);
    if (option == nullptr || type.ends_with(".LibPQFactory") ||
        type.ends_with(".NonValidatingFactory") || t.IsOverridden("postgres.url") ||
        t.IsOverridden("postgres.password_command")) {
      t.NotNeeded(option);
    } else {
      t.RefuseValue(*option, "walpost connects through libpq, and cannot load a Java class.",
                    "Give the connection with --postgres, or set postgres.password_command.");
    }
  }
}

void TranslateConnection(Translation& t) {
  config::Setting url{.key = "postgres.url"};
  const auto add = [&](const char* name, const std::string& value) {
    url.text += absl::StrFormat("%s%s=%s", url.text.empty() ? "" : " ", name, ConninfoValue(value));
  };
  for (const auto& [theirs, ours] : kParameters) {
    const Option* option = Driver(t, theirs);
    if (option == nullptr) continue;
    if (url.origin.empty() || config::HasReference(option->value))
      url.origin = Translation::OriginOf(option);
    const bool is_word = absl::EndsWith(ours, "mode") && !config::HasReference(option->value);
    add(ours, is_word ? absl::AsciiStrToLower(option->value) : option->value);
  }
  // To the JDBC driver, ssl=true means that the server is verified.
  if (t.Flag(Driver(t, "ssl"), false) && Driver(t, "sslmode") == nullptr) {
    add("sslmode", "verify-full");
  }
  const std::string target =
      t.Choose(Driver(t, "targetServerType"), {{"any", ""},
                                               {"primary", "primary"},
                                               {"master", "primary"},
                                               {"secondary", "standby"},
                                               {"preferSecondary", "prefer-standby"}});
  if (!target.empty()) add("target_session_attrs", target);
  t.Add(std::move(url));

  const Option* password = Driver(t, "password");
  if (!t.IsOverridden("postgres.password_command")) t.Pass("postgres.password", password);
  const Option* key = Driver(t, "sslkey");
  if (key != nullptr && (key->value.ends_with(".p12") || key->value.ends_with(".pfx")) &&
      !t.IsOverridden("postgres.url")) {
    t.Refuse(*key, "libpq cannot read a PKCS#12 store.",
             absl::StrFormat("Run: openssl pkcs12 -nodes -in %s -out client.pem. Then name that "
                             "file as sslkey and sslcert in --postgres.",
                             Quoted(key->value)));
  }
  RefuseJavaClasses(t);
}

// Debezium puts the name into SQL as it is.
std::string FoldIdentifier(const std::string& name) {
  const bool quoted = name.size() > 2 && name.front() == '"' && name.back() == '"';
  return quoted ? name.substr(1, name.size() - 2) : absl::AsciiStrToLower(name);
}

}  // namespace

void TranslateDatabase(Translation& t) {
  TranslateConnection(t);
  t.Set("postgres.slot", "debezium");
  t.Pass("postgres.slot", t.Connector("slot.name"));
  if (t.Flag(t.Connector("slot.drop.on.stop"), false)) {
    t.Set("debezium.drops_slot_on_stop", "true");
    t.Warn(t.Connector("slot.drop.on.stop"), "walpost keeps its slot, or it would miss events");
  }
  if (const Option* plugin = t.Connector("plugin.name"); t.Text(plugin) != "pgoutput") {
    t.Warn(plugin,
           "the connector does not use pgoutput, so walpost cannot adopt its slot; give "
           "walpost another with --slot");
  }
  const Option* publication = t.Connector("publication.name");
  t.Set("postgres.publication", FoldIdentifier(t.Text(publication, "dbz_publication")),
        publication);
  t.Set("postgres.create_publication",
        t.Choose(t.Connector("publication.autocreate.mode"), {{"all_tables", "true"},
                                                              {"filtered", "true"},
                                                              {"no_tables", "true"},
                                                              {"disabled", "false"}}));
}

}  // namespace walpost::debezium
