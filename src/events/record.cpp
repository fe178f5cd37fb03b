#include "events/record.hpp"

#include "events/activity.hpp"
#include "events/statement_text.hpp"
#include "events/store/store.hpp"
#include "pg/encoding.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "access/xact.h"
#include "commands/dbcommands.h"
#include "libpq/libpq-be.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::events {
namespace {

char* end_user_setting;

void name_unguarded_session(Event& event) {
  if (!IsTransactionState() || !OidIsValid(MyDatabaseId)) return;
  event.role = field(pg::call([] { return GetUserNameFromId(GetOuterUserId(), true); }));
  event.database = field(pg::call([] { return get_database_name(MyDatabaseId); }));
}

}  // namespace

std::string field(std::string_view text) {
  constexpr std::size_t kLongestField = 256;
  return pg::to_utf8(pg::clip(text, kLongestField));
}

std::string field(const char* text) {
  return text != nullptr ? field(std::string_view(text)) : "";
}

const char* client_address() {
  return MyProcPort != nullptr ? MyProcPort->remote_host : nullptr;
}

const char* current_statement() {
  return debug_query_string;
}

Event describe(const Actor* actor, const Occurrence& occurrence) {
  Event event;
  event.time = time_now();
  event.action = occurrence.action;
  event.rule = occurrence.rule;
  event.severity = occurrence.severity;
  if (actor != nullptr) {
    event.role = field(actor->role);
    event.database = field(actor->database);
    event.totals = actor->totals;
  } else {
    name_unguarded_session(event);
  }
  event.end_user = field(end_user());
  event.application_name = field(application_name);
  event.client_addr = field(client_address());
  event.pid = MyProcPid;
  event.object = field(occurrence.object);
  if (occurrence.statement != nullptr) event.statement = pg::to_utf8(without_values(occurrence.statement));
  return event;
}

void publish(const Event& event) {
  count_event(event, store(event));
  const std::string json = to_json(event);
  pg::call([&] {
    ereport(LOG_SERVER_ONLY, errmsg_internal("copilot_guard: %s", json.c_str()), errhidestmt(true),
            errhidecontext(true));
  });
}

void define_end_user_setting() {
  pg::call([] {
    DefineCustomStringVariable(policy::kEndUserSetting, "The person on whose behalf a guarded role is querying.",
                               "Rate limits are kept per end user, and events name it.", &end_user_setting, "",
                               PGC_USERSET, 0, nullptr, nullptr, nullptr);
  });
}

std::string_view end_user() {
  return end_user_setting != nullptr && *end_user_setting != '\0' ? end_user_setting : std::string_view("");
}

}  // namespace copilot_guard::events
