// The security label provider: validates each label, and makes its change known.
#include "policy/labels.hpp"

#include "hooks/hooks.hpp"
#include "session/changes.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "commands/seclabel.h"
}

namespace copilot_guard::hooks {
namespace {

void on_label(const ObjectAddress* object, const char* label) {
  pg::enter([&] {
    policy::check_label(*object, label);
    const char* name = pg::call([&] { return getObjectIdentity(object, false); });
    const bool is_word = label != nullptr && !IsSharedRelation(object->classId);
    session::change_policy(name, is_word ? label : label != nullptr ? "guarded" : "unlabelled");
  });
}

}  // namespace

void install_label_provider() {
  pg::call([] { register_label_provider(policy::kProvider, on_label); });
}

}  // namespace copilot_guard::hooks
