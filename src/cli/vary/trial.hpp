// Runs a gold query and an answer on the data that are on the stage.
#pragma once

#include <optional>
#include <string>

#include "cli/database/gold_query.hpp"
#include "cli/vary/stage.hpp"

namespace copilot_guard::cli::vary {

struct Outcome {
  enum class Kind { same, both_empty, different, undecided, too_slow };

  Kind kind = Kind::same;
  std::string detail = {};  // holds no value
  Table gold = {};
  std::optional<Table> model = {};  // none if the answer failed
};

class Trial {
 public:
  Trial(Stage& stage, Examiner& examiner, std::string gold, std::string answer, const CompareOptions& options);

  // A difference counts only if no other order of the stored rows takes it away.
  Outcome judge();

  // Takes rows away while the difference stays, and leaves the rest on the stage.
  Outcome shrink(Dataset& rows);

  const CompareOptions& options() const { return options_; }

 private:
  Outcome run();

  Stage& stage_;
  Examiner& examiner_;
  std::string gold_sql_;
  std::string answer_;
  CompareOptions options_;
  GoldQuery gold_;
};

}  // namespace copilot_guard::cli::vary
