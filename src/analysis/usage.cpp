#include "analysis/usage.hpp"

#include <algorithm>

#include "analysis/tracer.hpp"

namespace copilot_guard::analysis {

using Mode = Tracer::Mode;

Usage usage_of_statement(const Query* query) {
  Usage usage;
  trace_statement(query, usage);
  return usage;
}

Usage usage_of_output(const Query* query, AttrNumber output) {
  Usage usage;
  Tracer(Mode::one_output, usage).consume({query}, output);
  usage.transforms =
      usage.transforms || !usage.calls.empty() || std::ranges::count(usage.columns, 0, &ColumnUse::number) > 0;
  return usage;
}

RowChoice row_choice_of(const Query* query, const std::vector<AttrNumber>& released) {
  RowChoice choice;
  Tracer(Mode::row_choice, choice.clauses).run({query});
  Tracer::add_multipliers({query}, released, false, choice.multipliers);
  pg::walk_tree(query, [&](const Node* node, bool /*in_policy*/) {
    if (const auto* level = NODE_AS(Query, node); level != nullptr && level->hasTargetSRFs)
      choice.has_set_outputs = true;
    return !choice.has_set_outputs;
  });
  return choice;
}

std::vector<const TargetEntry*> unread_view_outputs(const Query* rewritten) {
  Usage usage;
  Tracer tracer(Mode::into_views, usage);
  tracer.run({rewritten});
  tracer.consume_all({rewritten});
  std::vector<const TargetEntry*> outputs;
  for (const void* output : tracer.unconsumed_outputs()) outputs.push_back(static_cast<const TargetEntry*>(output));
  return outputs;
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
