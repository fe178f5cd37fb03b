#include "analysis/usage.hpp"

#include "analysis/tracer.hpp"

namespace copilot_guard::analysis {

using Mode = Tracer::Mode;

void trace_statement(const Query* query, Usage& usage) {
  usage.relations.clear();
  usage.columns.clear();
  usage.calls.clear();
  usage.computes = usage.writes = usage.locks_rows = usage.has_unknown_node = false;
  Tracer tracer(Mode::all_computed, usage);
  const Scope top{query};
  tracer.run(top);
  tracer.consume_all(top);
}

Usage usage_of_statement(const Query* query) {
  Usage usage;
  trace_statement(query, usage);
  return usage;
}

Usage usage_of_output(const Query* query, AttrNumber output) {
  Usage usage;
  Tracer(Mode::all_computed, usage).consume({query}, output);
  return usage;
}

RowChoice row_choice_of(const Query* query, const std::vector<AttrNumber>& released) {
  RowChoice choice;
  Usage unwanted;
  Tracer first(Mode::row_choice, choice.clauses);
  first.run({query});
  choice.has_set_outputs = !first.unconsumed_outputs().empty();
  if (!choice.has_set_outputs) return choice;

  Tracer with_released(Mode::row_choice, unwanted);
  with_released.run({query});
  for (const AttrNumber output : released) with_released.consume({query}, output);
  // An output can be traced only from within the levels around it, so they are run once more.
  Tracer last(Mode::row_choice, unwanted);
  last.single_out(with_released.unconsumed_outputs(), choice.multipliers);
  last.run({query});
  return choice;
}

std::vector<const TargetEntry*> unread_view_outputs(const Query* rewritten) {
  Usage usage;
  Tracer tracer(Mode::into_views, usage);
  tracer.run({rewritten});
  tracer.consume_all({rewritten});
  return tracer.unconsumed_outputs();
}

Usage usage_of_clause(const Query* query, const void* expression) {
  Usage usage;
  Tracer(Mode::all_computed, usage).evaluate({query}, expression);
  return usage;
}

Usage usage_of_expression(const Node* expression, Oid table) {
  if (expression == nullptr) return {};
  RangeTblEntry entry{};
  entry.rtekind = RTE_RELATION;
  entry.relid = table;
  Query query{};
  query.rtable = pg::call([&] { return lappend(NIL, &entry); });
  Usage usage = usage_of_clause(&query, expression);
  for (ColumnUse& use : usage.columns) use.entry = nullptr;
  return usage;
}

}  // namespace copilot_guard::analysis
