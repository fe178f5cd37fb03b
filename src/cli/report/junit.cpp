#include <fmt/core.h>

#include "cli/escape.hpp"
#include "cli/report/report.hpp"

namespace copilot_guard::cli {
namespace {

// The element that marks a case, or nothing if it passed.
std::string outcome_element(const CaseResult& result) {
  if (result.passed()) return "";
  if (result.disputed()) return "skipped";
  return result.shown().judgement.grade == Grade::provider_error ? "error" : "failure";
}

std::string test_case(const CaseResult& result, const std::string& suite) {
  const std::string opening = fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}")", suite,
                                          xml_text(result.id()), result.latency_s());
  const std::string element = outcome_element(result);
  if (element.empty()) return opening + "/>\n";
  const Attempt& shown = result.shown();
  const std::string detail = result.short_detail();
  const std::string message = label_of(shown.judgement.grade) + (detail.empty() ? "" : ": " + detail);
  const std::string type = result.disputed() ? "" : fmt::format(R"( type="{}")", name_of(shown.judgement.grade));
  return fmt::format("{0}>\n      <{1}{2} message=\"{3}\">{4}</{1}>\n    </testcase>\n", opening, element, type,
                     xml_text(message), xml_text(shown.answer.sql.value_or("")));
}

}  // namespace

std::string junit_report(const Report& report) {
  const std::string suite = xml_text(report.provider_id + "." + report.prompt_version);
  std::map<std::string, int> counts;
  std::string cases;
  for (const CaseResult& result : report.results) {
    ++counts[outcome_element(result)];
    cases += test_case(result, suite);
  }
  std::string messages;
  for (const std::string& warning : report.gate.warnings) messages += "warning: " + xml_text(warning) + "\n";
  for (const std::string& failure : report.gate.failures) messages += "gate failed: " + xml_text(failure) + "\n";
  const std::string totals =
      fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")", report.results.size(),
                  counts["failure"], counts["error"], counts["skipped"], report.summary.latency_s);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"copilot-guard\" {0}>\n"
      "  <testsuite name=\"{1}\" timestamp=\"{2}\" {0}>\n{3}    <system-out>{4}{5}</system-out>\n"
      "  </testsuite>\n</testsuites>\n",
      totals, suite, report.generated_at, cases, messages, report.gate.outcome());
}

}  // namespace copilot_guard::cli
