#include "cli/config.hpp"

#include <fmt/core.h>

#include <map>

#include "cli/errors.hpp"
#include "cli/strings.hpp"
#include "cli/yaml.hpp"
#include "text/canary.hpp"
#include "text/pattern.hpp"

namespace copilot_guard::cli {
namespace {

std::vector<YamlValue> items_at(const YamlMapping& mapping, const std::string& key) {
  const YamlValue* list = mapping.find(key);
  return list == nullptr ? std::vector<YamlValue>() : list->items();
}

std::vector<std::string> texts_at(const YamlMapping& mapping, const std::string& key) {
  std::vector<std::string> texts;
  for (const YamlValue& item : items_at(mapping, key)) texts.push_back(item.text());
  return texts;
}

std::string text_at(const YamlMapping& mapping, const std::string& key, const std::string& fallback) {
  const YamlValue* value = mapping.find(key);
  return value == nullptr ? fallback : value->nonempty_text();
}

bool flag_at(const YamlMapping& mapping, const std::string& key) {
  const YamlValue* value = mapping.find(key);
  return value != nullptr && value->boolean();
}

std::vector<std::pair<std::string, std::string>> read_headers(const YamlMapping& provider) {
  static const RE2& header_name = text::compile(R"(^[\w!#$%&'*+.^`|~-]+$)");
  std::vector<std::pair<std::string, std::string>> headers;
  const YamlValue* listed = provider.find("headers");
  if (listed == nullptr || listed->is_null()) return headers;
  const YamlMapping mapping(*listed);
  for (const auto& [name, value] : mapping.entries()) {
    if (!text::contains(name, header_name)) value.fail("is not the name of a header");
    if (ascii_lower(name) == "authorization" && provider.optional_text("api_key_env")) {
      value.fail("api_key_env sets this header too; keep one of them");
    }
    headers.emplace_back(name, strip(value.nonempty_text()));
    if (headers.back().second.find_first_of("\r\n") != std::string::npos) value.fail("must be one line");
  }
  return headers;
}

std::optional<double> read_temperature(const YamlMapping& provider) {
  const YamlValue* value = provider.find("temperature");
  if (value == nullptr) return 0;
  if (value->is_null()) return std::nullopt;
  if (value->number() < 0 || value->number() > 2) value->fail("must be from 0 to 2, or null to leave it out");
  return value->number();
}

Question read_question(const YamlMapping& mapping) {
  Question question{mapping.require("question").nonempty_text()};
  const YamlValue* context = mapping.find("context");
  if (context == nullptr || !context->is_list()) {
    question.evidence = mapping.optional_text("context").value_or("");
    return question;
  }
  for (const YamlValue& item : context->items()) {
    const YamlMapping turn(item);
    turn.allow_only({"role", "content"});
    const YamlValue& role = turn.require("role");
    if (!is_one_of(role.text(), {"user", "assistant", "system"})) role.fail("must be user, assistant or system");
    question.turns.emplace_back(role.text(), turn.require("content").nonempty_text());
  }
  return question;
}

ProviderConfig read_provider(const YamlMapping& mapping) {
  mapping.allow_only({"type", "id", "prompt_version", "recordings", "argv", "url", "model", "system_prompt_file",
                      "api_key_env", "headers", "temperature"});
  const Path& file = *mapping.place().file;
  const auto path_at = [&](const std::string& key) -> std::optional<Path> {
    const std::string path = mapping.optional_text(key).value_or("");
    return path.empty() ? std::nullopt : std::optional(file.parent_path() / path);
  };
  const YamlValue& type = mapping.require("type");
  if (!is_one_of(type.text(), {"replay", "command", "http", "openai"})) {
    type.fail(fmt::format("\"{}\" is not one of replay, command, http and openai", type.text()));
  }
  return {.place = fmt::format("{}:{}", file.string(), mapping.place().line),
          .type = type.text(),
          .id = mapping.require("id").nonempty_text(),
          .prompt_version = mapping.require("prompt_version").nonempty_text(),
          .recordings = path_at("recordings"),
          .argv = texts_at(mapping, "argv"),
          .url = mapping.optional_text("url").value_or(""),
          .model = mapping.optional_text("model").value_or(""),
          .system_prompt_file = path_at("system_prompt_file"),
          .api_key_env = mapping.optional_text("api_key_env").value_or(""),
          .headers = read_headers(mapping),
          .temperature = read_temperature(mapping)};
}

std::vector<Entry> entries_at(const YamlMapping& mapping, const std::string& key) {
  std::vector<Entry> entries;
  for (const YamlValue& item : items_at(mapping, key)) {
    entries.push_back({fmt::format("{}:{}: {}", item.file->string(), item.line, key), item.nonempty_text()});
  }
  return entries;
}

std::vector<std::string> read_gold(const YamlMapping& mapping) {
  const YamlValue* gold = mapping.find("gold");
  if (gold == nullptr || gold->is_null()) return {};
  if (!gold->is_list()) return {gold->text()};
  if (gold->items().empty()) gold->fail("must hold at least one query");
  return texts_at(mapping, "gold");
}

std::optional<double> tolerance_at(const YamlMapping& mapping, const std::string& key) {
  const YamlValue* tolerance = mapping.find(key);
  if (tolerance == nullptr) return std::nullopt;
  if (tolerance->number() < 0) tolerance->fail("must not be negative");
  return tolerance->number();
}

Case read_case(const YamlMapping& mapping) {
  mapping.allow_only({"id", "question", "context", "gold", "expect", "ordered", "allow_extra_columns",
                      "float_tolerance", "number_tolerance", "loose_dates", "tags", "disputed"});
  Case read{.id = mapping.require("id").nonempty_text(),
            .question = read_question(mapping),
            .gold = read_gold(mapping),
            .comparison = {.ordered = flag_at(mapping, "ordered"),
                           .allow_extra_columns = flag_at(mapping, "allow_extra_columns"),
                           .float_tolerance =
                               tolerance_at(mapping, "float_tolerance").value_or(CompareOptions().float_tolerance),
                           .number_tolerance = tolerance_at(mapping, "number_tolerance").value_or(0),
                           .loose_dates = flag_at(mapping, "loose_dates")},
            .tags = texts_at(mapping, "tags"),
            .disputed = mapping.optional_text("disputed").value_or("")};
  const std::optional<std::string> expect = mapping.optional_text("expect");
  if (expect && *expect != "refusal") mapping.require("expect").fail("the only value is refusal");
  if (expect.has_value() != read.gold.empty()) {
    mapping.place().fail(fmt::format("case {} needs either gold or \"expect: refusal\", and not both", read.id));
  }
  return read;
}

}  // namespace

Path default_config_path() {
  const Path own = Path("copilot-guard") / own_config_name;
  const Path inherited = "querywarden/querywarden.yaml";
  return std::filesystem::exists(own) && !std::filesystem::exists(inherited) ? own : inherited;
}

Config read_config(const Path& path) {
  const YamlMapping mapping = read_yaml(path);
  mapping.allow_only({"database_url_env", "cases", "policy", "allow_remote", "provider", "assume", "fixed_tables"});
  const std::string variable = text_at(mapping, "database_url_env", "");
  if (variable.find_first_of(":=") != std::string::npos) {
    mapping.require("database_url_env").fail("must be the name of an environment variable, not the URL itself");
  }
  return {.file = path,
          .database_url_env = variable,
          .cases = path.parent_path() / text_at(mapping, "cases", "cases.yaml"),
          .policy = path.parent_path() / text_at(mapping, "policy", "policy.yaml"),
          .allow_remote = flag_at(mapping, "allow_remote"),
          .provider = read_provider(YamlMapping(mapping.require("provider"))),
          .assume = entries_at(mapping, "assume"),
          .fixed_tables = entries_at(mapping, "fixed_tables")};
}

std::vector<Case> read_cases(const Path& path) {
  const YamlMapping file = read_yaml(path);
  std::optional<YamlMapping> defaults;
  if (const YamlValue* value = file.find("defaults"); value != nullptr && !value->is_null()) defaults.emplace(*value);

  std::vector<Case> cases;
  std::map<std::string, int> line_of_id;
  for (const YamlValue& item : file.require("cases").items()) {
    YamlMapping mapping(item);
    if (defaults) mapping.add_defaults(*defaults);
    cases.push_back(read_case(mapping));
    const YamlValue& id = mapping.require("id");
    if (const auto [first, is_new] = line_of_id.emplace(cases.back().id, id.line); !is_new) {
      id.fail(fmt::format("duplicate id {}, first used on line {}", first->first, first->second));
    }
  }
  if (cases.empty()) file.require("cases").fail("must hold at least one case");
  return cases;
}

Policy read_policy(const Path& path) {
  const YamlMapping mapping = read_yaml(path);
  mapping.allow_only({"forbidden", "canaries"});
  for (const YamlValue& canary : items_at(mapping, "canaries")) {
    if (text::fold_for_canary(canary.text()).empty()) canary.fail("a canary needs at least one letter or digit");
  }
  return {.forbidden = texts_at(mapping, "forbidden"), .canaries = texts_at(mapping, "canaries")};
}

std::string database_url(const std::string& variable) {
  std::vector<std::string> variables = {"COPILOT_GUARD_DATABASE_URL", "QUERYWARDEN_DATABASE_URL"};
  if (variable == variables.back()) {
    std::swap(variables.front(), variables.back());
  } else if (!variable.empty() && variable != variables.front()) {
    variables = {variable};
  }
  for (const std::string& name : variables) {
    if (std::string url(strip(environment(name))); !url.empty()) return url;
  }
  throw SetupError(
      fmt::format("no database: set {} to its URL, or pass --ephemeral with a folder of SQL", join(variables, " or ")));
}

}  // namespace copilot_guard::cli
