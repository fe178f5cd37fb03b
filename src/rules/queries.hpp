// The write, function, setting and column rules, applied to one query.
#pragma once

#include "analysis/facts.hpp"
#include "rules/verdict.hpp"

namespace copilot_guard::rules {

Verdict judge_query(analysis::Facts& facts, const Query* query, const analysis::Usage& usage, QueryPlace place);

}  // namespace copilot_guard::rules
