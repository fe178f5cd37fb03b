// An extension that gets around any hook beneath its own, in the ways that real ones do.
// As TimescaleDB, it runs COPY and TRUNCATE itself. As pg_hint_plan, it obeys /*+ Set(name value) */ while planning.
#include "postgres.h"

#include "fmgr.h"
#include "optimizer/planner.h"
#include "parser/analyze.h"
#include "tcop/utility.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static bool loads_late;
static bool loaded;
static post_parse_analyze_hook_type previous_analyze;
static planner_hook_type previous_planner;
static ProcessUtility_hook_type previous_utility;

static void on_utility(PlannedStmt* planned, const char* text, bool read_only_tree, ProcessUtilityContext context,
                       ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
                       QueryCompletion* completion) {
  const bool runs_itself = IsA(planned->utilityStmt, CopyStmt) || IsA(planned->utilityStmt, TruncateStmt);
  (runs_itself ? standard_ProcessUtility : previous_utility)(planned, text, read_only_tree, context, parameters,
                                                             environment, destination, completion);
}

// After an error, the server's rollback undoes the setting.
static PlannedStmt* on_plan(Query* query, const char* text, int options, ParamListInfo parameters) {
  char name[64];
  char value[64];
  const char* hint = text != NULL ? strstr(text, "/*+ Set(") : NULL;
  if (hint == NULL || sscanf(hint, "/*+ Set(%63s %63[^)])", name, value) != 2) {
    return previous_planner(query, text, options, parameters);
  }
  const int level = NewGUCNestLevel();
  set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, ERROR, false);
  PlannedStmt* planned = previous_planner(query, text, options, parameters);
  AtEOXact_GUC(true, level);
  return planned;
}

static void load(void) {
  loaded = true;
  previous_planner = planner_hook != NULL ? planner_hook : standard_planner;
  planner_hook = on_plan;
  previous_utility = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
  ProcessUtility_hook = on_utility;
}

// TimescaleDB preloads only a loader, which brings in the rest at a session's first statement.
static void on_analyze(ParseState* state, Query* query, JumbleState* jumble) {
  if (!loaded) load();
  if (previous_analyze != NULL) previous_analyze(state, query, jumble);
}

void _PG_init(void) {
  DefineCustomBoolVariable("neighbour.loads_late", "Takes the hooks at the first statement.", NULL, &loads_late, false,
                           PGC_SIGHUP, 0, NULL, NULL, NULL);
  previous_analyze = post_parse_analyze_hook;
  post_parse_analyze_hook = on_analyze;
  if (!loads_late) load();
}
