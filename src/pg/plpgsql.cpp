#include "pg/plpgsql.hpp"

#include <vector>

#include "pg/nodes.hpp"

extern "C" {
#include "parser/parser.h"
#include "plpgsql.h"
}

namespace copilot_guard::pg {
namespace {

template <typename Function>
Function* plpgsql_symbol(const char* name) {
  return reinterpret_cast<Function*>(
      call([&] { return load_external_function("$libdir/plpgsql", name, true, nullptr); }));
}

template <typename Statement>
const Statement& as(const PLpgSQL_stmt* statement) {
  return *reinterpret_cast<const Statement*>(statement);
}

// Name resolution expects a running function and writes to its variables, so it is given copies.
class Walker {
 public:
  Walker(const PLpgSQL_function* compiled, const PlpgsqlVisitor& visitor)
      : function_(*compiled), datums_(compiled->datums, compiled->datums + compiled->ndatums), visitor_(visitor) {
    records_.reserve(datums_.size());
    for (PLpgSQL_datum*& datum : datums_) {
      if (datum->dtype != PLPGSQL_DTYPE_REC) continue;
      datum = reinterpret_cast<PLpgSQL_datum*>(&records_.emplace_back(*reinterpret_cast<PLpgSQL_rec*>(datum)));
    }
    state_.func = &function_;
    state_.ndatums = function_.ndatums;
    state_.datums = datums_.data();
    state_.datum_context = CurrentMemoryContext;
    function_.cur_estate = &state_;
  }

  void walk() {
    for (const PLpgSQL_datum* datum : datums_) {
      if (datum->dtype == PLPGSQL_DTYPE_REC) sql(reinterpret_cast<const PLpgSQL_rec*>(datum)->default_val);
      if (datum->dtype != PLPGSQL_DTYPE_VAR) continue;
      const auto* variable = reinterpret_cast<const PLpgSQL_var*>(datum);
      sql(variable->default_val, variable->cursor_explicit_expr);
    }
    statement(reinterpret_cast<const PLpgSQL_stmt*>(function_.action));
  }

 private:
  template <typename... More>
  void sql(const PLpgSQL_expr* expression, More... more) {
    if (expression != nullptr) visitor_.sql(expression->query, [&] { return analyze_expression(*expression); });
    (sql(more), ...);
  }

  const Query* analyze_expression(PLpgSQL_expr expression) {
    expression.func = &function_;
    expression.paramnos = nullptr;
    const List* parsed = call([&] { return raw_parser(expression.query, expression.parseMode); });
    auto* setup = plpgsql_symbol<void(ParseState*, void*)>("plpgsql_parser_setup");
    const Query* query = analyze(numbered<RawStmt>(parsed, 1), expression.query, setup, &expression);
    bms_free(expression.paramnos);
    return query;
  }

  void block(const List* statements) {
    for (const auto* each_statement : each<PLpgSQL_stmt>(statements)) statement(each_statement);
  }

  void statement(const PLpgSQL_stmt* node) {
    check_interrupts_and_stack();
    switch (node->cmd_type) {
      case PLPGSQL_STMT_BLOCK: {
        const auto& outer = as<PLpgSQL_stmt_block>(node);
        block(outer.body);
        for (const auto* handler :
             each<PLpgSQL_exception>(outer.exceptions != nullptr ? outer.exceptions->exc_list : NIL)) {
          block(handler->action);
        }
        return;
      }
      case PLPGSQL_STMT_IF: {
        const auto& choice = as<PLpgSQL_stmt_if>(node);
        sql(choice.cond);
        block(choice.then_body);
        for (const auto* branch : each<PLpgSQL_if_elsif>(choice.elsif_list)) {
          sql(branch->cond);
          block(branch->stmts);
        }
        return block(choice.else_body);
      }
      case PLPGSQL_STMT_CASE: {
        const auto& choice = as<PLpgSQL_stmt_case>(node);
        sql(choice.t_expr);
        for (const auto* branch : each<PLpgSQL_case_when>(choice.case_when_list)) {
          sql(branch->expr);
          block(branch->stmts);
        }
        return block(choice.else_stmts);
      }
      case PLPGSQL_STMT_LOOP:
        return block(as<PLpgSQL_stmt_loop>(node).body);
      case PLPGSQL_STMT_WHILE:
        sql(as<PLpgSQL_stmt_while>(node).cond);
        return block(as<PLpgSQL_stmt_while>(node).body);
      case PLPGSQL_STMT_FORI: {
        const auto& loop = as<PLpgSQL_stmt_fori>(node);
        sql(loop.lower, loop.upper, loop.step);
        return block(loop.body);
      }
      case PLPGSQL_STMT_FORS:
        sql(as<PLpgSQL_stmt_fors>(node).query);
        return block(as<PLpgSQL_stmt_fors>(node).body);
      case PLPGSQL_STMT_FORC:
        sql(as<PLpgSQL_stmt_forc>(node).argquery);
        return block(as<PLpgSQL_stmt_forc>(node).body);
      case PLPGSQL_STMT_DYNFORS:
        visitor_.dynamic_sql();
        return block(as<PLpgSQL_stmt_dynfors>(node).body);
      case PLPGSQL_STMT_FOREACH_A:
        sql(as<PLpgSQL_stmt_foreach_a>(node).expr);
        return block(as<PLpgSQL_stmt_foreach_a>(node).body);
      default:
        return simple_statement(node);
    }
  }

  void simple_statement(const PLpgSQL_stmt* node) {
    switch (node->cmd_type) {
      case PLPGSQL_STMT_ASSIGN:
        return sql(as<PLpgSQL_stmt_assign>(node).expr);
      case PLPGSQL_STMT_EXIT:
        return sql(as<PLpgSQL_stmt_exit>(node).cond);
      case PLPGSQL_STMT_RETURN:
        return sql(as<PLpgSQL_stmt_return>(node).expr);
      case PLPGSQL_STMT_RETURN_NEXT:
        return sql(as<PLpgSQL_stmt_return_next>(node).expr);
      case PLPGSQL_STMT_RETURN_QUERY:
        if (as<PLpgSQL_stmt_return_query>(node).dynquery != nullptr) visitor_.dynamic_sql();
        return sql(as<PLpgSQL_stmt_return_query>(node).query);
      case PLPGSQL_STMT_OPEN:
        if (as<PLpgSQL_stmt_open>(node).dynquery != nullptr) visitor_.dynamic_sql();
        return sql(as<PLpgSQL_stmt_open>(node).argquery, as<PLpgSQL_stmt_open>(node).query);
      case PLPGSQL_STMT_RAISE:
        for (const auto* value : each<PLpgSQL_expr>(as<PLpgSQL_stmt_raise>(node).params)) sql(value);
        for (const auto* option : each<PLpgSQL_raise_option>(as<PLpgSQL_stmt_raise>(node).options)) sql(option->expr);
        return;
      case PLPGSQL_STMT_ASSERT:
        return sql(as<PLpgSQL_stmt_assert>(node).cond, as<PLpgSQL_stmt_assert>(node).message);
      case PLPGSQL_STMT_EXECSQL:
        return sql(as<PLpgSQL_stmt_execsql>(node).sqlstmt);
      case PLPGSQL_STMT_FETCH:
        return sql(as<PLpgSQL_stmt_fetch>(node).expr);
      case PLPGSQL_STMT_PERFORM:
        return sql(as<PLpgSQL_stmt_perform>(node).expr);
      case PLPGSQL_STMT_CALL:
        return sql(as<PLpgSQL_stmt_call>(node).expr);
      case PLPGSQL_STMT_GETDIAG:
      case PLPGSQL_STMT_CLOSE:
        return;
      default:
        return visitor_.dynamic_sql();
    }
  }

  PLpgSQL_function function_;
  PLpgSQL_execstate state_{};
  std::vector<PLpgSQL_datum*> datums_;
  std::vector<PLpgSQL_rec> records_;
  const PlpgsqlVisitor& visitor_;
};

}  // namespace

void walk_plpgsql(Oid function, const Node* call_node, const PlpgsqlVisitor& visitor) {
  auto* compile = plpgsql_symbol<decltype(plpgsql_compile)>("plpgsql_compile");
  const PLpgSQL_function* compiled = call([&] {
    FmgrInfo lookup{};
    lookup.fn_oid = function;
    lookup.fn_mcxt = CurrentMemoryContext;
    lookup.fn_expr = const_cast<Node*>(call_node);
    auto* invocation = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(0)));
    invocation->flinfo = &lookup;
    return compile(invocation, false);
  });
  Walker(compiled, visitor).walk();
}

}  // namespace copilot_guard::pg
