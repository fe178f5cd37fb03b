// The English names of columns and JSON keys that hold something personal or secret.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace copilot_guard::text {

struct SensitiveKind {
  std::string_view description;
  std::string_view class_name;
  // Those of pg_type: Strings, Numbers, Dates, Arrays, Enums, Inet and User-defined (bytea, json, uuid).
  std::string_view categories;
  std::string_view words;
};

// In their order of precedence.
std::span<const SensitiveKind> sensitive_kinds();

// Null if the name tells nothing. A name such as "key" or "number" takes its meaning from the table.
const SensitiveKind* kind_by_name(std::string_view table, std::string_view name, char category);

}  // namespace copilot_guard::text
