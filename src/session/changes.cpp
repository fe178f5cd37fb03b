#include "session/changes.hpp"

#include "pg/encoding.hpp"
#include "policy/label_index.hpp"
#include "policy/labels.hpp"
#include "session/plans.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "catalog/pg_shseclabel.h"
#include "commands/seclabel.h"
#include "utils/syscache.h"
}

namespace copilot_guard::session {
namespace {

using analysis::Subject;

void roles_changed() noexcept {
  ++current.role_changes;
  current.guard_is_current = false;
}

void policy_changed() noexcept {
  roles_changed();
  policy::outdate_label_index();
  current.roles.by_oid.clear();
  current.roles.canaries = nullptr;
  for (Roles::Policy& policy : current.roles.policies) policy.label.reset();
  outdate_all_plans();
}

void tell_caches(Subject subject, std::uint32_t number) noexcept {
  current.readings.forget();
  for (const Roles::Policy& policy : current.roles.policies) {
    if (const auto knowledge = policy.knowledge.lock()) knowledge->note_change(subject, number);
  }
}

void on_relation_change(Datum /*unused*/, Oid relation) {
  const auto& canaries = current.roles.canaries;
  if (relation == InvalidOid || relation == SharedSecLabelRelationId || (canaries && relation == canaries->table())) {
    policy_changed();
    return tell_caches(Subject::relation, 0);
  }
  tell_caches(Subject::relation, relation);
}

void on_row_change(Datum /*unused*/, int cache, uint32 hash) {
  if (cache == NAMESPACEOID) return tell_caches(Subject::schema, hash);
  if (cache == AUTHOID) {
    std::erase_if(current.roles.by_oid, [&](const auto& known) { return hash == 0 || known.second.hash == hash; });
    return roles_changed();
  }
  if (is_revocation(hash)) return;
  current.functions_changed = true;
  tell_caches(Subject::function, hash);
}

void on_transaction_event(XactEvent event, void* /*unused*/) {
  if (block.policy_changes.empty()) return;
  // The commit of a prepared transaction happens in another session, which would know nothing of the change.
  if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE) {
    pg::best_effort([] {
      for (const auto& change : block.policy_changes) events::publish(change.second);
    });
  } else if (event != XACT_EVENT_ABORT) {
    return;
  }
  block.policy_changes.clear();
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId /*parent*/, void* /*unused*/) {
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  while (!block.policy_changes.empty() && block.policy_changes.back().first >= own) block.policy_changes.pop_back();
}

const char* change_made_by(const ObjectAddress& object, const char* label) {
  if (label == nullptr) return "unlabelled";
  if (IsSharedRelation(object.classId)) return "guarded";
  return strchr(label, '{') != nullptr ? "restricted" : label;
}

policy::Difference values_of_change(const ObjectAddress& object, const char* label) {
  const auto in_utf8 = [](const char* text) { return text != nullptr ? pg::to_utf8(text) : ""; };
  const std::string before = in_utf8(pg::call([&] { return GetSecurityLabel(&object, policy::kProvider); }));
  return IsSharedRelation(object.classId) ? policy::difference_of_policies(before, in_utf8(label))
                                          : policy::difference_of_labels(before, in_utf8(label));
}

}  // namespace

void listen_for_changes() {
  pg::call([] {
    CacheRegisterRelcacheCallback(on_relation_change, 0);
    for (const int cache : {AUTHOID, PROCOID, NAMESPACEOID}) CacheRegisterSyscacheCallback(cache, on_row_change, 0);
  });
}

void outdate_all_verdicts() {
  // Invalidating this one shared catalog is the signal: other roles keep their cached relations and plans.
  pg::call([] { CacheInvalidateRelcacheByRelid(SharedSecLabelRelationId); });
}

void change_policy(std::string_view object, std::string_view change, const policy::Difference& values) {
  static const bool follows_transactions = pg::call([] {
    RegisterXactCallback(on_transaction_event, nullptr);
    RegisterSubXactCallback(on_subtransaction_event, nullptr);
    return true;
  });
  (void)follows_transactions;
  outdate_all_verdicts();
  const events::Occurrence occurrence{events::Action::policy_changed, change, "info", object,
                                      events::current_statement()};
  events::Event event = events::describe(nullptr, occurrence);
  event.old_value = values.before;
  event.new_value = values.after;
  block.policy_changes.emplace_back(GetCurrentSubTransactionId(), std::move(event));
}

void change_label(const ObjectAddress& object, const char* label) {
  change_policy(pg::call([&] { return getObjectIdentity(&object, false); }), change_made_by(object, label),
                values_of_change(object, label));
}

}  // namespace copilot_guard::session
