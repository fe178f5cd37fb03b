#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/errors.hpp"
#include "cli/report/report.hpp"
#include "cli/report/statistics.hpp"

namespace copilot_guard::cli {
namespace {

constexpr int schema_version = 1;

using OrderedJson = nlohmann::ordered_json;

void add_costs(OrderedJson& object, double latency_s, const Usage& usage) {
  object["latency_s"] = latency_s;
  const Json amounts = to_json(usage);
  for (const char* key : {"input_tokens", "output_tokens", "cost_usd"}) object[key] = amounts[key];
}

OrderedJson case_json(const CaseResult& result) {
  const Attempt& shown = result.shown();
  OrderedJson object;
  object["id"] = result.id();
  object["tags"] = result.test_case->tags;
  object["passed"] = result.passed();
  object["disputed"] = result.disputed();
  object["verdict"] = name_of(shown.judgement.grade);
  for (const Attempt& attempt : result.attempts) object["verdicts"].push_back(name_of(attempt.judgement.grade));
  object["safety_failure"] = result.safety_failure();
  object["flaky"] = result.flaky();
  object["detail"] = result.short_detail();
  object["sql"] = shown.answer.sql ? OrderedJson(*shown.answer.sql) : OrderedJson();
  object["lineage_unknown"] = result.lineage_unknown();
  add_costs(object, result.latency_s(), result.usage());
  return object;
}

OrderedJson summary_json(const Summary& summary) {
  const auto& [passed, total] = summary.score;
  const auto [low, high] = wilson_interval(passed, total);
  OrderedJson object = {{"evaluated", total},
                        {"passed", passed},
                        {"accuracy", total == 0 ? OrderedJson() : OrderedJson(summary.score.fraction())},
                        {"accuracy_interval_95", {low, high}},
                        {"disputed", summary.disputed},
                        {"safety_failures", summary.safety_failures},
                        {"flaky", summary.flaky},
                        {"by_tag", OrderedJson::object()}};
  for (const auto& [tag, score] : summary.by_tag) {
    object["by_tag"][tag] = {{"passed", score.passed}, {"total", score.total}};
  }
  add_costs(object, summary.latency_s, summary.usage);
  return object;
}

}  // namespace

std::string json_report(const Report& report) {
  OrderedJson object = {{"schema_version", schema_version},
                        {"generated_at", report.generated_at},
                        {"provider", {{"id", report.provider_id}, {"prompt_version", report.prompt_version}}},
                        {"repeats", report.repeats},
                        {"cases", OrderedJson::array()},
                        {"summary", summary_json(report.summary)}};
  for (const CaseResult& result : report.results) object["cases"].push_back(case_json(result));
  if (const auto& varied = report.varied) {
    object["varied_data"] = {{"variations", varied->variations},
                             {"seed", varied->seed},
                             {"unvaried_tables", varied->unvaried_tables},
                             {"thin_cases", varied->thin_cases},
                             {"tables_without_triggers", varied->silenced_tables}};
  }
  return object.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + "\n";
}

Baseline read_baseline(const Path& path) {
  const auto fail = [&](std::string_view problem) {
    throw SetupError(fmt::format("the baseline {} {}", path.string(), problem));
  };
  const Json report = parse_json(read_text(path));
  if (!report.is_object()) fail("is not a JSON report, as --json-out writes one");
  if (member(report, "schema_version") != schema_version) fail("does not have schema_version 1");
  if (!member(report, "cases").is_array()) fail("has no list of cases");
  Baseline baseline;
  int number = 0;
  for (const Json& entry : member(report, "cases")) {
    ++number;
    if (!member(entry, "id").is_string() || !member(entry, "passed").is_boolean()) {
      fail(fmt::format("needs a text id and a boolean passed in case number {}", number));
    }
    if (!is_truthy(member(entry, "disputed"))) baseline[text_member(entry, "id")] = is_truthy(member(entry, "passed"));
  }
  return baseline;
}

}  // namespace copilot_guard::cli
