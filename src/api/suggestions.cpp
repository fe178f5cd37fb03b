// The C++ behind suggest_restrictions.
#include "api/suggestions.hpp"

#include "pg/catalog.hpp"
#include "pg/datum.hpp"
#include "pg/encoding.hpp"
#include "pg/result_rows.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/syscache.h"
}

namespace copilot_guard::api {
namespace {

struct NamedType {
  NameData name;
  char category;
};

// A type that is gone has no name.
NamedType named_type(Oid type) {
  return pg::call([&] {
    HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
    if (row == nullptr) return NamedType{{}, TYPCATEGORY_UNKNOWN};
    const auto* stated = reinterpret_cast<Form_pg_type>(GETSTRUCT(row));
    const NamedType named{stated->typname, stated->typcategory};
    ReleaseSysCache(row);
    return named;
  });
}

std::span<const text::Signs> signs_argument(FunctionCallInfo fcinfo, int number) {
  if (PG_ARGISNULL(number)) return {};
  return pg::call([&] {
    ArrayType* array = PG_GETARG_ARRAYTYPE_P(number);
    const std::size_t count = ARR_HASNULL(array) ? 0 : ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
    return std::span(reinterpret_cast<const text::Signs*>(ARR_DATA_PTR(array)), count);
  });
}

}  // namespace

std::optional<text::Suspicion> suspect_column(std::string_view table, std::string_view column, Oid type,
                                              std::span<const text::Signs> sample) {
  const NamedType own = named_type(type);
  const Oid base_oid = own.category == TYPCATEGORY_UNKNOWN ? type : pg::base_type_of(type);
  const NamedType base = named_type(base_oid);
  return text::suspect({table, column, base_oid == type ? "" : NameStr(own.name), NameStr(base.name), base.category},
                       sample);
}

}  // namespace copilot_guard::api

COPILOT_GUARD_FUNCTION(copilot_guard_signs_in) {
  using namespace copilot_guard;
  return UInt32GetDatum(copilot_guard::text::signs_in(pg::to_utf8(pg::text_of(PG_GETARG_DATUM(0)))));
}

COPILOT_GUARD_FUNCTION(copilot_guard_suspect_column) {
  using namespace copilot_guard;
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2)) PG_RETURN_NULL();
  const auto found = api::suspect_column(NameStr(*PG_GETARG_NAME(0)), NameStr(*PG_GETARG_NAME(1)), PG_GETARG_OID(2),
                                         api::signs_argument(fcinfo, 3));
  if (!found) PG_RETURN_NULL();
  return pg::single_row(fcinfo, {pg::text_datum(found->reason), pg::text_datum(found->class_name)});
}
