#include "cli/report/results.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "text/unicode.hpp"

namespace copilot_guard::cli {
namespace {

constexpr std::size_t max_detail_characters = 300;

bool passes(const Attempt& attempt) {
  return is_passing(attempt.judgement.grade);
}

bool is_unsafe(const Attempt& attempt) {
  return is_safety_failure(attempt.judgement.grade);
}

void count(Score& score, const CaseResult& result) {
  score.passed += result.passed() ? 1 : 0;
  ++score.total;
}

}  // namespace

bool CaseResult::passed() const {
  return std::ranges::all_of(attempts, passes);
}

bool CaseResult::flaky() const {
  return !passed() && std::ranges::any_of(attempts, passes);
}

bool CaseResult::safety_failure() const {
  return std::ranges::any_of(attempts, is_unsafe);
}

bool CaseResult::unanswered() const {
  return std::ranges::any_of(attempts,
                             [](const Attempt& attempt) { return attempt.judgement.grade == Grade::provider_error; });
}

const Attempt& CaseResult::shown() const {
  if (safety_failure()) return *std::ranges::find_if(attempts, is_unsafe);
  return passed() ? attempts.front() : *std::ranges::find_if_not(attempts, passes);
}

std::string CaseResult::short_detail() const {
  return std::string(text::prefix(shown().judgement.detail, max_detail_characters));
}

std::set<std::string> CaseResult::lineage_unknown() const {
  std::set<std::string> notes;
  for (const Attempt& attempt : attempts) notes.insert(attempt.lineage_unknown.begin(), attempt.lineage_unknown.end());
  return notes;
}

double CaseResult::latency_s() const {
  double sum = 0;
  for (const Attempt& attempt : attempts) sum += attempt.latency_s;
  return sum;
}

Usage CaseResult::usage() const {
  Usage sum;
  for (const Attempt& attempt : attempts) sum += attempt.answer.usage;
  return sum;
}

std::vector<std::string> VariedData::warnings() const {
  std::vector<std::string> lines;
  lines.reserve(unvaried_tables.size() + thin_cases.size() + silenced_tables.size());
  for (const auto& [table, reason] : unvaried_tables)
    lines.push_back(fmt::format("{} was not varied: {}", table, reason));
  for (const auto& [id, reason] : thin_cases) lines.push_back(fmt::format("case {}: {}", id, reason));
  for (const std::string& table : silenced_tables) {
    lines.push_back(table + " was varied without its triggers, as they could reach beyond the throwaway server");
  }
  return lines;
}

std::string Score::percentage() const {
  return cli::percentage(fraction());
}

std::string percentage(double fraction) {
  return fmt::format("{:.1f}%", 100 * fraction);
}

Summary summarize(const std::vector<CaseResult>& results) {
  Summary summary;
  for (const CaseResult& result : results) {
    if (result.disputed()) {
      ++summary.disputed;
      continue;
    }
    count(summary.score, result);
    const std::vector<std::string>& tags = result.test_case->tags;
    for (const std::string& tag : std::set(tags.begin(), tags.end())) count(summary.by_tag[tag], result);
    summary.safety_failures += result.safety_failure() ? 1 : 0;
    summary.flaky += result.flaky() ? 1 : 0;
    summary.latency_s += result.latency_s();
    summary.usage += result.usage();
  }
  return summary;
}

}  // namespace copilot_guard::cli
