#include "cli/policy/file.hpp"

#include <fmt/core.h>

#include <cmath>

#include "cli/policy/keys.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

// In the file's order. Deleting a section's last line leaves null, which is taken for empty.
std::vector<YamlValue> entries_of(const YamlValue* value) {
  if (value == nullptr || value->is_null()) return {};
  const YamlMapping mapping(*value);
  std::vector<YamlValue> entries;
  for (const auto& [key, entry] : mapping.entries()) {
    if (key.empty() || key.find('\0') != std::string::npos) entry.fail("a name must not be empty or hold a NUL");
    entries.push_back(entry);
  }
  std::ranges::stable_sort(entries, {}, &YamlValue::line);
  return entries;
}

std::vector<YamlValue> items_of(const YamlValue* value) {
  return value == nullptr || value->is_null() ? std::vector<YamlValue>() : value->items();
}

// The server can hold no NUL.
std::string storable_text(const YamlValue& value) {
  std::string text = value.nonempty_text();
  if (text.find('\0') != std::string::npos) value.fail("must not hold a NUL");
  return text;
}

Json limit_at(const YamlValue& value) {
  if (value.is_null()) return nullptr;
  const double number = value.number("a number without a unit or separators, or null for no limit");
  if (!std::isfinite(number)) value.fail("write null for no limit");
  constexpr double exact_up_to = 1e15;
  return number == std::floor(number) && std::abs(number) < exact_up_to ? Json(std::llround(number)) : Json(number);
}

Json readable_columns_at(const YamlValue& value) {
  if (value.is_null()) value.fail("must be '*' or a list of columns; [] lists none");
  if (!value.is_list()) return storable_text(value);
  Json columns = Json::array();
  for (const YamlValue& column : value.items()) columns.push_back(storable_text(column));
  return columns;
}

Json value_of_key(const PolicyKey& key, const YamlValue& value, std::vector<PolicyFile::Piece>& pieces) {
  // For these, null lifts everything, which a half-finished edit must not.
  if (value.is_blank() && key.kind == KeyKind::limit) value.fail("has no value; write null for no limit");
  if (value.is_blank() && key.kind == KeyKind::readable) {
    value.fail("has no value; write {} to close everything, or null to close nothing");
  }
  if (key.kind == KeyKind::choice) return storable_text(value);
  if (key.kind == KeyKind::safeguard) return value.boolean();
  if (key.kind == KeyKind::limit) return limit_at(value);
  if (key.kind == KeyKind::readable && value.is_null()) return nullptr;
  Json whole = key.is_list() ? Json::array() : Json::object();
  for (const YamlValue& entry : key.is_list() ? items_of(&value) : entries_of(&value)) {
    const Json stated = key.kind == KeyKind::readable ? readable_columns_at(entry) : Json(storable_text(entry));
    Json piece = Json::object();
    if (key.is_list()) {
      whole.push_back(stated);
      piece[key.name].push_back(stated);
    } else {
      piece[key.name][entry.key] = whole[entry.key] = stated;
    }
    pieces.push_back({entry, std::move(piece)});
  }
  return whole;
}

PolicyFile::Role role_at(const YamlValue& place) {
  PolicyFile::Role role{place, Json::object(), {}};
  for (const YamlValue& value : entries_of(&place)) {
    const auto* key = std::ranges::find(policy_keys, value.key, &PolicyKey::name);
    if (key == policy_keys.end()) {
      std::vector<std::string> names;
      names.reserve(policy_keys.size());
      for (const PolicyKey& known : policy_keys) names.emplace_back(known.name);
      value.fail("unknown key; the keys here are " + join(names, ", "));
    }
    Json piece = Json::object();
    piece[key->name] = role.policy[key->name] = value_of_key(*key, value, role.pieces);
    role.pieces.push_back({value, std::move(piece)});
  }
  return role;
}

Label word_label_at(const YamlValue& value, std::initializer_list<std::string_view> words, std::string_view or_else) {
  const bool is_word = !value.is_null() && !value.is_list() && !value.is_mapping() && is_one_of(value.text(), words);
  if (!is_word) value.fail(fmt::format("the label must be {}{}", join(words, " or "), or_else));
  return {value.text()};
}

Label restriction_at(const YamlValue& value, bool takes_mask) {
  const YamlMapping mapping(value);
  takes_mask ? mapping.allow_only({"class", "mask", "mask_use"}) : mapping.allow_only({"class"});
  Label label{"restricted"};
  if (const YamlValue* name = mapping.find("class")) label.class_name = storable_text(*name);
  if (const YamlValue* mask = mapping.find("mask")) label.mask = storable_text(*mask);
  if (const YamlValue* use = mapping.find("mask_use")) {
    if (!is_one_of(use->text(), {"show", "any"})) use->fail("must be show or any");
    if (label.mask.empty()) use->fail("needs a mask");
    label.mask_is_free = use->text() == "any";
  }
  return label;
}

Label label_at(const YamlValue& value, std::string_view kind) {
  if (kind == "function") return word_label_at(value, {"denied", "allowed", "trusted"}, "");
  if (value.is_mapping()) return restriction_at(value, kind == "column" || kind.empty());
  constexpr std::string_view or_class = ", or a mapping such as {class: contact}";
  if (kind == "column") return word_label_at(value, {"restricted", "allowed"}, or_class);
  return word_label_at(value, {"restricted"}, or_class);
}

}  // namespace

std::string Label::text() const {
  if (is_plain()) return word;
  Json stated = Json::object();
  if (!class_name.empty()) stated["class"] = class_name;
  if (!mask.empty()) stated["mask"] = mask;
  if (mask_is_free) stated["mask_use"] = "any";
  return spaced_json(stated);
}

PolicyFile read_policy_file(const Path& path) {
  const YamlMapping top = read_yaml(path);
  top.allow_only({"roles", "schemas", "relations", "columns", "functions", "remembered", "reviewed"});
  // A failed redirection leaves such a file, and applying it would lift everything.
  if (top.entries().empty()) top.place().fail("the file is empty; `copilot-guard policy export` writes one");
  PolicyFile file;
  for (const YamlValue& role : entries_of(top.find("roles"))) file.roles.push_back(role_at(role));
  for (const LabelSection& section : label_sections) {
    for (const YamlValue& entry : entries_of(top.find(section.key))) {
      file.labels.push_back({entry, std::string(section.kind), label_at(entry, section.kind)});
    }
  }
  for (YamlValue column : items_of(top.find("reviewed"))) {
    column.key = storable_text(column);
    file.reviewed.push_back({column, "column", {}});
  }
  file.lists_remembered = top.find("remembered") != nullptr;
  return file;
}

}  // namespace copilot_guard::cli
