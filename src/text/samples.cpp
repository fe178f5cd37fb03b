#include "text/samples.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "text/pattern.hpp"

namespace copilot_guard::text {
namespace {

constexpr std::size_t max_categories = 25;
constexpr std::size_t max_categories_without_repeats = 10;
constexpr std::size_t max_values_shown = 8;
constexpr std::size_t max_keys_shown = 30;
constexpr int max_key_depth = 3;
// A key is common if one document in this many has it.
constexpr std::size_t rarest_key = 10;

// Documents are also keyed by addresses, dates and identifiers.
std::string step_to(const std::string& key) {
  static const RE2& name = compile(R"(^[\pL_$@][\pL\pM\d_ -]{0,39}$)");
  static const RE2& number = compile(R"(\d{3}|\d\D+\d\D+\d)");
  static const RE2& plain = compile(R"(^[A-Za-z_]\w*$)");
  if (!contains(key, name) || contains(key, number)) return {};
  return contains(key, plain) ? "." + key : ".\"" + key + '"';
}

}  // namespace

bool Sample::add(std::string value) {
  ++rows_;
  return ++counts_[std::move(value)] == 1;
}

bool Sample::is_open() const {
  return counts_.size() <= max_categories;
}

std::vector<std::string> Sample::values() const {
  if (!is_open() || (counts_.size() > max_categories_without_repeats && rows_ < 4 * counts_.size())) return {};
  std::vector<std::string> values;
  values.reserve(counts_.size());
  for (const auto& [value, count] : counts_) values.push_back(value);
  std::stable_sort(values.begin(), values.end(),
                   [&](const auto& left, const auto& right) { return counts_.at(left) > counts_.at(right); });
  values.resize(std::min(values.size(), max_values_shown));
  return values;
}

void JsonKeys::add(std::string_view document) {
  using Event = nlohmann::json::parse_event_t;
  std::set<std::string> paths;
  // By depth, the path of the value that is being read. It is empty below a key that is left out.
  std::vector<std::string> path_at(max_key_depth + 2);
  path_at[0] = "$";
  const auto on_event = [&](int depth, Event event, const nlohmann::json& parsed) {
    if (depth > max_key_depth) return true;
    if (event == Event::array_start) path_at[depth + 1] = path_at[depth].empty() ? "" : path_at[depth] + "[*]";
    if (event != Event::key) return true;
    const std::string step = path_at[depth - 1].empty() ? "" : step_to(parsed.get<std::string>());
    path_at[depth] = step.empty() ? "" : path_at[depth - 1] + step;
    if (!step.empty()) paths.insert(path_at[depth]);
    return true;
  };
  [[maybe_unused]] const auto whole = nlohmann::json::parse(document, on_event, false);
  documents_ += paths.empty() ? 0 : 1;
  for (const std::string& path : paths) ++counts_[path];
}

std::vector<std::string> JsonKeys::common() const {
  std::vector<std::string> paths;
  for (const auto& [path, count] : counts_) {
    // Where documents repeat no key, the keys are their data.
    if (count * rarest_key >= documents_ && (count > 1 || documents_ < 4)) paths.push_back(path);
  }
  std::ranges::stable_sort(paths, {}, [&](const std::string& path) {
    return std::pair(std::ranges::count(path, '.'), documents_ - counts_.at(path));
  });
  paths.resize(std::min(paths.size(), max_keys_shown));
  return paths;
}

}  // namespace copilot_guard::text
