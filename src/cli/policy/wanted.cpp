// Has the server find what a policy file names, and check what it states.
#include <fmt/core.h>

#include "cli/errors.hpp"
#include "cli/escape.hpp"
#include "cli/policy/state.hpp"

namespace copilot_guard::cli {
namespace {

constexpr const char* read_policies_sql = R"(
    SELECT to_jsonb(p) FROM jsonb_array_elements($1) WITH ORDINALITY AS stated (policy, number),
                            copilot_guard._read_policy(stated.policy::text) p ORDER BY number)";

constexpr const char* look_up_sql = R"(
    SELECT jsonb_build_object(
        'problem', found.problem, 'keyword', target.keyword, 'name', coalesce(target.name, found.name),
        'kind', coalesce(target.kind, nullif(entry ->> 0, ''),
                         (ARRAY['schema', 'relation', 'column'])[cardinality(found.parts)]),
        'address', CASE WHEN target.name IS NULL THEN to_jsonb(found.parts)
                        ELSE jsonb_build_array(found.class, found.id, found.part::text) END)
    FROM jsonb_array_elements($1) WITH ORDINALITY AS stated (entry, number)
    CROSS JOIN copilot_guard._look_up_label(entry ->> 0, entry ->> 1, nullif(entry ->> 2, '')) found
    LEFT JOIN copilot_guard._label_target(found.class, found.id, found.part) target ON true
    ORDER BY number)";

// All at once, as a migration often outdates several lines.
class Mistakes {
 public:
  void add(const YamlValue& place, std::string_view problem) { found_.emplace(place.line, place.describe(problem)); }

  void throw_if_any() const {
    constexpr std::size_t most_shown = 20;
    std::vector<std::string> shown;
    for (const auto& [line, message] : found_) {
      if (shown.size() < most_shown) shown.push_back(message);
    }
    if (found_.size() > most_shown) shown.push_back(fmt::format("and {} more", found_.size() - most_shown));
    if (shown.empty()) return;
    // An error is one line, so those before the last are printed here.
    for (auto line = shown.begin(); line + 1 != shown.end(); ++line) {
      fmt::print(stderr, "setup error: {}\n", terminal_text(*line));
    }
    throw SetupError(shown.back());
  }

 private:
  std::multimap<int, std::string> found_;
};

std::vector<Json> read_policies(const Ask& ask, const auto& stated) {
  Json policies = Json::array();
  for (const auto& one : stated) policies.push_back(one.policy);
  return ask_json(ask, "check the roles' policies", read_policies_sql, {policies.dump()});
}

const YamlValue& place_of_problem(const Ask& ask, const PolicyFile::Role& role, const std::string& problem) {
  const std::vector<Json> answers = read_policies(ask, role.pieces);
  for (std::size_t index = 0; index < answers.size(); ++index) {
    if (text_member(answers[index], "problem") == problem) return role.pieces[index].place;
  }
  return role.place;
}

void want_roles(const Ask& ask, const PolicyFile& file, PolicyState& wanted, Mistakes& mistakes) {
  for (auto& [name, role] : wanted.roles) {
    if (role.belongs_elsewhere) continue;
    role.is_guarded = false;
    role.policy = wanted.defaults;
    role.problem.clear();
  }
  const std::vector<Json> answers = read_policies(ask, file.roles);
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const PolicyFile::Role& stated = file.roles[index];
    const auto role = wanted.roles.find(stated.place.key);
    if (role == wanted.roles.end()) {
      mistakes.add(stated.place, "there is no such role; create it first, and give its name as it is stored");
    } else if (role->second.is_superuser) {
      mistakes.add(stated.place, "a superuser cannot be guarded");
    } else if (const std::string problem = text_member(answers[index], "problem"); !problem.empty()) {
      mistakes.add(place_of_problem(ask, stated, problem), problem);
    } else {
      role->second.is_guarded = true;
      role->second.belongs_elsewhere = false;
      role->second.policy = in_order(answers[index].at("policy"));
      role->second.problem.clear();
    }
  }
}

struct FoundEntry {
  const PolicyFile::Entry* entry;
  ObjectName object;
  LabelState state;
};

// What is stored as the file has it is taken on trust. So an export always plans, and a large one quickly.
std::vector<FoundEntry> look_up(const Ask& ask, const std::vector<PolicyFile::Entry>& entries,
                                const PolicyState& stored, Mistakes& mistakes) {
  std::vector<FoundEntry> found;
  std::vector<const PolicyFile::Entry*> asked;
  Json questions = Json::array();
  for (const PolicyFile::Entry& entry : entries) {
    const auto same = stored.labels.find({entry.kind, entry.place.key});
    if (same != stored.labels.end() && same->second.label == entry.label && !same->second.is_remembered()) {
      found.push_back({&entry, same->first, same->second});
    } else {
      asked.push_back(&entry);
      questions.push_back({entry.kind, entry.place.key, entry.label.text()});
    }
  }
  const std::vector<Json> answers = ask_json(ask, "look up the file's names", look_up_sql, {questions.dump()});
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const auto text = [&](const char* key) { return text_member(answers[index], key); };
    const FoundEntry one{asked[index],
                         {text("kind"), text("name")},
                         {text("keyword"), answers[index].at("address"), asked[index]->label}};
    const YamlValue& place = one.entry->place;
    if (!text("problem").empty()) {
      mistakes.add(place, text("problem"));
    } else if (one.state.is_remembered() && !one.entry->kind.empty()) {
      const bool can_move = stored.labels.contains(one.object) && !one.state.label.word.empty();
      mistakes.add(place, fmt::format("the {} does not exist{}", one.object.kind,
                                      can_move ? " any more; delete its entry, or move it under `remembered`" : ""));
    } else if (!one.state.label.mask.empty() && one.object.kind != "column") {
      mistakes.add(place, "only a column can have a mask");
    } else {
      found.push_back(one);
    }
  }
  std::ranges::stable_sort(found, {}, [](const FoundEntry& one) { return one.entry->place.line; });
  return found;
}

}  // namespace

PolicyState wanted_state(const Ask& ask, const PolicyFile& file, const PolicyState& stored) {
  PolicyState wanted{stored.defaults, stored.roles, {}, {}};
  Mistakes mistakes;
  want_roles(ask, file, wanted, mistakes);
  std::map<ObjectName, int> lines;
  for (const FoundEntry& one : look_up(ask, file.labels, stored, mistakes)) {
    wanted.labels[one.object] = one.state;
    if (const auto [first, is_new] = lines.emplace(one.object, one.entry->place.line); !is_new) {
      mistakes.add(one.entry->place, fmt::format("repeats the {} of line {}", one.object.kind, first->second));
    }
  }
  for (const auto& [object, state] : stored.labels) {
    if (state.label.until_refresh || (state.is_remembered() && !file.lists_remembered))
      wanted.labels.emplace(object, state);
  }
  for (const FoundEntry& one : look_up(ask, file.reviewed, stored, mistakes)) wanted.reviewed.insert(one.object.name);
  mistakes.throw_if_any();
  return wanted;
}

}  // namespace copilot_guard::cli
