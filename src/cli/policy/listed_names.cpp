#include "cli/policy/listed_names.hpp"

#include <fmt/core.h>

namespace copilot_guard::cli {
namespace {

constexpr const char* unknown_names_sql = R"(
    SELECT key, kind, object,
           kind <> 'function'
           AND (key, object) NOT IN (
               SELECT u.key, u.object FROM copilot_guard.guarded_roles g, copilot_guard._unknown_names(g.policy) u
               WHERE g.role = quote_ident($1)::regrole)
           AND NOT EXISTS (
               SELECT FROM pg_shdepend s JOIN pg_database d ON d.oid = s.dbid AND d.datname <> current_database()
               WHERE s.refclassid = 'pg_authid'::regclass AND pg_has_role($1::name, s.refobjid, 'USAGE'))
    FROM copilot_guard._unknown_names($2) ORDER BY key, object COLLATE "C")";

constexpr const char* piece_with_name_sql = R"(
    SELECT number - 1 FROM jsonb_array_elements($1) WITH ORDINALITY AS piece (policy, number)
    WHERE policy ? $2 AND $3 IN (SELECT object FROM copilot_guard._unknown_names(policy)) LIMIT 1)";

const YamlValue& place_of_name(const Ask& ask, const PolicyFile::Role& role, const std::string& key,
                               const std::string& object) {
  Json policies = Json::array();
  for (const PolicyFile::Piece& piece : role.pieces) policies.push_back(piece.policy);
  const std::vector<Row> found = ask("find the line", piece_with_name_sql, {policies.dump(), key, object});
  return found.empty() ? role.place : role.pieces.at(std::stoul(found[0].at(0).value_or("0"))).place;
}

}  // namespace

std::vector<std::string> check_listed_names(const Ask& ask, const PolicyFile& file, bool allow_unknown) {
  std::vector<std::string> notes;
  for (const PolicyFile::Role& role : file.roles) {
    for (const Row& row : ask("check the roles' lists", unknown_names_sql, {role.place.key, role.policy.dump()})) {
      const std::string key = row[0].value_or("");
      const std::string object = row[2].value_or("");
      const std::string problem = fmt::format("the {} {} does not exist", row[1].value_or(""), object);
      if (row[3] == "t" && !allow_unknown) {
        place_of_name(ask, role, key, object)
            .fail(problem + "; pass --allow-unknown-names if it is meant for later, or for another database");
      }
      notes.push_back(fmt::format("role {}: {}: {} here", role.place.key, key, problem));
    }
  }
  return notes;
}

}  // namespace copilot_guard::cli
