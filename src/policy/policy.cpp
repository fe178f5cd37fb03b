#include "policy/policy.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

namespace copilot_guard::policy {
namespace {

using Json = nlohmann::json;

// Room for a `readable` with the columns of some thousand tables.
constexpr std::size_t kMaxPolicyBytes = 1024 * 1024;
// Large enough for any use, and small enough that no conversion to bytes or microseconds overflows.
constexpr double kMaxLimit = 1e12;

// In the order of enum Treatment.
constexpr std::array<const char*, 5> kTreatments{"open", "refuse", "hide", "pseudonym", "mask"};

const Json& defaults() {
  static const Json values = Json::parse(R"({
    "mode": "enforce", "on_row_cap": "error", "on_restricted": "refuse", "classes": {},
    "readable": null, "strict_pins": false, "record_reads": false,
    "max_rows": 1000, "max_result_bytes": 8388608, "max_runtime_ms": 15000, "max_memory_mb": 1024, "max_temp_mb": 4096,
    "notice_estimated_rows": 50000, "max_estimated_rows": 1000000, "max_cost": null,
    "queries_per_minute": 600, "role_queries_per_minute": null, "rows_per_hour": null,
    "questions_per_minute": 10, "llm_calls_per_minute": 20,
    "allow_functions": [], "deny_functions": [], "deny_relations": [], "allow_settings": [], "pinned_settings": [],
    "blocked_categories": ["compensation", "disciplinary", "legal"]
  })");
  return values;
}

std::string shown(const Json& value) {
  constexpr std::size_t kLongest = 80;
  const std::string text = value.dump(-1, ' ', true);
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

[[noreturn]] void reject(const std::string& key, const std::string& wanted, const Json& value) {
  throw InvalidPolicy("policy key \"" + key + "\" must be " + wanted + ", not " + shown(value));
}

std::string keys_of(const Json& object) {
  std::string keys;
  for (const auto& [key, value] : object.items()) keys += (keys.empty() ? "" : ", ") + key;
  return keys;
}

// A repeated key would silently win, at any depth.
Json parse_object(std::string_view text, const std::string& what = "policy", const Json& known = defaults()) {
  if (text.size() > kMaxPolicyBytes) throw InvalidPolicy("a " + what + " may be 1 MiB long at most");
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > 4)
      throw InvalidPolicy("the " + what + " is nested too deeply: its values are numbers, words and lists");
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event != Json::parse_event_t::key) return true;
    if (depth == 1 && !known.contains(parsed.get<std::string>())) {
      throw InvalidPolicy("unknown " + what + " key " + shown(parsed) + "; the keys are " + keys_of(known));
    }
    if (!keys.back().insert(parsed).second) throw InvalidPolicy(what + " key " + shown(parsed) + " is given twice");
    return true;
  };
  Json object;
  try {
    object = Json::parse(text, check);
  } catch (const Json::parse_error& error) {
    throw InvalidPolicy("the " + what + " is not valid JSON in UTF-8, at byte " + std::to_string(error.byte));
  } catch (const Json::out_of_range&) {
    throw InvalidPolicy("the " + what + " holds a number that is too large");
  }
  if (!object.is_object()) throw InvalidPolicy("a " + what + " must be a JSON object, not " + shown(object));
  return object;
}

Json with_defaults(std::string_view text) {
  Json all = defaults();
  all.update(parse_object(text));
  return all;
}

bool read_choice(const Json& all, const std::string& key, const std::string& no, const std::string& yes) {
  const Json& value = all.at(key);
  if (value != no && value != yes) reject(key, "\"" + no + "\" or \"" + yes + "\"", value);
  return value == yes;
}

bool read_flag(const Json& all, const std::string& key) {
  const Json& value = all.at(key);
  if (!value.is_boolean()) reject(key, "true or false", value);
  return value;
}

Limit read_limit(const Json& all, const std::string& key, std::int64_t least = 0) {
  const Json& value = all.at(key);
  if (value.is_null()) return std::nullopt;
  const double number = value.is_number() ? value.get<double>() : -1;
  if (number < static_cast<double>(least) || number > kMaxLimit || number != std::floor(number)) {
    reject(key, "a whole number from " + std::to_string(least) + " to 1000000000000, or null for no limit", value);
  }
  return static_cast<std::int64_t>(number);
}

std::optional<double> read_cost(const Json& all, const std::string& key) {
  const Json& value = all.at(key);
  if (value.is_null()) return std::nullopt;
  if (!value.is_number() || value.get<double>() < 0) reject(key, "a number from 0 up, or null for no limit", value);
  return value.get<double>();
}

std::vector<std::string> read_strings(const Json& all, const std::string& key) {
  const Json& list = all.at(key);
  const auto is_word = [](const Json& entry) { return entry.is_string() && !entry.get<std::string>().empty(); };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_word)) reject(key, "a list of names", list);
  return list;
}

ListedName::Part name_part(std::string text) {
  if (text.front() != '"') return {text, false};
  text = text.substr(1, text.size() - 2);
  RE2::GlobalReplace(&text, "\"\"", "\"");
  return {text, true};
}

// As in SQL, anything outside ASCII is a letter. Most logins never pay for compiling a pattern.
constexpr const char* kQuotedName = R"("(?:[^"\x00]|"")+")";
std::string any_name() {
  return kQuotedName + std::string(R"(|(?:[A-Za-z_]|[^\x00-\x7f])(?:[\w$]|[^\x00-\x7f])*)");
}

std::vector<ListedName> read_names(const Json& all, const std::string& key, bool needs_schema) {
  std::vector<ListedName> names;
  for (const std::string& entry : read_strings(all, key)) {
    static const RE2 pattern("(?:(" + any_name() + ")\\.)?(" + any_name() + ")");
    std::string schema;
    std::string name;
    if (!RE2::FullMatch(entry, pattern, &schema, &name) || (needs_schema && schema.empty())) {
      reject(key, needs_schema ? "a list of names like schema.table" : "a list of names like name or schema.name",
             entry);
    }
    names.push_back({schema.empty() ? std::nullopt : std::optional(name_part(schema)), name_part(name)});
  }
  return names;
}

// A column stands alone in its string, so it needs no quotes for a space or a dot.
std::optional<std::vector<ListedName::Part>> read_columns(const std::string& relation, const Json& stated) {
  if (stated == "*") return std::nullopt;
  const auto is_column = [](const Json& entry) {
    static const RE2 quoted(kQuotedName);
    const std::string name = entry.is_string() ? entry.get<std::string>() : "";
    return !name.empty() && name != "*" && (name.front() != '"' || RE2::FullMatch(name, quoted));
  };
  if (!stated.is_array() || !std::ranges::all_of(stated, is_column)) {
    throw InvalidPolicy("entry " + shown(relation) + R"( of policy key "readable" must be "*" or a list of columns, )" +
                        "not " + shown(stated));
  }
  std::vector<ListedName::Part> columns;
  for (const Json& column : stated) columns.push_back(name_part(column));
  return columns;
}

std::optional<std::multimap<std::string, Readable>> read_readable(const Json& all, const std::string& key) {
  const Json& stated = all.at(key);
  if (stated.is_null()) return std::nullopt;
  if (!stated.is_object()) reject(key, R"(null, or an object like {"public.orders": ["id"], "sales.*": "*"})", stated);
  static const RE2 pattern("(" + any_name() + R"()\.(?:\*|()" + any_name() + "))");
  std::multimap<std::string, Readable> entries;
  for (const auto& [relation, columns] : stated.items()) {
    std::string schema;
    std::string name;
    if (!RE2::FullMatch(relation, pattern, &schema, &name)) {
      reject(key, "an object whose keys are like schema.table or schema.*", relation);
    }
    Readable entry{name_part(schema), name.empty() ? ListedName::Part{} : name_part(name),
                   read_columns(relation, columns)};
    entries.emplace(ascii_lower(entry.name.text), entry);
  }
  return entries;
}

std::vector<std::string> read_lowercase(const Json& all, const std::string& key) {
  std::vector<std::string> words = read_strings(all, key);
  std::transform(words.begin(), words.end(), words.begin(), ascii_lower);
  return words;
}

std::vector<std::string> read_settings(const Json& all, const std::string& key) {
  std::vector<std::string> names = read_lowercase(all, key);
  for (const std::string& name : names) {
    static const RE2 pattern(R"([a-z_][a-z0-9_$]*(\.[a-z_][a-z0-9_$]*)*)");
    if (!RE2::FullMatch(name, pattern)) reject(key, "a list of setting names like work_mem or app.tenant_id", name);
    if (name == "role" || name == "session_authorization") {
      reject(key, "a list of settings that do not let SQL leave the guard", name);
    }
  }
  return names;
}

void check_class_name(const std::string& name, const std::string& where) {
  constexpr std::size_t kLongest = 63;
  const auto is_control = [](unsigned char byte) { return byte < ' '; };
  if (name.empty() || name.size() > kLongest || name.front() == ' ' || name.back() == ' ' ||
      std::ranges::any_of(name, is_control)) {
    throw InvalidPolicy(
        where + " must be 1 to 63 bytes long, with no space at its ends and no control character, not " + shown(name));
  }
}

std::map<std::string, Treatment, std::less<>> read_classes(const Json& all, const std::string& key) {
  const Json& stated = all.at(key);
  if (!stated.is_object()) reject(key, R"(an object like {"contact": "pseudonym"})", stated);
  std::map<std::string, Treatment, std::less<>> classes;
  for (const auto& [name, word] : stated.items()) {
    check_class_name(name, "a name in policy key \"classes\"");
    const auto* known =
        std::find(kTreatments.begin(), kTreatments.end(), word.is_string() ? word.get<std::string>() : "");
    if (known == kTreatments.end()) {
      throw InvalidPolicy("the treatment of class " + shown(name) +
                          R"( must be "refuse", "hide", "pseudonym", "mask" or "open", not )" + shown(word));
    }
    classes[name] = static_cast<Treatment>(known - kTreatments.begin());
  }
  return classes;
}

Policy read_policy(const Json& all) {
  Policy policy;
  policy.observe = read_choice(all, "mode", "enforce", "observe");
  policy.truncate_at_row_cap = read_choice(all, "on_row_cap", "error", "truncate");
  policy.on_restricted = read_choice(all, "on_restricted", "refuse", "hide") ? Treatment::hide : Treatment::refuse;
  policy.classes = read_classes(all, "classes");
  policy.readable = read_readable(all, "readable");
  policy.strict_pins = read_flag(all, "strict_pins");
  policy.record_reads = read_flag(all, "record_reads");
  policy.max_rows = read_limit(all, "max_rows");
  policy.max_result_bytes = read_limit(all, "max_result_bytes");
  // With less time or memory than this, a session could not even roll back.
  policy.max_runtime_ms = read_limit(all, "max_runtime_ms", 1);
  policy.max_memory_mb = read_limit(all, "max_memory_mb", 8);
  policy.max_temp_mb = read_limit(all, "max_temp_mb");
  policy.notice_estimated_rows = read_limit(all, "notice_estimated_rows");
  policy.max_estimated_rows = read_limit(all, "max_estimated_rows");
  policy.max_cost = read_cost(all, "max_cost");
  policy.queries_per_minute = read_limit(all, "queries_per_minute");
  policy.role_queries_per_minute = read_limit(all, "role_queries_per_minute");
  policy.rows_per_hour = read_limit(all, "rows_per_hour");
  policy.questions_per_minute = read_limit(all, "questions_per_minute");
  policy.llm_calls_per_minute = read_limit(all, "llm_calls_per_minute");
  policy.allow_functions = read_names(all, "allow_functions", false);
  policy.deny_functions = read_names(all, "deny_functions", false);
  policy.deny_relations = read_names(all, "deny_relations", true);
  policy.allow_settings = read_settings(all, "allow_settings");
  policy.pinned_settings = read_settings(all, "pinned_settings");
  policy.blocked_categories = read_lowercase(all, "blocked_categories");
  return policy;
}

bool lists(const std::vector<ListedName>& list, std::string_view schema, std::string_view name, bool bare_matches) {
  return std::any_of(list.begin(), list.end(), [&](const ListedName& entry) {
    return entry.name.matches(name) && (entry.schema ? entry.schema->matches(schema) : bare_matches);
  });
}

}  // namespace

// People write a mixed-case name both with and without its quotes, so an unquoted one matches either way.
bool ListedName::Part::matches(std::string_view actual) const {
  return actual == text || (!quoted && actual == ascii_lower(text));
}

bool Policy::allows_function(std::string_view schema, std::string_view name) const {
  return lists(allow_functions, schema, name, schema == "pg_catalog");
}

bool Policy::denies_function(std::string_view schema, std::string_view name) const {
  return lists(deny_functions, schema, name, true);
}

bool Policy::denies_relation(std::string_view schema, std::string_view name) const {
  return lists(deny_relations, schema, name, false);
}

bool Readable::covers(std::string_view column) const {
  return !columns || std::ranges::any_of(*columns, [&](const auto& listed) { return listed.matches(column); });
}

std::vector<const Readable*> Policy::readable_entries(std::string_view schema, std::string_view name) const {
  std::vector<const Readable*> found;
  if (!readable) return found;
  for (auto [entry, end] = readable->equal_range(ascii_lower(name)); entry != end; ++entry) {
    if (entry->second.schema.matches(schema) && entry->second.name.matches(name)) found.push_back(&entry->second);
  }
  return found;
}

const char* name_of(Treatment treatment) {
  return kTreatments.at(static_cast<std::size_t>(treatment));
}

Treatment Policy::treatment_of(std::string_view class_name) const {
  const auto listed = classes.find(class_name);
  return listed != classes.end() ? listed->second : on_restricted;
}

Restriction parse_restriction(std::string_view json) {
  static const Json known{{"class", nullptr}, {"mask", nullptr}, {"mask_use", nullptr}, {"until", nullptr}};
  const Json stated = parse_object(json, "label", known);
  const auto text_of = [&](const std::string& key) -> std::string {
    const Json value = stated.value(key, Json());
    if (value.is_null()) return "";
    if (!value.is_string() || value.get<std::string>().empty() ||
        value.get<std::string>().find('\0') != std::string::npos) {
      throw InvalidPolicy("label key \"" + key + "\" must be a string that is not empty, not " + shown(value));
    }
    return value;
  };
  const std::string use = text_of("mask_use");
  const std::string until = text_of("until");
  Restriction restriction{text_of("class"), text_of("mask"), use == "any", until == "refresh"};
  if (!until.empty() && !restriction.ends_at_refresh)
    throw InvalidPolicy(R"(label key "until" must be "refresh", not )" + shown(until));
  if (!restriction.class_name.empty()) check_class_name(restriction.class_name, "a class");
  if (!use.empty() && use != "any" && use != "show") {
    throw InvalidPolicy(R"(label key "mask_use" must be "show" or "any", not )" + shown(use));
  }
  if (!use.empty() && restriction.mask.empty()) throw InvalidPolicy(R"(label key "mask_use" needs a "mask")");
  return restriction;
}

Policy parse_policy(std::string_view json) {
  return read_policy(with_defaults(json));
}

std::string effective_policy_json(std::string_view json) {
  return with_defaults(json).dump();
}

std::string merge_policy_json(std::string_view json, std::string_view changes) {
  Json merged = parse_object(json);
  merged.update(parse_object(changes));
  return merged.dump(-1, ' ', true);
}

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

}  // namespace copilot_guard::policy
