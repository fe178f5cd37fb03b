#include <fmt/core.h>

#include "cli/escape.hpp"
#include "cli/report/report.hpp"
#include "cli/strings.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::cli {
namespace {

// GitLab reads no file over 30 MB.
constexpr std::size_t max_sql_shown = 2'000;

// The element that marks a case, or nothing if it passed.
std::string outcome_element(const CaseResult& result) {
  if (result.passed()) return "";
  if (result.disputed()) return "skipped";
  return result.shown().judgement.grade == Grade::provider_error ? "error" : "failure";
}

// GitLab shows an element's text and not its attributes, so the text starts with the message.
std::string marked_case(const std::string& opening, std::string_view element, std::string_view type,
                        const std::string& message, std::string_view details) {
  std::vector<std::string> lines = split(strip(details), '\n');
  std::ranges::transform(lines, lines.begin(), xml_text);
  return fmt::format("{0}>\n      <{1} type=\"{2}\" message=\"{3}\">{3}{4}</{1}>\n    </testcase>\n", opening, element,
                     type, xml_text(message), details.empty() ? "" : "\n" + join(lines, "\n"));
}

std::string test_case(const CaseResult& result, const std::string& suite) {
  const std::string opening = fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}")", suite,
                                          xml_text(result.id()), result.latency_s());
  const std::string element = outcome_element(result);
  if (element.empty()) return opening + "/>\n";
  const Attempt& shown = result.shown();
  const std::string detail = result.short_detail();
  const std::string message = label_of(shown.judgement.grade) + (detail.empty() ? "" : ": " + detail);
  const std::string sql = shown.answer.sql.value_or("");
  const std::string_view start = text::prefix(sql, max_sql_shown);
  return marked_case(opening, element, name_of(shown.judgement.grade), message,
                     std::string(start) + (start.size() < sql.size() ? "..." : ""));
}

// Viewers take their colour from the cases alone, so a failure that is no case's own needs a case.
std::string gate_test_case(const Gate& gate, const std::string& suite) {
  std::vector<std::string> reasons = gate.failures;
  std::erase_if(reasons, is_failure_of_a_case);
  if (reasons.empty()) return "";
  const std::string first = reasons.front();
  reasons.erase(reasons.begin());
  const std::string opening = fmt::format(R"(    <testcase classname="{}.gate" name="gate" time="0.000")", suite);
  return marked_case(opening, "failure", "gate", first, join(reasons, "\n"));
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
  const std::string gate = gate_test_case(report.gate, suite);
  const int gate_cases = gate.empty() ? 0 : 1;
  std::string messages;
  for (const std::string& warning : report.gate.warnings) messages += "warning: " + xml_text(warning) + "\n";
  for (const std::string& failure : report.gate.failures) messages += "gate failed: " + xml_text(failure) + "\n";
  const std::string totals =
      fmt::format(R"(tests="{}" failures="{}" errors="{}" time="{:.3f}")", report.results.size() + gate_cases,
                  counts["failure"] + gate_cases, counts["error"], report.summary.latency_s);
  // Jenkins's schema allows `skipped` on a suite, and not on the root.
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"copilot-guard\" {0}>\n"
      "  <testsuite name=\"{1}\" timestamp=\"{2}\" {0} skipped=\"{3}\">\n{4}    <system-out>{5}{6}</system-out>\n"
      "  </testsuite>\n</testsuites>\n",
      totals, suite, report.generated_at, counts["skipped"], cases + gate, messages, report.gate.outcome());
}

}  // namespace copilot_guard::cli
