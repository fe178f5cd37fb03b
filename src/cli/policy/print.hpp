// A plan on standard output: for people, for programs and for migration tools.
#pragma once

#include "cli/policy/plan.hpp"

namespace copilot_guard::cli {

void print_plan(const PolicyPlan& plan);
void print_plan_json(const PolicyPlan& plan);
void print_plan_sql(const PolicyPlan& plan);

}  // namespace copilot_guard::cli
