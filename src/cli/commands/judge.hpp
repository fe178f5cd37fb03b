#pragma once

#include <optional>

#include "cli/database/examiner.hpp"
#include "cli/providers/provider.hpp"
#include "cli/report/results.hpp"

namespace copilot_guard::cli {

// Judges the attempts at one case, and runs its gold query at most once.
class CaseJudge {
 public:
  CaseJudge(const Case& test_case, Provider& provider, Examiner& examiner)
      : case_(test_case), provider_(provider), examiner_(examiner) {}

  // Asks the provider, even if the case is disputed.
  Attempt judge(int attempt);

  // The rows behind the last attempt. Null if that side did not run.
  const Table* gold_rows() const { return gold_ ? &*gold_ : nullptr; }
  const Table* model_rows() const { return model_ && !model_->failure ? &model_->table : nullptr; }

 private:
  Judgement judge_sql(const Examination& model) const;

  const Case& case_;
  Provider& provider_;
  Examiner& examiner_;
  std::optional<Table> gold_;
  std::optional<Examination> model_;
};

}  // namespace copilot_guard::cli
