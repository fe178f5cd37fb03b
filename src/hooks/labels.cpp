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

const char* change_made_by(const ObjectAddress& object, const char* label) {
  if (label == nullptr) return "unlabelled";
  if (IsSharedRelation(object.classId)) return "guarded";
  return strchr(label, '{') != nullptr ? "restricted" : label;
}

void on_label(const ObjectAddress* object, const char* label) {
  pg::enter([&] {
    policy::check_label(*object, label);
    const char* name = pg::call([&] { return getObjectIdentity(object, false); });
    session::change_policy(name, change_made_by(*object, label));
  });
}

}  // namespace

void install_label_provider() {
  pg::call([] { register_label_provider(policy::kProvider, on_label); });
}

}  // namespace copilot_guard::hooks
