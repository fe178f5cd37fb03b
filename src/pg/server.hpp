// The server's basic headers under C linkage. Include further server headers after this one, in extern "C".
#pragma once

extern "C" {
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "nodes/pg_list.h"
#include "utils/memutils.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
}

#if PG_VERSION_NUM < 140000 || PG_VERSION_NUM >= 190000
#error "copilot_guard supports PostgreSQL 14 to 18"
#endif

// These macros would rename parts of C++ library headers included later.
#undef printf
#undef fprintf
#undef sprintf
#undef snprintf
#undef vprintf
#undef vfprintf
#undef vsprintf
#undef vsnprintf
#undef strerror
#undef gettext
#undef dgettext
#undef ngettext
#undef dngettext

// Before 16 the server's export marker is empty, and this library hides symbols by default.
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
