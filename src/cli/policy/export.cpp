#include "cli/policy/export.hpp"

#include <fmt/core.h>

#include "cli/errors.hpp"
#include "cli/policy/keys.hpp"

namespace copilot_guard::cli {
namespace {

using Ordered = nlohmann::ordered_json;

void write_entry(const std::string& key, const Ordered& value, const std::string& indent, std::string& yaml);

std::string inline_yaml(const Ordered& value) {
  return value.is_string() ? yaml_scalar(value.get<std::string>()) : value.dump();
}

void write_members(const Ordered& value, const std::string& indent, std::string& yaml) {
  for (const auto& [key, inner] : value.items()) {
    if (value.is_array()) {
      yaml += fmt::format("{}- {}\n", indent, inline_yaml(inner));
    } else {
      write_entry(key, inner, indent, yaml);
    }
  }
}

void write_entry(const std::string& key, const Ordered& value, const std::string& indent, std::string& yaml) {
  // YAML allows a longer key only after a question mark.
  constexpr std::size_t longest_simple_key = 1000;
  const std::string written = yaml_scalar(key);
  yaml += indent + (written.size() > longest_simple_key ? fmt::format("? {}\n{}", written, indent) : written) + ":";
  if (value.is_structured() && !value.empty()) {
    write_members(value, indent + "  ", yaml += "\n");
  } else {
    yaml += fmt::format(" {}\n", inline_yaml(value));
  }
}

std::string role_yaml(const std::string& name, const RoleState& role, const Json& defaults) {
  if (!role.problem.empty()) {
    throw SetupError(fmt::format("the policy of role {} cannot be read: {}; unguard the role and guard it again", name,
                                 role.problem));
  }
  Ordered stated = Ordered::object();
  for (const PolicyKey& key : policy_keys) {
    if (role.policy.at(key.name) != defaults.at(key.name)) stated[key.name] = role.policy.at(key.name);
  }
  std::string yaml;
  write_entry(name, stated, "  ", yaml);
  return yaml;
}

std::string labels_yaml(const PolicyState& state, std::string_view kind) {
  std::string yaml;
  for (const auto& [object, one] : state.labels) {
    if (one.label.until_refresh || (one.is_remembered() ? !kind.empty() : object.kind != kind)) continue;
    write_entry(object.name, one.label.is_plain() ? Ordered(one.label.word) : Ordered::parse(one.label.text()), "  ",
                yaml);
  }
  return yaml;
}

}  // namespace

std::string policy_yaml(const PolicyState& state) {
  std::string roles;
  for (const auto& [name, role] : state.roles) {
    if (role.is_guarded && !role.belongs_elsewhere) roles += role_yaml(name, role, state.defaults);
  }
  std::string yaml = "# The policy of copilot_guard. To compare it with a database: copilot-guard policy plan FILE\n";
  yaml += "roles:\n" + roles;
  for (const LabelSection& section : label_sections) {
    const std::string labels = labels_yaml(state, section.kind);
    if (!labels.empty()) yaml += fmt::format("\n{}:\n{}", section.key, labels);
  }
  if (!state.reviewed.empty()) write_entry("reviewed", state.reviewed, "", yaml += "\n");
  return yaml;
}

}  // namespace copilot_guard::cli
