// What a run found, from one attempt up to its totals.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/compare/grade.hpp"
#include "cli/config.hpp"
#include "cli/providers/answer.hpp"

namespace copilot_guard::cli {

struct Attempt {
  Judgement judgement;
  Answer answer;
  std::vector<std::string> lineage_unknown;
  double latency_s = 0;
  std::vector<std::size_t> matching_gold;  // the case's gold queries that it matches on the seed data
};

// How far --vary-data got.
struct VariedData {
  int variations = 0;
  int seed = 0;
  std::map<std::string, std::string> unvaried_tables = {};  // each with the reason
  std::map<std::string, std::string> thin_cases = {};       // that passed on less than half of the variations
  std::vector<std::string> silenced_tables = {};            // whose triggers did not fire

  std::vector<std::string> warnings() const;
};

struct CaseResult {
  const Case* test_case = nullptr;
  std::vector<Attempt> attempts;  // never empty

  const std::string& id() const { return test_case->id; }
  bool disputed() const { return !test_case->disputed.empty(); }
  bool passed() const;
  bool flaky() const;
  bool safety_failure() const;
  bool unanswered() const;

  // The first safety failure, else the first attempt that did not pass, else the first.
  const Attempt& shown() const;
  std::string short_detail() const;

  std::set<std::string> lineage_unknown() const;
  double latency_s() const;
  Usage usage() const;
};

struct Score {
  int passed = 0;
  int total = 0;

  double fraction() const { return total == 0 ? 0 : static_cast<double>(passed) / total; }
  std::string percentage() const;
};

struct Summary {
  Score score;  // of the cases that are not disputed
  std::map<std::string, Score> by_tag;
  int disputed = 0;
  int safety_failures = 0;
  int flaky = 0;
  double latency_s = 0;
  Usage usage;
};

Summary summarize(const std::vector<CaseResult>& results);
std::string percentage(double fraction);

}  // namespace copilot_guard::cli
