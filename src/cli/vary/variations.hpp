// Compares answers with their gold queries on variations of a throwaway server's data.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/report/results.hpp"
#include "cli/vary/generator.hpp"
#include "cli/vary/trial.hpp"

namespace copilot_guard::cli::vary {

// A variation on which an answer and its gold query differ.
struct Finding {
  std::string gold_sql;
  std::string answer;
  CompareOptions options;
  int variation = 0;  // from 1
  Dataset rows;
  std::set<FieldId> used;
  Outcome outcome;
};

// Some columns of one table's rows.
struct Excerpt {
  std::string name;
  Table table;
};

class Variations {
 public:
  // Checks the config, and changes nothing yet. The examiner is the reader's. Throws SetupError.
  Variations(const EphemeralServer& server, Examiner& examiner, const Config& config, const Policy& policy,
             VariedData settings);

  // Turns a `correct` into a `wrong_result` unless one gold query matches on the seed data and on every variation.
  // The first call destroys the seed data, so all that needs them must come before it.
  std::optional<Finding> rejudge(const Case& test_case, Attempt& attempt);
  void rejudge(CaseResult& result);

  // Cuts the latest finding down to the rows that it needs, and gives them without what the reader may not see.
  std::vector<Excerpt> shrink(Finding& finding);

  VariedData summary() const;

 private:
  std::set<FieldId> set_scene(const std::string& gold_sql, const std::string& answer);
  std::optional<Finding> search(const Case& test_case, const std::string& gold_sql, const std::string& answer);
  bool is_secret(FieldId id);
  Aim take_aim(const std::string& gold_sql, const std::string& answer);
  void note_varied(const Variation& variation);
  Excerpt excerpt_of(std::size_t table, const std::set<FieldId>& used);

  Examiner& examiner_;
  const Policy& policy_;
  VariedData summary_;
  Stage stage_;
  Pools pools_;
  std::string reader_role_;  // known once the stage is taken over
  std::map<FieldId, bool> secrets_;
  std::set<std::size_t> needed_;
  std::set<std::size_t> varied_;
  std::map<std::size_t, std::string> rejections_;
};

}  // namespace copilot_guard::cli::vary
