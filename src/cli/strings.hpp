#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::cli {

// Without ASCII white space, line breaks included, at either end.
std::string_view strip(std::string_view text);
std::string ascii_lower(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);

// The value of an environment variable, or nothing if it is unset.
std::string environment(const std::string& name);

template <typename Strings>
std::string join(const Strings& parts, std::string_view separator) {
  std::string joined;
  std::string_view between;
  for (const auto& part : parts) {
    joined.append(between).append(part);
    between = separator;
  }
  return joined;
}

// With commas, and "and N more" in the place of those past the most.
std::string first_few(const std::vector<std::string>& names, std::size_t most = 3);

template <typename Range, typename Value>
bool includes(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return includes(words, word);
}

}  // namespace copilot_guard::cli
