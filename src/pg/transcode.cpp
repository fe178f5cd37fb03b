#include "pg/transcode.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "pg/boundary.hpp"

extern "C" {
#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "mb/pg_wchar.h"
}

namespace copilot_guard::pg {
namespace {

// Null for MULE_INTERNAL, which has no conversion to or from UTF-8.
struct Conversions {
  PGFunction to_utf8;
  PGFunction from_utf8;
};
std::optional<Conversions> conversions;

// Only the built-in one: a role chooses its own search_path.
PGFunction find_conversion(int from, int to) {
  return call([&]() -> PGFunction {
    const Oid procedure = FindDefaultConversion(PG_CATALOG_NAMESPACE, from, to);
    if (!OidIsValid(procedure)) return nullptr;
    FmgrInfo function;
    fmgr_info(procedure, &function);
    return function.fn_addr;
  });
}

std::string transcode(std::string text, int from, int to) {
  std::ranges::replace(text, '\0', '?');
  if (!encoding_lacks_characters() || std::ranges::none_of(text, [](char byte) { return IS_HIGHBIT_SET(byte); })) {
    return text;
  }
  load_conversions();
  const PGFunction convert = to == PG_UTF8 ? conversions->to_utf8 : conversions->from_utf8;
  std::vector<char> buffer(text.size() * MAX_CONVERSION_GROWTH + 1);
  std::string converted;
  for (std::size_t done = 0; done < text.size(); done += pg_encoding_mblen(from, text.data() + done)) {
    if (convert != nullptr) {
      // With the last argument it stops at a character that it cannot convert, and raises nothing.
      done += DatumGetInt32(DirectFunctionCall6(
          convert, Int32GetDatum(from), Int32GetDatum(to), CStringGetDatum(text.data() + done),
          CStringGetDatum(buffer.data()), Int32GetDatum(static_cast<int32>(text.size() - done)), BoolGetDatum(true)));
      converted += buffer.data();
      if (done == text.size()) break;
    }
    converted += IS_HIGHBIT_SET(text[done]) ? '?' : text[done];
  }
  return converted;
}

}  // namespace

void load_conversions() {
  if (conversions || !encoding_lacks_characters()) return;
  conversions = {find_conversion(GetDatabaseEncoding(), PG_UTF8), find_conversion(PG_UTF8, GetDatabaseEncoding())};
}

std::string transcode_to_utf8(std::string_view text) {
  return transcode(std::string(text), GetDatabaseEncoding(), PG_UTF8);
}

std::string transcode_from_utf8(std::string_view utf8) {
  return transcode(std::string(utf8), PG_UTF8, GetDatabaseEncoding());
}

bool encoding_lacks_characters() {
  return GetDatabaseEncoding() != PG_UTF8 && GetDatabaseEncoding() != PG_SQL_ASCII;
}

}  // namespace copilot_guard::pg
