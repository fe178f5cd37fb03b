#include "cli/policy/from_reads.hpp"

#include <fmt/core.h>

#include "cli/errors.hpp"
#include "cli/period.hpp"

namespace copilot_guard::cli {
namespace {

// A policy holds in every database, so the reads of all count. A name that is gone from this one is left out, or it
// would open whatever takes it. A column is quoted where it would otherwise match another spelling too.
constexpr const char* read_relations_sql = R"(
    WITH seen AS MATERIALIZED (
        SELECT DISTINCT role, database = current_database() AS is_here, named FROM copilot_guard.reads WHERE time >= $1
    ), name AS (
        SELECT DISTINCT role, is_here, s.key AS schema, r.key AS relation, c.name AS attribute
        FROM seen, jsonb_each(named) s, jsonb_each(s.value) r
        LEFT JOIN jsonb_array_elements_text(r.value || '[null]') AS c (name) ON true
    ), listed AS (
        SELECT role, format('%I.%I', schema, relation) AS relation,
               coalesce(jsonb_agg(CASE WHEN attribute COLLATE "C" ~ '[A-Z]|^"|^[*]$' THEN quote_ident(attribute)
                                       ELSE attribute END) FILTER (WHERE attribute IS NOT NULL), '[]') AS columns
        FROM name
        WHERE NOT is_here OR EXISTS (
            SELECT FROM copilot_guard._object_named(array_remove(ARRAY[schema, relation, attribute], NULL)::name[])
            WHERE part >= 0)
        GROUP BY 1, 2
    )
    SELECT role, coalesce((SELECT jsonb_object_agg(relation, columns) FROM listed WHERE role = reader.role), '{}'),
           bool_and(is_here)
    FROM seen AS reader GROUP BY role)";

constexpr const char* start_of_reads_sql =
    "SELECT start, start <= now() FROM coalesce(now() - nullif($1, '')::interval, '-infinity') AS start";
constexpr const char* holes_in_record_sql = R"(
    SELECT EXISTS (SELECT FROM copilot_guard.read_gaps WHERE time >= $1),
           (SELECT date_trunc('minute', min(time)) FROM copilot_guard.reads
            HAVING min(seq) > 1 + (SELECT count(*) FROM copilot_guard.read_gaps) AND min(time) > $1))";

}  // namespace

std::vector<std::string> limit_to_reads(const Ask& ask, const std::string& since, PolicyState& state) {
  const Row period = ask("read --since", start_of_reads_sql, {since}).at(0);
  check_since(since, period[1] == "t");
  const std::string start = period[0].value_or("");
  std::map<std::string, Row> reads;
  for (Row& row : ask("read the record of reads", read_relations_sql, {start})) reads[row[0].value_or("")] = row;

  std::vector<std::string> warnings;
  bool any_recorded = false;
  for (auto& [name, role] : state.roles) {
    if (role.belongs_elsewhere) continue;
    const auto read = reads.find(name);
    const bool records = role.policy.at("record_reads") == true;
    if (!records && read == reads.end()) {
      warnings.push_back(fmt::format("role {} has record_reads off, so its `readable` stays as it is", name));
      continue;
    }
    any_recorded = true;
    role.policy["readable"] = Json::parse(read == reads.end() ? "{}" : read->second[1].value_or(""));
    role.policy = in_order(role.policy);
    if (!records) warnings.push_back(fmt::format("role {} has record_reads off now, so its list may be short", name));
    if (read == reads.end()) {
      warnings.push_back(fmt::format("role {} has no read on record, so its list closes everything", name));
    } else if (read->second[2] != "t") {
      warnings.push_back(fmt::format("the list of role {} includes what it read in other databases", name));
    }
  }
  if (!any_recorded) throw SetupError("no role records its reads; set record_reads to true, and let the app run");
  const Row holes = ask("look for gaps in the record", holes_in_record_sql, {start}).at(0);
  if (holes[0] == "t") warnings.emplace_back("some reads may have gone unrecorded; see copilot_guard.read_gaps");
  if (holes[1]) warnings.push_back(fmt::format("the reads before {} have been rotated out", *holes[1]));
  return warnings;
}

}  // namespace copilot_guard::cli
