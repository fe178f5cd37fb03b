#include "session/decide.hpp"

#include <algorithm>

#include "events/statement_text.hpp"
#include "pg/encoding.hpp"
#include "pg/override.hpp"

extern "C" {
#include "utils/guc.h"
}

namespace copilot_guard::session {
namespace {

using events::Action;
using rules::Violation;

events::Occurrence occurrence(Action action, const Violation& violation, const char* sql = nullptr) {
  const char* severity = action == Action::noticed ? "info" : severity_of(violation.rule);
  return {action, name_of(violation.rule), severity, violation.object, sql};
}

void record(const Guard& guard, Action action, const Violation& violation) {
  events::record(&guard.actor, occurrence(action, violation, events::current_statement()));
}

// One event for each rule and statement.
void observe(const Guard& guard, const Violation& violation) {
  const std::uint32_t bit = 1U << static_cast<unsigned>(violation.rule);
  if ((std::exchange(exchange.observed_rules, exchange.observed_rules | bit) & bit) == 0) {
    record(guard, Action::observed, violation);
  }
}

Action action_of(const Guard& guard) {
  return guard.mode == Mode::observe ? Action::observed : Action::refused;
}

void tell_client(int level, const std::string& message) {
  // A cut result must not pass for a whole one because the client asked for quiet.
  const pg::Override<int> loud(client_min_messages, std::min(client_min_messages, WARNING));
  const pg::Override<bool> warning(statement.warns_client, true);
  pg::call([&] {
    ereport(level, errcode(level == WARNING ? ERRCODE_WARNING : ERRCODE_SUCCESSFUL_COMPLETION),
            errmsg_internal("%s", message.c_str()));
  });
}

}  // namespace

bool holds_here(const Violation& violation) {
  return !(calls.trusted > 0 && violation.spares_trusted_functions()) &&
         !(calls.policy_helper > 0 && violation.spares_policies) &&
         !(calls.owners_helper > 0 && violation.spares_owners_helpers);
}

void decide(const Guard& guard, std::span<const Violation> violations) {
  const Violation* first = nullptr;
  for (const Violation& violation : violations) {
    if (!holds_here(violation)) continue;
    switch (guard.mode) {
      case Mode::enforce:
        record(guard, Action::refused, violation);
        throw Refusal(violation);
      case Mode::observe:
        observe(guard, violation);
        break;
      case Mode::dry_run:
        rules::Violations& listed = guard.dry_run->violations;
        if (std::ranges::find(listed, violation) == listed.end()) listed.push_back(violation);
        if (first == nullptr) first = &violation;
    }
  }
  if (first != nullptr) throw Refusal(*first);
}

// The event is described now, before the rollback clears the end user. Only its statement has to wait.
bool decide_quietly(const Guard& guard, const Violation& violation) {
  const char* sql = events::current_statement();
  exchange.postponed = std::make_unique<Exchange::Postponed>(
      Exchange::Postponed{events::describe(&guard.actor, occurrence(action_of(guard), violation)),
                          sql != nullptr ? std::string(sql, strnlen(sql, events::kStatementBytesRead + 1)) : ""});
  return guard.intervenes();
}

void publish_postponed_event() noexcept {
  const auto postponed = std::move(exchange.postponed);
  if (!postponed) return;
  pg::best_effort([&] {
    postponed->event.statement = pg::to_utf8(events::without_values(postponed->statement.c_str()));
    events::publish(postponed->event);
  });
}

bool decide_without_error(const Guard& guard, const Violation& violation) {
  events::record(&guard.actor, occurrence(action_of(guard), violation));
  return guard.intervenes();
}

bool decide_to_truncate(const Guard& guard, const Violation& violation) {
  if (guard.mode == Mode::observe) {
    observe(guard, violation);
    return false;
  }
  record(guard, Action::truncated, violation);
  tell_client(WARNING, violation.full_message());
  return true;
}

void give_notice(const Guard& guard, const Violation& finding) {
  record(guard, Action::noticed, finding);
  give_notice(guard, finding.full_message());
}

void give_notice(const Guard& guard, const std::string& message) {
  if (guard.intervenes()) tell_client(NOTICE, message);
}

void refuse_unguarded(const Violation& violation) {
  events::record(nullptr, occurrence(Action::refused, violation, events::current_statement()));
  throw Refusal(violation);
}

}  // namespace copilot_guard::session
