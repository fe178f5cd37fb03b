// Whether two results give the same answer. Column names and column order never decide it.
#pragma once

#include <string>
#include <vector>

#include "cli/compare/grade.hpp"
#include "cli/compare/table.hpp"

namespace copilot_guard::cli {

struct CompareOptions {
  bool ordered = false;
  bool allow_extra_columns = false;
  double float_tolerance = 1e-6;
};

// Gives correct, wrong_shape or wrong_result.
Judgement compare(const Table& gold, const Table& model, const CompareOptions& options);

struct Difference {
  bool columns_paired = false;  // if not, every row is listed
  std::vector<std::size_t> only_in_gold;
  std::vector<std::size_t> only_in_model;
};

// The numbers of the rows that have no partner on the other side.
Difference difference(const Table& gold, const Table& model, const CompareOptions& options);

}  // namespace copilot_guard::cli
