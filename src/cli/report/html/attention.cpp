#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.hpp"
#include "cli/report/html/parts.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

class Attention {
 public:
  void add(const std::string& severity, const std::string& headline, const std::string& detail, const char* section) {
    items_.push_back({{"severity", severity}, {"headline", headline}, {"detail", detail}, {"section", section}});
  }

  Json worst_first() {
    const auto rank = [](const Json& item) {
      return std::ranges::find(audit_severities(), text_member(item, "severity"));
    };
    std::ranges::stable_sort(items_, {}, rank);
    return items_;
  }

 private:
  std::vector<Json> items_;
};

std::string count_of(std::int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", with_commas(count), count == 1 ? one : many);
}

std::vector<std::string> objects_in(const Json& items) {
  std::vector<std::string> objects;
  for (const Json& item : items) {
    const std::string object = text_member(item, "object");
    if (objects.empty() || objects.back() != object) objects.push_back(object);
  }
  return objects;
}

void attend_to_store(const Json& survey, Attention& attention) {
  const Json& usage = survey["usage"];
  if (usage["canaries"] > 0) {
    attention.add(
        "critical", "A canary fired " + (usage["canaries"] == 1 ? "once" : with_commas(usage["canaries"]) + " times"),
        "A planted value reached a result, so restricted data has a copy that no label covers.", "statements");
  }
  for (const Json& chain : survey["chains"]) {
    const std::string stream = chain["stream"];
    if (chain["ok"] == false) {
      attention.add("critical", "The chain of " + stream + " does not verify", text_member(chain, "problem"), "chain");
    }
    if (!chain["store_problem"].is_null()) {
      attention.add("high", "New " + stream + " are not reaching the disk", chain["store_problem"], "chain");
    }
  }
  const auto lost = usage["lost_events"].get<std::int64_t>() + usage["gaps"]["lost_reads"].get<std::int64_t>();
  if (lost > 0 || usage["gaps"]["interruptions"] > 0) {
    attention.add("high",
                  lost > 0 ? count_of(lost, "record was lost", "records were lost") : "The store was interrupted",
                  "The counts on this page may be too low.", "chain");
  }
  if (usage["lifted"] > 0) {
    attention.add("medium", count_of(usage["lifted"], "label or canary was", "labels or canaries were") + " removed",
                  "Check that each removal was meant.", "changes");
  }
}

// The grave findings get a line for each code, whichever roles have them.
void attend_to_findings(const Json& survey, Attention& attention) {
  static const std::map<std::string, std::string> headlines = {
      {"observe_mode", "Observe mode refuses nothing"},
      {"write_privilege", "Only the guard stands between the model and a write"},
      {"row_security_bypassed", "Row security can be got around"},
      {"row_security_off", "Row security is switched off"},
      {"unknown_name", "A denial names nothing"},
      {"unpinned_setting", "The model can choose whose rows it sees"},
      {"fails_open", "A role could log in unguarded"},
      {"restricted_partition_key", "Partitions give a restricted value away"},
      {"unreadable_policy", "A policy cannot be read"},
      {"superuser", "A superuser cannot be guarded"}};
  std::map<std::string, std::vector<const Json*>> by_code;
  for (const Json& group : survey["findings"]) {
    if (is_one_of(text_member(group, "severity"), {"critical", "high"})) by_code[group["code"]].push_back(&group);
  }
  for (const auto& [code, groups] : by_code) {
    std::vector<std::string> roles;
    for (const Json* group : groups) {
      if (!includes(roles, text_member(*group, "role"))) roles.push_back(text_member(*group, "role"));
    }
    std::string detail =
        fmt::format("For {}: {}.", first_few(roles), first_few(objects_in(groups.front()->at("items"))));
    if (code == "observe_mode") {
      detail = fmt::format("For {}. Enforcing would have refused {}.", first_few(roles),
                           count_of(survey["usage"]["observed"], "statement", "statements"));
    }
    attention.add(groups.front()->at("severity"), headlines.contains(code) ? headlines.at(code) : code, detail,
                  code == "observe_mode" ? "statements" : "audit");
  }
}

void attend_to_coverage(const Json& survey, Attention& attention) {
  if (const Json& suspects = survey["suspects"]; !suspects.empty()) {
    attention.add("medium",
                  count_of(std::ssize(suspects), "column looks", "columns look") + " sensitive, with no label",
                  first_few(objects_in(suspects)) + ".", "suspects");
  }
  std::vector<std::string> unrecorded;
  for (const Json& role : survey["roles"]) {
    if (role["records"] == false) unrecorded.push_back(role["role"]);
  }
  if (!unrecorded.empty()) {
    attention.add(
        "low", "Reads are not recorded",
        fmt::format("For {}, this page cannot say what was read. Switch record_reads on.", first_few(unrecorded)),
        "roles");
  }
}

}  // namespace

Json attention_of(const Json& survey) {
  Attention attention;
  attend_to_store(survey, attention);
  attend_to_findings(survey, attention);
  attend_to_coverage(survey, attention);
  return attention.worst_first();
}

}  // namespace copilot_guard::cli
