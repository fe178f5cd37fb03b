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
  double number_tolerance = 0;
  bool loose_dates = false;
  bool allow_rounding_noise = false;  // of a division or of a sum of reals, which untidy data bring out
};

// Gives correct, wrong_shape or wrong_result.
Judgement compare(const Table& gold, const Table& model, const CompareOptions& options);

// The results that a query may give, where its sort keys do not tell all rows apart. Each tie has a number.
struct Ties {
  Table candidates;
  std::vector<std::size_t> tie_of_candidate;
  std::vector<std::size_t> tie_of_place;  // one for each row of a result
};

// Whether the model's result fills each place with another candidate of that place's tie.
bool fills_places(const Ties& ties, const Table& model, const CompareOptions& options);

struct Difference {
  bool columns_paired = false;  // if not, every row is listed
  std::vector<std::size_t> only_in_gold;
  std::vector<std::size_t> only_in_model;
};

// The numbers of the rows that have no partner on the other side.
Difference difference(const Table& gold, const Table& model, const CompareOptions& options);

}  // namespace copilot_guard::cli
