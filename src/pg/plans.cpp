#include "pg/plans.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "utils/fmgrprotos.h"
#include "utils/syscache.h"
}

namespace copilot_guard::pg {

const RangeTblEntry* scanned_entry(const PlannedStmt* statement, const Plan* plan) {
  switch (nodeTag(plan)) {
    case T_BitmapHeapScan:
    case T_CteScan:
    case T_ForeignScan:
    case T_FunctionScan:
    case T_IndexOnlyScan:
    case T_IndexScan:
    case T_SampleScan:
    case T_SeqScan:
    case T_TableFuncScan:
    case T_TidRangeScan:
    case T_TidScan:
    case T_ValuesScan:
    case T_WorkTableScan: {
      const int number = static_cast<int>(reinterpret_cast<const Scan*>(plan)->scanrelid);
      return number > 0 ? numbered<RangeTblEntry>(statement->rtable, number) : nullptr;
    }
    default:
      return nullptr;
  }
}

bool is_filtering_window([[maybe_unused]] const Plan* plan) {
#if PG_VERSION_NUM >= 150000
  const auto* window = NODE_AS(WindowAgg, plan);
  return window != nullptr && window->runCondition != NIL;
#else
  return false;
#endif
}

std::int64_t counted_table_rows(Oid table) {
  return DatumGetInt64(call([&] { return DirectFunctionCall1(pg_stat_get_live_tuples, ObjectIdGetDatum(table)); }));
}

std::optional<double> estimated_table_rows(Oid table) {
  const double rows = call([&] {
    HeapTuple row = SearchSysCache1(RELOID, table);
    if (row == nullptr) return -1.0F;
    const float4 tuples = reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->reltuples;
    ReleaseSysCache(row);
    return tuples;
  });
  return rows >= 0 ? std::optional(rows) : std::nullopt;
}

}  // namespace copilot_guard::pg
