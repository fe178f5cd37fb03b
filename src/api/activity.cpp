// The rows of the view `activity`.
#include "events/activity.hpp"

#include "pg/catalog_scan.hpp"
#include "pg/datum.hpp"
#include "pg/result_rows.hpp"
#include "policy/labels.hpp"
#include "text/rules.hpp"

extern "C" {
#include "catalog/pg_authid.h"
#include "catalog/pg_shseclabel.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
}

namespace copilot_guard::api {
namespace {

using events::Totals;

void require_right_to_see_activity() {
  const Datum view = pg::text_datum("copilot_guard.activity");
  const Datum privilege = pg::text_datum("SELECT");
  if (DatumGetBool(pg::call([&] { return DirectFunctionCall2(has_table_privilege_name, view, privilege); }))) return;
  throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for view activity");
}

std::map<Oid, std::string> labels_of_roles() {
  std::map<Oid, std::string> labels;
  pg::scan_catalog(SharedSecLabelRelationId, InvalidOid, {{Anum_pg_shseclabel_classoid, F_OIDEQ, AuthIdRelationId}},
                   [&](const pg::CatalogRow& row) {
                     if (std::string_view(row.text(Anum_pg_shseclabel_provider)) != policy::kProvider) return;
                     labels[DatumGetObjectId(row.value(Anum_pg_shseclabel_objoid))] =
                         row.text(Anum_pg_shseclabel_label);
                   });
  return labels;
}

// A policy that cannot be read must not take the other roles' figures with it.
std::pair<const char*, bool> mode_and_recording(const std::string& label) {
  try {
    const policy::Policy policy = policy::parse_policy(label);
    return {policy.observe ? "observe" : "enforce", policy.record_reads};
  } catch (const policy::InvalidPolicy&) {
    return {"unreadable", false};
  }
}

// A copy of the totals, to which those of further roles can be added.
struct Figures {
  std::int64_t queries = 0, rows = 0, bytes = 0, microseconds = 0, truncated = 0, lost_events = 0, lost_reads = 0;
  std::map<std::string, std::int64_t> refused, observed;

  void add(const Totals& totals) {
    queries += totals.queries;
    rows += totals.rows;
    bytes += totals.bytes;
    microseconds += totals.microseconds;
    truncated += totals.truncated;
    lost_events += totals.lost_events;
    lost_reads += totals.lost_reads;
    for (std::size_t rule = 0; rule < totals.refused.size(); ++rule) {
      if (totals.refused[rule] > 0) refused[name_of(static_cast<text::Rule>(rule))] += totals.refused[rule];
      if (totals.observed[rule] > 0) observed[name_of(static_cast<text::Rule>(rule))] += totals.observed[rule];
    }
  }
  bool operator==(const Figures&) const = default;
};

Datum counts_by_rule(const std::map<std::string, std::int64_t>& counts) {
  std::string members;
  for (const auto& [rule, count] : counts)
    members += (members.empty() ? "" : ",") + events::to_json(rule) + ":" + std::to_string(count);
  return pg::jsonb_datum("{" + members + "}");
}

void add_activity(pg::ResultRows& rows, const char* role, const std::string* label, const Figures& figures) {
  const auto [mode, records] = label != nullptr ? mode_and_recording(*label) : std::pair("unguarded", false);
  rows.add([&, mode = mode, records = records]() -> pg::Row {
    return {role != nullptr ? pg::Field(pg::name_datum(role)) : std::nullopt,
            role != nullptr ? pg::Field(pg::text_datum(mode)) : std::nullopt,
            BoolGetDatum(records),
            pg::bigint_field(figures.queries),
            pg::bigint_field(figures.rows),
            pg::bigint_field(figures.bytes),
            pg::call([&] { return Float8GetDatum(static_cast<double>(figures.microseconds) / 1000); }),
            counts_by_rule(figures.refused),
            counts_by_rule(figures.observed),
            pg::bigint_field(figures.truncated),
            pg::bigint_field(figures.lost_events),
            pg::bigint_field(figures.lost_reads),
            pg::bigint_field(events::totals_began())};
  });
}

void list_activity(pg::ResultRows& rows) {
  const std::map<Oid, std::string> labels = labels_of_roles();
  std::map<Oid, std::vector<const Totals*>> roles;
  for (const auto& guarded : labels) roles.try_emplace(guarded.first);
  for (const Totals& totals : events::all_totals()) {
    if (totals.role != InvalidOid) roles[totals.role].push_back(&totals);
  }
  Figures others;
  others.add(events::other_totals());
  for (const auto& [oid, places] : roles) {
    const char* name = pg::call([role = oid] { return GetUserNameFromId(role, true); });
    Figures own;
    for (const Totals* totals : places) (name != nullptr ? own : others).add(*totals);
    const auto label = labels.find(oid);
    if (name != nullptr && (label != labels.end() || own != Figures()))
      add_activity(rows, name, label != labels.end() ? &label->second : nullptr, own);
  }
  if (others != Figures()) add_activity(rows, nullptr, nullptr, others);
}

}  // namespace

COPILOT_GUARD_FUNCTION(copilot_guard_activity) {
  require_right_to_see_activity();
  pg::ResultRows rows(fcinfo);
  list_activity(rows);
  return 0;
}

}  // namespace copilot_guard::api
