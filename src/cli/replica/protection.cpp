#include "cli/replica/protection.hpp"

#include <fmt/core.h>

#include "cli/escape.hpp"
#include "cli/policy/plan.hpp"
#include "cli/policy/print.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli::replica {
namespace {

using Entries = std::vector<PolicyFile::Entry>;

constexpr const char* look_up_query = R"(
SELECT entry ->> 1, coalesce(n.nspname, ''), coalesce(c.relname, ''), coalesce(a.attname, '')
FROM jsonb_array_elements($1) entry CROSS JOIN copilot_guard._look_up_label(entry ->> 0, entry ->> 1, NULL) found
LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (found.class, found.id) LEFT JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.oid, found.part) WHERE found.id IS NOT NULL)";

PolicyFile::Entry entry_for(const std::string& kind, const std::string& name, const Label& label = {}) {
  return {{std::make_shared<const Path>("the replica's own labels"), 1, name, nullptr}, kind, label};
}

PolicyFile::Entry entry_for(const Place& place, const Label& label) {
  return entry_for(place.column.empty() ? "relation" : "column", place.sql(), label);
}

// The entries that name something, by their names as written. A schema's or function's place is empty.
std::map<std::string, Place> find_named(Session& target, const Entries& entries) {
  Json names = Json::array();
  for (const PolicyFile::Entry& entry : entries) names.push_back({entry.kind, entry.place.key});
  std::map<std::string, Place> found;
  for (const Row& row : target.rows(look_up_query, {names.dump()})) found[*row[0]] = {*row[1], *row[2], *row[3]};
  return found;
}

std::set<Place> places_named(Session& target, const Entries& entries) {
  std::set<Place> places;
  for (const auto& [name, place] : find_named(target, entries)) places.insert(place);
  return places;
}

std::set<std::string> known_names(Session& target, const PolicyFile& file) {
  std::set<std::string> names;
  for (const Entries* entries : {&file.labels, &file.reviewed}) {
    for (const auto& [name, place] : find_named(target, *entries)) names.insert(name);
  }
  return names;
}

// A longer `readable` does no harm while nobody gains a column by it, which holds for those that are still closed.
bool loosens_what_was_there(const PolicyPlan& plan) {
  const bool has_gains = std::ranges::any_of(plan.effects, &Effect::gains);
  return std::ranges::any_of(plan.differences, [&](const PolicyDifference& difference) {
    return difference.loosens && (has_gains || difference.key != "readable" || difference.entry.empty());
  });
}

}  // namespace

void check_roles(Session& target, const PolicyFile& file, const Scope& scope, std::vector<std::string>& problems) {
  const std::set<std::string> present = target.values("SELECT rolname FROM pg_roles");
  for (const PolicyFile::Role& role : file.roles) {
    if (present.contains(role.place.key) || scope.roles.contains(role.place.key)) continue;
    problems.push_back(role.place.describe(
        fmt::format("the target has no such role; run CREATE ROLE {} LOGIN IN ROLE pg_read_all_data there",
                    shown(identifier(role.place.key)))));
  }
}

std::vector<std::string> password_exposures(Session& target) {
  const char* query = R"(
      SELECT format('role %1$s is in observe mode, which refuses nothing, and may read the source''s password in '
                    'pg_subscription; enforce its policy, or REVOKE pg_read_all_data FROM %1$s and grant it the tables',
                    role)
      FROM copilot_guard.guarded_roles
      WHERE policy ->> 'mode' = 'observe' AND EXISTS (
          SELECT FROM pg_roles r WHERE pg_has_role(role, r.oid, 'MEMBER')
             AND has_column_privilege(r.oid, 'pg_subscription', 'subconninfo', 'SELECT')))";
  const std::set<std::string> found = target.values(query);
  return {found.begin(), found.end()};
}

void warn_of_roles_without_grants(Session& target, const PolicyFile& file) {
  const char* reads = R"(
      SELECT true FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm')
        AND relnamespace <> 'copilot_guard'::regnamespace AND has_any_column_privilege($1::name, oid, 'SELECT') LIMIT 1)";
  for (const PolicyFile::Role& role : file.roles) {
    if (target.holds(reads, {role.place.key})) continue;
    const bool observes = member(role.policy, "mode") == "observe";
    print_line(fmt::format(
        "warning: role {0} is granted nothing on the target; GRANT {1} TO {0} leaves the rest to its policy",
        shown(identifier(role.place.key)), observes ? "SELECT ON ALL TABLES IN SCHEMA public" : "pg_read_all_data"));
  }
}

Protection::Protection(Session& target, PolicyFile file, State& state)
    : target_(target), file_(std::move(file)), state_(state), copying_(tables_closed_for_copy(target)) {
  open_copied_tables(target_, state_);
  unlisted_ = unlisted_places(target_);
  for (const Place& place : unlisted_) set_label(target_, place, {});
  labels_before_ = read_restrictions(target_);
  known_before_ = known_names(target_, file_);
}

void Protection::restore(const Changes& changes, const std::set<Place>& to_copy, Terms terms) {
  file_.lists_remembered &= terms.may_loosen;  // the change itself may have added to them
  drop_outdated_entries();
  const std::set<Place> listed = listed_places();
  close_what_came(changes, terms.closes_new);
  keep_labels_that_moved(terms.may_loosen);

  // First with all of it closed, so that only a loosening of something else counts as one.
  for (const Place& place : unlisted_) set_label(target_, place, unlisted_label);
  apply(unlisted_, terms.may_loosen);
  if (std::erase_if(unlisted_, [&](const Place& place) { return listed.contains(place); }) > 0) apply(unlisted_, true);

  std::set<Place> tables = to_copy;
  for (const Place& table : copying_) {
    if (target_.holds("SELECT to_regclass($1) IS NOT NULL", {changes.follow(table).sql()}))
      tables.insert(changes.follow(table));
  }
  close_for_copy(target_, tables, state_);
}

// A migration must not hold replication up until somebody edits the file. A name that never named anything still does.
void Protection::drop_outdated_entries() {
  const std::set<std::string> known = known_names(target_, file_);
  const std::set<std::string> earlier = std::exchange(state_.outdated, {});
  for (Entries* entries : {&file_.labels, &file_.reviewed}) {
    std::erase_if(*entries, [&](const PolicyFile::Entry& entry) {
      const std::string& name = entry.place.key;
      if (entry.kind.empty() || known.contains(name) || !(known_before_.contains(name) || earlier.contains(name)))
        return false;
      state_.outdated.insert(name);
      print_line("warning: " + entry.place.describe("the source has renamed or dropped it; bring the file up to date"));
      return true;
    });
  }
}

// A table counts as listed with any of its columns.
std::set<Place> Protection::listed_places() {
  Entries entries = file_.labels;
  entries.insert(entries.end(), file_.reviewed.begin(), file_.reviewed.end());
  for (const PolicyFile::Role& role : file_.roles) {
    for (const auto& [table, columns] : member(role.policy, "readable").items()) {
      entries.push_back(entry_for("relation", table));
      for (const Json& column : columns.is_array() ? columns : Json::array()) {
        const std::string name = column;
        if (name.starts_with('"')) entries.push_back(entry_for("column", fmt::format("{}.{}", table, name)));
        for (const std::string& spelling : {name, ascii_lower(name)}) {
          entries.push_back(entry_for("column", fmt::format("{}.{}", table, identifier(spelling))));
        }
      }
    }
  }
  std::set<Place> listed;
  for (const Place& place : places_named(target_, entries)) listed.insert({place, place.whole()});
  return listed;
}

void Protection::close_what_came(const Changes& changes, bool closes_new) {
  std::set<Place> closed = closes_new ? changes.brought : std::set<Place>();
  for (const Place& place : unlisted_) closed.insert(changes.follow(place));
  // A role's lists go by name, and a schema may be restricted.
  const bool has_lists = target_.holds(R"(SELECT true FROM copilot_guard.guarded_roles
                                          WHERE policy -> 'readable' <> 'null' OR policy -> 'deny_relations' <> '[]')");
  for (const auto& [old, now] : changes.renamed) {
    if (old.column.empty() && (has_lists || old.schema != now.schema)) closed.insert(now);
  }
  Entries entries;
  for (const Place& place : closed) entries.push_back(entry_for(place, {}));
  unlisted_ = places_named(target_, entries);
}

// A label follows a rename, and the server puts one on what takes a restricted name or leaves a restricted parent.
// Such a one stays until the file has a label for that name, or lists it under `reviewed` and may loosen.
void Protection::keep_labels_that_moved(bool allow_loosening) {
  const std::set<Place> labelled = places_named(target_, file_.labels);
  const std::set<Place> reviewed = places_named(target_, file_.reviewed);
  const std::set<Place> earlier = std::exchange(state_.kept, {});
  for (const auto& [place, label] : read_restrictions(target_)) {
    if (labelled.contains(place) || (allow_loosening && reviewed.contains(place))) continue;
    if (labels_before_.contains(place) && !earlier.contains(place)) continue;
    state_.kept.insert(place);
    unlisted_.erase(place);
    file_.labels.push_back(entry_for(place, label));
    print_line(fmt::format("warning: {} stays restricted, and the policy file lacks its label", shown(place.sql())));
  }
}

void Protection::apply(const std::set<Place>& closed, bool allow_loosening) {
  PolicyFile file = file_;
  const std::map<std::string, Place> named =
      closed.empty() ? std::map<std::string, Place>() : find_named(target_, file.labels);
  std::erase_if(file.labels, [&](const PolicyFile::Entry& entry) {
    return named.contains(entry.place.key) && closed.contains(named.at(entry.place.key));
  });
  for (const Place& place : closed) file.labels.push_back(entry_for(place, unlisted_label));

  const Ask ask = [&](std::string_view, const std::string& sql, const std::vector<std::string>& parameters) {
    return target_.rows(sql, parameters);
  };
  lock_policy(ask);
  const PolicyPlan plan = plan_policy(ask, file);
  if (!allow_loosening && loosens_what_was_there(plan)) {
    print_plan(plan);
    throw SetupError(
        "the file would loosen the target's policy, so nothing was changed; pass --allow-loosening if you mean it");
  }
  apply_policy(ask, file, plan);
}

}  // namespace copilot_guard::cli::replica
