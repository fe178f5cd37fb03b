#include "analysis/function_body.hpp"

#include "pg/catalog.hpp"
#include "pg/nodes.hpp"
#include "pg/plpgsql.hpp"
#include "pg/tokens.hpp"

extern "C" {
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "executor/functions.h"
#include "parser/parser.h"
#include "utils/array.h"
#include "utils/guc.h"
#include "utils/syscache.h"
}

namespace copilot_guard::analysis {
namespace {

HeapTuple function_row(Oid function) {
  HeapTuple row = pg::call([&] { return SearchSysCacheCopy1(PROCOID, function); });
  if (row == nullptr) throw std::runtime_error("the function was dropped");
  return row;
}

void apply_set_clauses(HeapTuple row) {
  pg::call([&] {
    bool is_null = false;
    const Datum settings = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_proconfig, &is_null);
    if (!is_null) ProcessGUCArray(DatumGetArrayTypeP(settings), PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL);
  });
}

void read_stored_tree(const Node* tree, const BodyVisitor& visitor) {
  if (const auto* query = NODE_AS(Query, tree)) return visitor.statement(query);
  for (const auto* part : pg::each<Node>(NODE_AS(List, tree))) read_stored_tree(part, visitor);
}

void read_sql_text(Oid function, HeapTuple row, const Node* call, const BodyVisitor& visitor) {
  const std::string source = pg::function_source(function);
  auto* arguments = pg::call([&] { return prepare_sql_fn_parse_info(row, const_cast<Node*>(call), InvalidOid); });
  const ParserSetupHook setup = [](ParseState* state, void* info) {
    sql_fn_parser_setup(state, static_cast<SQLFunctionParseInfoPtr>(info));
  };
  for (const auto* raw : pg::each<RawStmt>(pg::call([&] { return raw_parser(source.c_str(), RAW_PARSE_DEFAULT); }))) {
    visitor.statement(pg::analyze(raw, source.c_str(), setup, arguments));
  }
}

bool could_read_or_call(const char* sql) {
  return !pg::for_each_token(sql, [](const pg::Token& token) {
    return token.text != "(" && token.word != "from" && token.word != "table" && token.word != "set";
  });
}

void read_plpgsql(Oid function, const Node* call, const BodyVisitor& visitor) {
  const auto on_sql = [&](const char* text, const std::function<const Query*()>& analyze) {
    const Query* query = nullptr;
    // A field of a record variable has no type until the function runs.
    const ErrorData* error = pg::attempt([&] { query = analyze(); });
    if (error == nullptr) return visitor.statement(query);
    if (could_read_or_call(text)) visitor.unknown(error->message);
  };
  pg::walk_plpgsql(function, call, {on_sql, [&] { visitor.unknown("it builds SQL as it runs"); }});
}

}  // namespace

void read_function_body(Oid function, const Node* call, const BodyVisitor& visitor) {
  if (const Node* tree = pg::function_tree(function)) return read_stored_tree(tree, visitor);
  const Oid language = pg::function_facts(function).value().language;
  if (!pg::is_sql_or_plpgsql(language)) return visitor.unknown("its language cannot be read");
  HeapTuple row = function_row(function);
  apply_set_clauses(row);
  if (language == SQLlanguageId) return read_sql_text(function, row, call, visitor);
  read_plpgsql(function, call, visitor);
}

}  // namespace copilot_guard::analysis
