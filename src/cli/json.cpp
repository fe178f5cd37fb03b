#include "cli/json.hpp"

#include <nlohmann/json.hpp>

#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

constexpr int max_depth = 200;

std::size_t non_finite_length(std::string_view text) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (text.starts_with(word)) return word.size();
  }
  return 0;
}

}  // namespace

Json parse_json(std::string_view text) {
  std::string strict;
  std::size_t copied = 0;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    } else if (text[at] == '[' || text[at] == '{') {
      if (++depth > max_depth) return Json::value_t::discarded;
    } else if (text[at] == ']' || text[at] == '}') {
      --depth;
    } else if (const std::size_t length = non_finite_length(text.substr(at))) {
      strict.append(text.substr(copied, at - copied)).append("null");
      copied = at + length;
      at = copied - 1;
    }
  }
  return Json::parse(strict.append(text.substr(copied)), nullptr, false);
}

std::string spaced_json(const Json& value) {
  if (!value.is_structured()) return value.dump();
  std::vector<std::string> parts;
  for (auto item = value.begin(); item != value.end(); ++item) {
    parts.push_back((value.is_object() ? Json(item.key()).dump() + ": " : "") + spaced_json(*item));
  }
  return value.is_object() ? "{" + join(parts, ", ") + "}" : "[" + join(parts, ", ") + "]";
}

const Json& member(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

std::string text_member(const Json& object, const char* key) {
  const Json& value = member(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

bool is_truthy(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number()) return value.get<double>() != 0;
  if (value.is_string()) return !value.get_ref<const std::string&>().empty();
  return !value.empty();
}

}  // namespace copilot_guard::cli
