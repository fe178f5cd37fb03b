// The C++ behind forget_restriction, and behind a restore of remembered names.
#include "pg/datum.hpp"
#include "pg/nodes.hpp"
#include "policy/labels.hpp"
#include "session/changes.hpp"
#include "session/migrations.hpp"

extern "C" {
#include "commands/trigger.h"
#include "executor/spi.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/varlena.h"
}

namespace copilot_guard::api {
namespace {

policy::ObjectName parse_name(const char* written) {
  const List* parts = pg::call([&] { return textToQualifiedNameList(cstring_to_text(written)); });
  if (list_length(parts) > 3) {
    throw pg::Error(ERRCODE_INVALID_NAME, "copilot_guard: a name is schema, schema.relation or schema.relation.column");
  }
  const auto part = [&](int index) { return index < list_length(parts) ? strVal(list_nth(parts, index)) : ""; };
  return {part(0), part(1), part(2)};
}

policy::NamedLabel restored_entry(const TriggerData& trigger) {
  const auto field = [&](int number) -> std::string {
    const char* text =
        pg::call([&] { return SPI_getvalue(trigger.tg_trigtuple, RelationGetDescr(trigger.tg_relation), number); });
    if (text == nullptr) throw pg::Error(ERRCODE_NOT_NULL_VIOLATION, "copilot_guard: a remembered name has no nulls");
    return text;
  };
  policy::NamedLabel entry{{field(1), field(2), field(3)}, field(4)};
  const policy::ObjectName& name = entry.name;
  if (name.schema.empty() || name.schema.starts_with("pg_") || (name.relation.empty() && !name.column.empty()))
    throw pg::Error(ERRCODE_INVALID_NAME, "copilot_guard: " + name.quoted() + " is no name that could be restricted");
  if (policy::read_data_label(entry.label.c_str()).word != policy::Label::restricted)
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "copilot_guard: only a restriction can be remembered");
  return entry;
}

}  // namespace

COPILOT_GUARD_FUNCTION(copilot_guard_forget_restriction) {
  if (PG_ARGISNULL(0)) throw pg::Error(ERRCODE_NULL_VALUE_NOT_ALLOWED, "copilot_guard: the name must not be null");
  pg::call([] { PreventCommandIfReadOnly("forget_restriction()"); });
  const policy::ObjectName name = parse_name(pg::text_of(PG_GETARG_DATUM(0)));
  const std::string quoted = name.quoted();
  if (policy::forget(name)) {
    session::change_policy(quoted, "forgotten");
    PG_RETURN_BOOL(true);
  }
  const char* hint = policy::holder_of(name)
                         ? "An object has this name. If it is restricted, remove its label."
                         : "Write the name as copilot_guard.remembered_names has it, with its schema.";
  pg::call([&] {
    ereport(WARNING, errmsg("copilot_guard: the name %s is not remembered", quoted.c_str()), errhint("%s", hint));
  });
  PG_RETURN_BOOL(false);
}

COPILOT_GUARD_FUNCTION(copilot_guard_restore_name) {
  const auto* trigger = CALLED_AS_TRIGGER(fcinfo) ? reinterpret_cast<const TriggerData*>(fcinfo->context) : nullptr;
  if (trigger == nullptr || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
      RelationGetRelid(trigger->tg_relation) != policy::own_table("_remembered"))
    throw std::logic_error("_restore_name is the row trigger of _remembered");
  session::restrict_name(restored_entry(*trigger));
  return PointerGetDatum(nullptr);
}

}  // namespace copilot_guard::api
