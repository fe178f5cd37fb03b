// The security label provider: validates each label, and makes its change known.
#include "policy/labels.hpp"

#include <vector>

#include "events/record.hpp"
#include "hooks/hooks.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "commands/seclabel.h"
}

namespace copilot_guard::hooks {
namespace {

struct UncommittedChange {
  SubTransactionId subtransaction;
  events::Event event;
};
std::vector<UncommittedChange> uncommitted;

void on_transaction_event(XactEvent event, void* /*unused*/) {
  if (uncommitted.empty()) return;
  // The commit of a prepared transaction happens in another session, which would know nothing of the change.
  if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE) {
    pg::best_effort([] {
      for (const UncommittedChange& change : uncommitted) events::publish(change.event);
    });
  } else if (event != XACT_EVENT_ABORT) {
    return;
  }
  uncommitted.clear();
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId /*parent*/, void* /*unused*/) {
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  while (!uncommitted.empty() && uncommitted.back().subtransaction >= own) uncommitted.pop_back();
}

void on_label(const ObjectAddress* object, const char* label) {
  pg::enter([&] {
    policy::check_label(*object, label);
    const char* name = pg::call([&] { return getObjectIdentity(object, false); });
    const bool is_word = label != nullptr && !IsSharedRelation(object->classId);
    change_policy(name, is_word ? label : label != nullptr ? "guarded" : "unlabelled");
  });
}

}  // namespace

void change_policy(std::string_view object, std::string_view change) {
  static bool follows_transactions = false;
  if (!follows_transactions) {
    pg::call([] {
      RegisterXactCallback(on_transaction_event, nullptr);
      RegisterSubXactCallback(on_subtransaction_event, nullptr);
    });
    follows_transactions = true;
  }
  policy::announce_policy_change();
  const events::Occurrence occurrence{events::Action::policy_changed, change, "info", object,
                                      events::current_statement()};
  uncommitted.push_back({GetCurrentSubTransactionId(), events::describe(nullptr, occurrence)});
}

void install_label_provider() {
  pg::call([] { register_label_provider(policy::kProvider, on_label); });
}

}  // namespace copilot_guard::hooks
