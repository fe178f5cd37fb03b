#include "pg/datum.hpp"

#include "pg/encoding.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::pg {

const char* text_of(Datum value) {
  return call([&] { return text_to_cstring(reinterpret_cast<const ::text*>(DatumGetPointer(value))); });
}

Datum text_datum(std::string_view text) {
  return PointerGetDatum(call([&] { return cstring_to_text_with_len(text.data(), static_cast<int>(text.size())); }));
}

Datum name_datum(const std::string& name) {
  return call([&] { return DirectFunctionCall1(namein, CStringGetDatum(name.c_str())); });
}

Datum text_array_datum(const std::vector<std::string>& texts) {
  std::vector<Datum> elements;
  elements.reserve(texts.size());
  for (const std::string& text : texts) elements.push_back(text_datum(text));
  return PointerGetDatum(call([&] {
    return construct_array(elements.data(), static_cast<int>(elements.size()), TEXTOID, -1, false, TYPALIGN_INT);
  }));
}

std::vector<std::string_view> strings_in(Datum value, Oid type) {
  Datum* elements = &value;
  bool* nulls = nullptr;
  int count = 1;
  const Oid output = call([&] {
    if (const Oid element_type = get_base_element_type(type); OidIsValid(element_type)) {
      int16 length = 0;
      bool by_value = false;
      char alignment = 0;
      get_typlenbyvalalign(type = element_type, &length, &by_value, &alignment);
      deconstruct_array(DatumGetArrayTypeP(value), type, length, by_value, alignment, &elements, &nulls, &count);
    }
    Oid function = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &function, &is_varlena);
    return function;
  });
  std::vector<std::string_view> strings;
  for (int index = 0; index < count; ++index) {
    if (nulls == nullptr || !nulls[index])
      strings.emplace_back(call([&] { return OidOutputFunctionCall(output, elements[index]); }));
  }
  return strings;
}

Datum jsonb_datum(const std::string& json) {
  return call([&] {
    const char* converted = pg_any_to_server(json.c_str(), static_cast<int>(json.size()), PG_UTF8);
    return DirectFunctionCall1(jsonb_in, CStringGetDatum(converted));
  });
}

std::string json_of(Datum jsonb) {
  return to_utf8(DatumGetCString(call([&] { return DirectFunctionCall1(jsonb_out, jsonb); })));
}

}  // namespace copilot_guard::pg
