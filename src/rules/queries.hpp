// The write, function, setting and column rules, applied to one query.
#pragma once

#include "analysis/facts.hpp"
#include "rules/verdict.hpp"

namespace copilot_guard::rules {

// `role` is the name that tokens are made for.
Verdict judge_query(analysis::Facts& facts, const Query* query, const analysis::Usage& usage, QueryPlace place,
                    const std::string& role);

}  // namespace copilot_guard::rules
