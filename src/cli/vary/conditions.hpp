// What a query compares with what. It is read from the server's plan, in which every name is resolved, every view is
// opened and every comparison has brackets of its own. It only aims the values, so a miss costs no correctness.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cli/vary/schema.hpp"

namespace copilot_guard::cli::vary {

// The name that stands for the column in a condition's test.
inline constexpr const char* tested_value = "tested_value";

struct Condition {
  std::vector<FieldId> fields;
  std::vector<std::string> literals;  // without their quotes
  std::string bound;                  // SQL: the side that holds no column, if there is one
  std::string test;                   // SQL: all of it, if it holds one column and nothing else that varies
  bool joins = false;                 // it holds several columns
  bool counts = false;                // it may bound the size of a group
};

struct QueryFacts {
  std::vector<Condition> conditions;
  std::vector<std::string> loose_literals;  // those that belong to no known column
  std::set<FieldId> filtered;               // the columns that decide which rows get through, in views and policies too
  bool hides_joins = false;                 // the plan does not show what a subquery is compared with
  bool reads_clock = false;
};

// The SQL must have passed the guard's rules. Empty if the server gives no plan.
QueryFacts read_facts(Connection& reader, const Schema& schema, const Positions& scene, const std::string& sql);

std::vector<std::string> literals_in(std::string_view sql);

}  // namespace copilot_guard::cli::vary
