#include "postgres/row_security.h"

#include <set>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "postgres/quote.h"

namespace walpost::postgres {
namespace {

// Of the policies on table c that apply to role r in one command: whether any admits every row, and
// one that takes rows away again. Only a plain `true` counts, since another condition may hold for
// today's rows alone.
constexpr char kPolicies[] = R"sql(
SELECT coalesce(bool_or(polpermissive AND qual = 'true'), false) AS admitted,
       min(polname::text) FILTER (WHERE NOT polpermissive AND qual <> 'true') AS restriction
FROM pg_policy, pg_get_expr(polqual, polrelid) qual
WHERE polrelid = c.oid AND polcmd IN ('*', '%c')
  AND EXISTS (SELECT FROM unnest(polroles) named WHERE named = 0 OR pg_has_role(r.oid, named, 'USAGE')))sql";

constexpr char kOurPolicies[] = R"sql(
SELECT r.rolname, admitted, restriction FROM pg_class c, pg_roles r, LATERAL (%s) policies
WHERE c.oid = $1 AND r.rolname = current_user)sql";

constexpr char kSeesEveryRow[] = R"sql(
(NOT c.relrowsecurity OR r.rolsuper OR r.rolbypassrls
 OR NOT c.relforcerowsecurity AND pg_has_role(r.oid, c.relowner, 'USAGE')
 OR (SELECT admitted AND restriction IS NULL FROM (%s) policies)))sql";

// The commands of a use, as pg_policy abbreviates them. One that changes rows must also find them.
std::string_view CommandsOf(RowUse use) {
  if (use == RowUse::kUpdate) return "rw";
  if (use == RowUse::kDelete) return "rd";
  return use == RowUse::kAll ? "rwd" : "r";
}

std::string PolicyFor(char command, RowUse use, const OutboxTable& table, const std::string& role) {
  const std::string name = use == RowUse::kAll ? "ALL"
                           : command == 'w'    ? "UPDATE"
                           : command == 'd'    ? "DELETE"
                                               : "SELECT";
  return absl::StrFormat(
      "CREATE POLICY %s ON %s FOR %s TO %s USING (true)",
      Identifier(absl::StrCat("walpost_", absl::AsciiStrToLower(name), "_", role)), table.Sql(),
      name, Identifier(role));
}

}  // namespace

std::string SeesEveryRowSql() {
  return absl::StrFormat(kSeesEveryRow, absl::StrFormat(kPolicies, 'r'));
}

absl::StatusOr<std::string> RequireEveryRow(Connection& connection, const OutboxTable& table,
                                            RowUse use) {
  const Connection::Parameters oid = {absl::StrCat(table.oid)};
  ASSIGN_OR_RETURN(const Result active,
                   connection.Query("SELECT row_security_active($1::oid)", oid));
  if (!active[0].Bool(0)) return "row_security = off";

  std::string role;
  std::string restriction;
  std::set<std::string> missing;
  for (const char command : CommandsOf(use)) {
    const std::string query = absl::StrFormat(kOurPolicies, absl::StrFormat(kPolicies, command));
    ASSIGN_OR_RETURN(const Result policies, connection.Query(query, oid));
    if (policies.empty()) return Outage("table %s has just been replaced", Quoted(table.Display()));
    role = policies[0].Text(0);
    if (!policies[0].IsNull(2)) restriction = policies[0].Text(2);
    if (!policies[0].Bool(1)) missing.insert(PolicyFor(command, use, table, role));
  }
  if (restriction.empty() && missing.empty()) return "row_security = on";

  Error error = AccessError("row-level security keeps rows of table %s from role %s",
                            Quoted(table.Display()), Quoted(role));
  if (!restriction.empty()) {
    return error.Detail("The restrictive policy %s applies to the role.", Quoted(restriction))
        .Hint("Run ALTER ROLE %s BYPASSRLS, or leave the role out of that policy.",
              Identifier(role));
  }
  return error.Detail("No policy gives the role every row.")
      .Hint("Run %s; or else ALTER ROLE %s BYPASSRLS.", absl::StrJoin(missing, "; "),
            Identifier(role));
}

}  // namespace walpost::postgres
