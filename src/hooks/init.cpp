#include "events/store.hpp"
#include "pg/boundary.hpp"

extern "C" {
PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();  // NOLINT(bugprone-reserved-identifier): the server chose the name
}

void _PG_init() {  // NOLINT(bugprone-reserved-identifier)
  if (!process_shared_preload_libraries_in_progress) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("copilot_guard must be listed in shared_preload_libraries"),
            errhint("Add it in postgresql.conf and restart the server. Guarded roles cannot log in until then."));
  }
  copilot_guard::pg::enter(copilot_guard::events::install_store);
}
