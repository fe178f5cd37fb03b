#include "pg/result_rows.hpp"

#include <utility>

#include "pg/boundary.hpp"
#include "pg/transcode.hpp"

extern "C" {
#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"
}

namespace copilot_guard::pg {
namespace {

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

Field utf8_field(const std::string& utf8) {
  if (utf8.empty()) return std::nullopt;
  const std::string text = transcode_from_utf8(utf8);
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
