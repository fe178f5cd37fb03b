#pragma once

#include <optional>

#include "cli/database/examiner.hpp"
#include "cli/providers/provider.hpp"
#include "cli/report/results.hpp"

namespace copilot_guard::cli {

// Judges the attempts at one case, and runs each gold query at most once.
class CaseJudge {
 public:
  CaseJudge(const Case& test_case, Provider& provider, Examiner& examiner)
      : case_(test_case), provider_(provider), examiner_(examiner) {}

  // Asks the provider, even if the case is disputed.
  Attempt judge(int attempt);

  // The rows behind the last attempt. Null if that side did not run.
  const Table* gold_rows() const { return gold_.empty() ? nullptr : &gold_[nearest_]; }
  const Table* model_rows() const { return model_ && !model_->failure ? &model_->table : nullptr; }

  // The gold query that came nearest to the last attempt.
  std::size_t nearest_gold() const { return nearest_; }

 private:
  Judgement judge_sql(const Examination& model, Attempt& attempt);
  Judgement compare_with_gold(const Table& model, Attempt& attempt);

  const Case& case_;
  Provider& provider_;
  Examiner& examiner_;
  std::vector<Table> gold_;
  std::size_t nearest_ = 0;
  std::optional<Examination> model_;
};

}  // namespace copilot_guard::cli
