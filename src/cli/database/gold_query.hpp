// A gold query, and the other results that it would be right to give where its rows tie.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/compare/sort_clauses.hpp"
#include "cli/database/examiner.hpp"

namespace copilot_guard::cli {

// The server shows the ties: the query is run with its output columns as further sort keys, upwards and downwards.
// Each call takes the query's result on the data as they are now.
class GoldQuery {
 public:
  GoldQuery(Examiner& examiner, std::string sql, const CompareOptions& options)
      : examiner_(examiner), sql_(std::move(sql)), options_(options) {}

  // Compares, and lets the model break the ties its own way.
  Judgement judge(const Table& gold, const Table& model);

  // Whether the model has all the rows that tie at the last LIMIT, as a comparison with max() has.
  bool keeps_whole_tie(const Table& gold, const Table& model);

  // Whether the result hangs on a tie inside the query: at a subquery's LIMIT, in DISTINCT ON or in row_number().
  bool hangs_on_inner_tie(const Table& gold);

 private:
  struct Tiebreak {
    SortClause clause;
    std::vector<int> columns;  // those that can be sorted
  };

  void prepare();
  bool may_inherit_order();
  std::vector<int> sortable_columns(const SortClause& clause);
  std::string with_keys(const SortClause& clause, const std::vector<int>& columns, std::string_view direction) const;
  std::optional<Ties> find_ties(const Table& gold);
  bool fits(const Table& gold, const Table& model);

  Examiner& examiner_;
  std::string sql_;
  CompareOptions options_;
  bool prepared_ = false;
  std::optional<Tiebreak> outermost_;
  std::vector<std::string> readings_;  // the query, with an inner tie broken in one way
};

}  // namespace copilot_guard::cli
