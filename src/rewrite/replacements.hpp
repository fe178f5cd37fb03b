// Replaces restricted columns where the role's own SQL reads a relation, so that nothing above holds the real value,
// whatever the rules have made of the query.
#pragma once

#include "analysis/replacements.hpp"
#include "rules/verdict.hpp"

namespace copilot_guard::rewrite {

// Each such relation becomes a subquery with the same columns. A column in `used` gets its treatment, and any other
// restricted one is hidden. Views and row security policies go on reading real values.
void replace_columns(analysis::Facts& facts, Query* rewritten, const rules::Replacements* used);

// Workers pass what array_agg has gathered through its type's input, whose length or domain a replacement may not fit.
bool must_not_be_parallel(Query* replaced);

// The call that makes a token of the column.
Expr* token_of(Var* column, const analysis::Replacement& replacement);

}  // namespace copilot_guard::rewrite
