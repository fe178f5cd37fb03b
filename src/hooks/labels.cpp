// The security label provider: validates each label, and makes its change known.
#include "policy/labels.hpp"

#include "hooks/hooks.hpp"
#include "policy/names.hpp"
#include "session/changes.hpp"

extern "C" {
#include "commands/seclabel.h"
}

namespace copilot_guard::hooks {
namespace {

void on_label(const ObjectAddress* object, const char* label) {
  pg::enter([&] {
    policy::check_label(*object, label);
    // An owner's word on an object also ends what is remembered of its name.
    if (const auto name = policy::name_of(*object)) policy::forget(*name);
    session::change_label(*object, label);
  });
}

}  // namespace

void install_label_provider() {
  pg::call([] { register_label_provider(policy::kProvider, on_label); });
}

}  // namespace copilot_guard::hooks
