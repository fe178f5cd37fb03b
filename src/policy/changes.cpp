#include "policy/changes.hpp"

#include <unordered_set>

#include "policy/session.hpp"

extern "C" {
#include "catalog/pg_shseclabel.h"
#include "utils/inval.h"
#include "utils/plancache.h"
#include "utils/syscache.h"
}

namespace copilot_guard::policy {
namespace {

std::unordered_set<Oid> watched;
Oid canary_table = InvalidOid;

void schema_changed() noexcept {
  ++schema_version;
  if (!watched.empty()) watched.clear();
}

void policy_changed() noexcept {
  ++policy_version;
  schema_changed();
  // Cached plans were judged under the old policy.
  if (session.guard) ResetPlanCache();
}

void on_relation_change(Datum /*unused*/, Oid relation) {
  if (relation == InvalidOid || relation == SharedSecLabelRelationId || relation == canary_table) {
    policy_changed();
  } else if (watched.contains(relation)) {
    schema_changed();
  }
}

void on_row_change(Datum /*unused*/, int cache, uint32 /*hash*/) {
  if (cache == AUTHOID) {
    ++policy_version;
  } else {
    schema_changed();
  }
}

}  // namespace

void listen_for_changes() {
  pg::call([] {
    CacheRegisterRelcacheCallback(on_relation_change, 0);
    for (const int cache : {AUTHOID, PROCOID, NAMESPACEOID}) CacheRegisterSyscacheCallback(cache, on_row_change, 0);
  });
}

// Invalidating this one shared catalog is the signal: other roles keep their cached relations and plans.
void announce_policy_change() {
  pg::call([] { CacheInvalidateRelcacheByRelid(SharedSecLabelRelationId); });
}

void watch_relation(Oid relation) {
  watched.insert(relation);
}

void watch_canary_table(Oid relation) {
  canary_table = relation;
}

}  // namespace copilot_guard::policy
