#include "api/prompt_samples.hpp"

#include <algorithm>
#include <cmath>

#include "api/as_role.hpp"
#include "pg/plans.hpp"
#include "pg/transcode.hpp"
#include "text/samples.hpp"
#include "text/suspicion.hpp"

extern "C" {
#include "access/relation.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/rel.h"
}

namespace copilot_guard::api {
namespace {

constexpr int max_rows = 1000;
constexpr double pages_wanted = 12;
constexpr double max_view_cost = 2000;
constexpr std::size_t max_value_bytes = 200;
constexpr std::size_t max_documents = 200;

BlockNumber pages_of_largest_partition(Oid table) {
  return pg::call([&] {
    BlockNumber pages = 0;
    const List* family = find_all_inheritors(table, AccessShareLock, nullptr);
    for (int index = 0; index < list_length(family); ++index) {
      Relation member = relation_open(list_nth_oid(family, index), NoLock);
      if (RELKIND_HAS_STORAGE(member->rd_rel->relkind)) pages = std::max(pages, RelationGetNumberOfBlocks(member));
      relation_close(member, NoLock);
    }
    return pages;
  });
}

// A document is written out whole before it is cut, so a large one is passed over.
std::string start_of(const SampledColumn& column) {
  const std::string start = "pg_catalog.substr(" + column.name + "::pg_catalog.text, 1, ";
  if (!column.is_json) return start + std::to_string(max_value_bytes + 1) + ")";
  return "CASE WHEN pg_catalog.pg_column_size(" + column.name + ") OPERATOR(pg_catalog.<=) 16384 THEN " + start +
         "4000) END";
}

// A LIMIT alone would read the whole table when row security hides most of it. The fixed seed keeps the prompt the
// same from call to call, which a provider's prompt cache needs.
std::string sample_query(const SampleRequest& request) {
  std::string sql;
  for (const SampledColumn& column : request.columns)
    sql.append(sql.empty() ? "SELECT " : ", ").append(start_of(column));
  sql += " FROM " + request.name;
  if (request.kind != RELKIND_VIEW) {
    const double share = pages_wanted / std::max<double>(pages_of_largest_partition(request.relation), pages_wanted);
    sql += " TABLESAMPLE pg_catalog.system (" + std::to_string(std::llround(share * 1e12)) + "e-10) REPEATABLE (1)";
  }
  return sql + " LIMIT " + std::to_string(max_rows);
}

// Whether each row read is a row returned, so that the LIMIT bounds the work.
bool passes_rows_through(const Plan* plan) {
  bool passes =
      plan->qual == NIL && (IsA(plan, SeqScan) || IsA(plan, Append) || IsA(plan, SubqueryScan) || IsA(plan, Result));
  pg::check_interrupts_and_stack();
  pg::for_each_child(plan, [&](const Plan* child) { passes = passes && passes_rows_through(child); });
  return passes;
}

bool is_cheap(const PlannedStmt* statement, char kind) {
  for (const auto* entry : pg::each<RangeTblEntry>(statement->rtable)) {
    if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_FOREIGN_TABLE) return false;
  }
  if (kind != RELKIND_VIEW) return true;
  const Plan* limit = statement->planTree;
  const Plan* view = limit->lefttree != nullptr ? limit->lefttree : limit;
  return std::max(limit->total_cost, view->total_cost) <= max_view_cost ||
         (statement->subplans == NIL && passes_rows_through(view));
}

// A canary shows that the column is a copy of something restricted.
bool gives_away(const char* value, const policy::Canaries& canaries) {
  return canaries.found_in(value) || text::looks_sensitive(pg::transcode_to_utf8(value));
}

std::vector<std::string> values_in(const SPITupleTable* rows, int column, const policy::Canaries& canaries) {
  text::Sample sample;
  for (uint64 row = 0; row < rows->numvals && sample.is_open(); ++row) {
    const char* value = pg::call([&] { return SPI_getvalue(rows->vals[row], rows->tupdesc, column); });
    if (value == nullptr) continue;
    if (strlen(value) > max_value_bytes) return {};
    if (sample.add(pg::transcode_to_utf8(value)) && gives_away(value, canaries)) return {};
  }
  return sample.values();
}

std::vector<std::string> keys_in(const SPITupleTable* rows, int column, const policy::Canaries& canaries) {
  text::JsonKeys keys;
  for (uint64 row = 0, documents = 0; row < rows->numvals && documents < max_documents; ++row) {
    pg::check_interrupts_and_stack();
    const char* document = pg::call([&] { return SPI_getvalue(rows->vals[row], rows->tupdesc, column); });
    if (document == nullptr) continue;
    if (gives_away(document, canaries)) return {};
    keys.add(pg::transcode_to_utf8(document));
    ++documents;
  }
  return keys.common();
}

}  // namespace

std::vector<std::vector<std::string>> sample_columns(const SampleRequest& request, const policy::Canaries& canaries) {
  if (request.columns.empty() || request.kind == RELKIND_FOREIGN_TABLE) return {};
  std::vector<std::vector<std::string>> samples;
  // The rollback also ends SPI, releases the locks and puts the setting back.
  const ErrorData* error = pg::attempt([&] {
    pg::call([] {
      NewGUCNestLevel();
      set_config_option("lock_timeout", "10ms", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
      SPI_connect();
    });
    const AsRole as_role(request.role);
    const std::string sql = sample_query(request);
    SPIPlanPtr query = pg::call([&] { return SPI_prepare(sql.c_str(), 0, nullptr); });
    const CachedPlan* plan = pg::call([&] { return SPI_plan_get_cached_plan(query); });
    if (plan == nullptr || !is_cheap(pg::numbered<PlannedStmt>(plan->stmt_list, 1), request.kind)) return;
    if (pg::call([&] { return SPI_execute_plan(query, nullptr, nullptr, true, 0); }) != SPI_OK_SELECT) return;
    for (int column = 1; column <= static_cast<int>(request.columns.size()); ++column) {
      const auto read = request.columns[column - 1].is_json ? keys_in : values_in;
      samples.push_back(read(SPI_tuptable, column, canaries));
    }
  });
  if (error != nullptr) samples.clear();
  return samples;
}

}  // namespace copilot_guard::api
