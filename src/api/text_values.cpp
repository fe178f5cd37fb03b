#include "api/text_values.hpp"

#include "events/record.hpp"
#include "pg/datum.hpp"
#include "pg/transcode.hpp"
#include "session/guard.hpp"

extern "C" {
#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::api {

std::size_t bytes_of(Datum value) {
  return toast_raw_datum_size(value) - VARHDRSZ;
}

void require_at_most(std::size_t amount, std::size_t limit, const std::string& what, const char* unit) {
  if (amount <= limit) return;
  throw pg::Error(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "copilot_guard: " + what + " has " + std::to_string(amount) + " " +
                                                      unit + ", and the limit is " + std::to_string(limit));
}

std::string text_argument(FunctionCallInfo fcinfo, int number, const char* name) {
  if (PG_ARGISNULL(number)) return {};
  require_at_most(bytes_of(PG_GETARG_DATUM(number)), max_text_bytes, std::string("the ") + name, "bytes");
  return pg::transcode_to_utf8(pg::text_of(PG_GETARG_DATUM(number)));
}

std::vector<Datum> array_argument(FunctionCallInfo fcinfo, int number, const char* name, std::size_t limit) {
  if (PG_ARGISNULL(number)) return {};
  ArrayType* array = pg::call([&] { return PG_GETARG_ARRAYTYPE_P(number); });
  require_at_most(pg::call([&] { return ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)); }), limit,
                  std::string("the list of ") + name, "entries");
  ArrayIterator iterator = pg::call([&] { return array_create_iterator(array, 0, nullptr); });
  std::vector<Datum> elements;
  Datum element = 0;
  for (bool is_null = false; array_iterate(iterator, &element, &is_null);) {
    if (!is_null) elements.push_back(element);
  }
  return elements;
}

void require_right_to_call_first_form(FunctionCallInfo fcinfo, const char* types) {
  const std::string name = pg::call([&] { return get_func_name(fcinfo->flinfo->fn_oid); });
  const Datum signature = pg::text_datum("copilot_guard." + name + "(" + types + ")");
  const Datum privilege = pg::text_datum("EXECUTE");
  if (DatumGetBool(pg::call([&] { return DirectFunctionCall2(has_function_privilege_name, signature, privilege); })))
    return;
  throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for function " + name);
}

Datum text_result(std::string_view utf8) {
  return pg::text_datum(pg::transcode_from_utf8(utf8));
}

Datum text_array_result(const std::vector<std::string>& utf8) {
  std::vector<Datum> elements;
  elements.reserve(utf8.size());
  for (const std::string& text : utf8) elements.push_back(text_result(text));
  return PointerGetDatum(pg::call(
      [&] { return construct_array(elements.data(), static_cast<int>(elements.size()), TEXTOID, -1, false, 'i'); }));
}

text::Storable storable_in_database() {
  if (!pg::encoding_lacks_characters()) return {};
  return [](std::string_view utf8) { return pg::transcode_to_utf8(pg::transcode_from_utf8(utf8)) == utf8; };
}

void record_suspicious_text(std::string_view object) {
  events::record(session::active_actor(), {events::Action::noticed, "suspicious_text", "medium", object});
}

void record_injections(const std::vector<std::string>& phrasings) {
  std::string names;
  for (const std::string& name : phrasings) names.append(names.empty() ? "" : ",").append(name);
  if (!names.empty()) record_suspicious_text(names);
}

}  // namespace copilot_guard::api
