#include "pg/result_rows.hpp"

#include <algorithm>

#include "pg/boundary.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"
}

namespace copilot_guard::pg {
namespace {

std::string from_utf8(std::string text) {
  std::ranges::replace(text, '\0', '?');
  const int encoding = GetDatabaseEncoding();
  const bool is_ascii = std::ranges::none_of(text, [](char byte) { return IS_HIGHBIT_SET(byte); });
  if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII || is_ascii) return text;
  const Oid conversion = call([&] { return FindDefaultConversionProc(PG_UTF8, encoding); });
  auto* bytes = reinterpret_cast<unsigned char*>(text.data());
  std::vector<unsigned char> buffer(text.size() * MAX_CONVERSION_GROWTH + 1);
  std::string converted;
  for (std::size_t done = 0; done < text.size(); done += pg_utf_mblen(bytes + done)) {
    if (OidIsValid(conversion)) {
      done += call([&] {
        return pg_do_encoding_conversion_buf(conversion, PG_UTF8, encoding, bytes + done, text.size() - done,
                                             buffer.data(), buffer.size(), true);
      });
      converted += reinterpret_cast<const char*>(buffer.data());
      if (done == text.size()) break;
    }
    converted += IS_HIGHBIT_SET(text[done]) ? '?' : text[done];
  }
  return converted;
}

TupleDesc result_columns(FunctionCallInfo fcinfo) {
  return call([&] {
    TupleDesc columns = nullptr;
    if (get_call_result_type(fcinfo, nullptr, &columns) != TYPEFUNC_COMPOSITE) elog(ERROR, "result must be a row");
    return BlessTupleDesc(columns);
  });
}

HeapTuple form_tuple(TupleDesc columns, const Row& row) {
  if (std::cmp_not_equal(columns->natts, row.size())) {
    throw Error(ERRCODE_DATATYPE_MISMATCH, "the function is declared with other columns than the library returns");
  }
  return call([&] {
    auto* values = static_cast<Datum*>(palloc(row.size() * sizeof(Datum)));
    auto* nulls = static_cast<bool*>(palloc(row.size() * sizeof(bool)));
    for (std::size_t i = 0; i < row.size(); ++i) {
      values[i] = row[i].value_or(0);
      nulls[i] = !row[i];
    }
    return heap_form_tuple(columns, values, nulls);
  });
}

}  // namespace

Field bigint_field(std::int64_t number) {
  return call([&] { return Int64GetDatum(number); });
}

Field utf8_field(std::string utf8) {
  if (utf8.empty()) return std::nullopt;
  const std::string text = from_utf8(std::move(utf8));
  return call([&] { return CStringGetTextDatum(text.c_str()); });
}

Datum single_row(FunctionCallInfo fcinfo, const Row& row) {
  HeapTuple tuple = form_tuple(result_columns(fcinfo), row);
  return call([&] { return HeapTupleGetDatum(tuple); });
}

ResultRows::ResultRows(FunctionCallInfo fcinfo)
    : result_(reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)),
      row_memory_(call([] { return AllocSetContextCreate(CurrentMemoryContext, "row", ALLOCSET_DEFAULT_SIZES); })) {
  if (result_ == nullptr || !IsA(result_, ReturnSetInfo) || (result_->allowedModes & SFRM_Materialize) == 0) {
    throw Error(ERRCODE_FEATURE_NOT_SUPPORTED, "set-valued function called in context that cannot accept a set");
  }
  MemoryContext const outer = MemoryContextSwitchTo(result_->econtext->ecxt_per_query_memory);
  const bool random_access = (result_->allowedModes & SFRM_Materialize_Random) != 0;
  result_->returnMode = SFRM_Materialize;
  result_->setDesc = result_columns(fcinfo);
  result_->setResult = call([&] { return tuplestore_begin_heap(random_access, false, work_mem); });
  MemoryContextSwitchTo(outer);
}

void ResultRows::add(const std::function<Row()>& make_row) {
  MemoryContext const outer = MemoryContextSwitchTo(row_memory_);
  HeapTuple tuple = form_tuple(result_->setDesc, make_row());
  MemoryContextSwitchTo(outer);
  call([&] { tuplestore_puttuple(result_->setResult, tuple); });
  MemoryContextReset(row_memory_);
}

}  // namespace copilot_guard::pg
