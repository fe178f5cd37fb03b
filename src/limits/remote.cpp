#include "limits/remote.hpp"

#include "pg/catalog.hpp"
#include "pg/plans.hpp"

extern "C" {
#include "executor/executor.h"
#include "foreign/foreign.h"
#include "nodes/nodeFuncs.h"
}

namespace copilot_guard::limits {
namespace {

constexpr const char* kProbe = "SELECT NULL WHERE pg_catalog.set_config('transaction_read_only', 'on', true) IS NULL";

bool uses_postgres_fdw(Oid server) {
  const Oid handler = pg::call([&] { return GetForeignDataWrapper(GetForeignServer(server)->fdwid)->fdwhandler; });
  return pg::function_source(handler) == "postgres_fdw_handler";
}

// The wrapper offers no way to send SQL, but a scan's private list begins with its SQL and the columns to fetch.
void send_probe(const ForeignScan* scan, EState* executor) {
  pg::call([&] {
    MemoryContext const outer = MemoryContextSwitchTo(executor->es_query_cxt);
    auto* probe = static_cast<ForeignScan*>(copyObjectImpl(scan));
    Plan& plan = probe->scan.plan;
    plan.targetlist = plan.qual = plan.initPlan = probe->fdw_exprs = probe->fdw_recheck_quals = NIL;
    plan.lefttree = nullptr;
    plan.async_capable = false;
    linitial(probe->fdw_private) = makeString(pstrdup(kProbe));
    lsecond(probe->fdw_private) = NIL;
    PlanState* state = ExecInitNode(&plan, executor, 0);
    ExecProcNode(state);
    ExecEndNode(state);
    MemoryContextSwitchTo(outer);
  });
}

bool find_foreign_scans(PlanState* state, void* found) {
  if (IsA(state, ForeignScanState)) *static_cast<List**>(found) = lappend(*static_cast<List**>(found), state->plan);
  return planstate_tree_walker(state, WALKER(find_foreign_scans), found);
}

}  // namespace

void make_remotes_read_only(const QueryDesc* query) {
  List* scans = NIL;
  pg::call([&] {
    find_foreign_scans(query->planstate, &scans);
    for (auto* subplan : pg::each<PlanState>(query->estate->es_subplanstates)) {
      if (subplan != nullptr) find_foreign_scans(subplan, &scans);
    }
  });
  for (const auto* scan : pg::each<ForeignScan>(scans)) {
    const std::pair remote(scan->fs_server, pg::user_of(query->plannedstmt, scan));
    if (session::transaction.read_only_remotes.contains(remote)) continue;
    if (scan->operation == CMD_SELECT && uses_postgres_fdw(scan->fs_server)) send_probe(scan, query->estate);
    session::transaction.is_more_than_writes = true;
    session::transaction.read_only_remotes.insert(remote);
  }
}

}  // namespace copilot_guard::limits
