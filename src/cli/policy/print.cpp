#include "cli/policy/print.hpp"

#include <fmt/core.h>

#include "cli/escape.hpp"

namespace copilot_guard::cli {
namespace {

const char* direction_of(const PolicyDifference& difference) {
  return difference.loosens ? "loosening" : "tightening";
}

std::string shown_value(const Json& value) {
  if (value.is_null()) return "none";
  return value.is_string() ? value.get<std::string>() : spaced_json(value);
}

std::string line_about(const PolicyDifference& one) {
  std::string subject =
      fmt::format("{:<11} {}{} {}", direction_of(one), one.is_remembered ? "remembered " : "", one.kind, one.name);
  if (!one.key.empty()) subject += ": " + one.key;
  if (one.from.is_null() && one.to == one.entry) return fmt::format("{}: add {}", subject, one.entry);
  if (one.to.is_null() && one.from == one.entry) return fmt::format("{}: remove {}", subject, one.entry);
  if (!one.entry.empty()) subject += ": " + one.entry;
  const bool is_new_guard = one.kind == "role" && one.key.empty() && one.to.is_object();
  return fmt::format("{}: {} -> {}{}", subject, shown_value(one.from), is_new_guard ? "guarded " : "",
                     shown_value(one.to));
}

std::string summary_of(const PolicyPlan& plan) {
  const std::size_t all = plan.differences.size();
  const std::size_t loosening = std::ranges::count_if(plan.differences, &PolicyDifference::loosens);
  std::string summary = all == 0 ? "No differences."
                                 : fmt::format("{} difference{}: {} tightening, {} loosening.", all,
                                               all == 1 ? "" : "s", all - loosening, loosening);
  if (const std::size_t count = plan.unreviewed.size(); count > 0) {
    summary += fmt::format(" {} column{} to restrict, or to list under `reviewed`.", count, count == 1 ? "" : "s");
  }
  return summary;
}

std::vector<std::string> lines_about(const PolicyPlan& plan) {
  std::vector<std::string> lines;
  lines.reserve(plan.differences.size() + plan.effects.size());
  for (const PolicyDifference& difference : plan.differences) lines.push_back(line_about(difference));
  const std::string* role = nullptr;
  for (const Effect& effect : plan.effects) {
    if (role == nullptr || *role != effect.role) {
      role = &effect.role;
      lines.push_back(fmt::format("Effect on role {}{}:", *role, effect.once_enforced ? ", once it is enforced" : ""));
    }
    lines.push_back(
        fmt::format("  {} {}: {} -> {}", effect.gains ? "gains" : "loses", effect.column, effect.from, effect.to));
  }
  for (const Unreviewed& one : plan.unreviewed) {
    lines.push_back(fmt::format("unreviewed  column {}: {}", one.column, one.reason));
  }
  for (const std::string& note : plan.notes) lines.push_back("note: " + note);
  lines.push_back(summary_of(plan));
  return lines;
}

Json null_if_empty(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace

void print_plan(const PolicyPlan& plan) {
  for (const std::string& line : lines_about(plan)) print_line(line);
}

void print_plan_json(const PolicyPlan& plan) {
  Json all = {{"loosens", plan.loosens()}, {"differences", Json::array()}, {"effects", Json::array()},
              {"sql", plan.statements},    {"unreviewed", Json::array()},  {"notes", plan.notes}};
  for (const PolicyDifference& one : plan.differences) {
    all["differences"].push_back({{"direction", direction_of(one)},
                                  {"kind", one.kind},
                                  {"name", one.name},
                                  {"key", null_if_empty(one.key)},
                                  {"entry", null_if_empty(one.entry)},
                                  {"remembered", one.is_remembered},
                                  {"from", one.from},
                                  {"to", one.to}});
  }
  for (const Effect& one : plan.effects) {
    all["effects"].push_back({{"role", one.role},
                              {"change", one.gains ? "gains" : "loses"},
                              {"column", one.column},
                              {"from", one.from},
                              {"to", one.to},
                              {"once_enforced", one.once_enforced}});
  }
  for (const Unreviewed& one : plan.unreviewed) {
    all["unreviewed"].push_back({{"column", one.column}, {"reason", one.reason}});
  }
  // In ASCII, so that it is as safe for a terminal as for a parser.
  fmt::print("{}\n", all.dump(2, ' ', true));
}

// print_line keeps a name from ending its comment.
void print_plan_sql(const PolicyPlan& plan) {
  for (const std::string& line : lines_about(plan)) print_line("-- " + line);
  for (const std::string& statement : plan.statements) fmt::print("{}\n", statement);
}

}  // namespace copilot_guard::cli
