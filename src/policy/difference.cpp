#include "policy/difference.hpp"

#include <nlohmann/json.hpp>

#include "policy/policy.hpp"

namespace copilot_guard::policy {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLongestValue = 4096;

std::string size_note(std::size_t bytes) {
  return "(" + std::to_string(bytes) + " bytes, too long to record)";
}

std::string bounded_label(const std::string& label) {
  return label.size() > kLongestValue ? size_note(label.size()) : label;
}

// Key by key, so that a long list cannot hide a change of mode.
std::string bounded_policy(Json policy) {
  for (Json& value : policy) {
    if (const std::size_t bytes = value.dump().size(); bytes > kLongestValue) value = size_note(bytes);
  }
  return policy.dump();
}

// What `own` has that `other` has not, also within `classes` and `readable`.
Json without_shared(const Json& own, const Json& other) {
  Json left = Json::object();
  for (const auto& [key, value] : own.items()) {
    const auto same = other.find(key);
    if (same != other.end() && *same == value) continue;
    left[key] = same != other.end() && same->is_object() && value.is_object() ? without_shared(value, *same) : value;
  }
  return left;
}

}  // namespace

Difference difference_of_labels(const std::string& before, const std::string& after) {
  return {bounded_label(before), bounded_label(after)};
}

Difference difference_of_policies(const std::string& before, const std::string& after) {
  try {
    const Json old_policy = Json::parse(effective_policy_json(before.empty() ? "{}" : before));
    const Json new_policy = Json::parse(effective_policy_json(after.empty() ? "{}" : after));
    return {before.empty() ? "" : bounded_policy(without_shared(old_policy, new_policy)),
            after.empty() ? "" : bounded_policy(without_shared(new_policy, old_policy))};
  } catch (const InvalidPolicy&) {
    // A later release may have left the old one.
    return difference_of_labels(before, after);
  }
}

}  // namespace copilot_guard::policy
