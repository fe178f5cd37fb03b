#include "pg/plans.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_statistic.h"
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

std::optional<double> distinct_values(Oid table, AttrNumber column) {
  const double stated = call([&] {
    HeapTuple row = SearchSysCache3(STATRELATTINH, table, Int16GetDatum(column), BoolGetDatum(false));
    if (row == nullptr) return 0.0F;
    const float4 distinct = reinterpret_cast<Form_pg_statistic>(GETSTRUCT(row))->stadistinct;
    ReleaseSysCache(row);
    return distinct;
  });
  // A negative figure is a share of the rows.
  const double count = stated < 0 ? -stated * estimated_table_rows(table).value_or(0) : stated;
  return count > 0 ? std::optional(count) : std::nullopt;
}

Oid user_of([[maybe_unused]] const PlannedStmt* statement, const ForeignScan* scan) {
#if PG_VERSION_NUM >= 160000
  const Oid user = scan->checkAsUser;
#else
  const Oid user = numbered<RangeTblEntry>(statement->rtable, bms_next_member(scan->fs_relids, -1))->checkAsUser;
#endif
  return OidIsValid(user) ? user : GetUserId();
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
