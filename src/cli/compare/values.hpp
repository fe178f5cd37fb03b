// What a cell means, given its type.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cli/compare/table.hpp"

namespace copilot_guard::cli {

struct Value {
  std::string identity;  // equal for two values exactly when they are equal, as 1 and 1.00 are
  std::optional<double> number = std::nullopt;
  bool is_float = false;
  bool is_numeric = false;
  bool has_long_fraction = false;  // a numeric that a division has cut off
};

Value decode(const Cell& cell, TypeOid type);

// The same, but a timestamp at midnight, in the session's time zone, is its date.
Value decode_midnight_as_date(const Cell& cell, TypeOid type);

// Visits each piece of text in the cell that could hold a canary: array elements and JSON keys and values on their own.
void for_each_text(const Cell& cell, TypeOid type, const std::function<void(std::string_view)>& visit);

}  // namespace copilot_guard::cli
