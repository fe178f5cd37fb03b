// The security label provider: validates each label, and makes its change known.
#include "policy/labels.hpp"

#include "hooks/hooks.hpp"
#include "pg/encoding.hpp"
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

policy::Difference values_of_change(const ObjectAddress& object, const char* label) {
  const auto in_utf8 = [](const char* text) { return text != nullptr ? pg::to_utf8(text) : ""; };
  const std::string before = in_utf8(pg::call([&] { return GetSecurityLabel(&object, policy::kProvider); }));
  return IsSharedRelation(object.classId) ? policy::difference_of_policies(before, in_utf8(label))
                                          : policy::difference_of_labels(before, in_utf8(label));
}

void on_label(const ObjectAddress* object, const char* label) {
  pg::enter([&] {
    policy::check_label(*object, label);
    const char* name = pg::call([&] { return getObjectIdentity(object, false); });
    session::change_policy(name, change_made_by(*object, label), values_of_change(*object, label));
  });
}

}  // namespace

void install_label_provider() {
  pg::call([] { register_label_provider(policy::kProvider, on_label); });
}

}  // namespace copilot_guard::hooks
