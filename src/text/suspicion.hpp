// Guesses whether a column is personal or secret, from its names, its type and some of its values.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace copilot_guard::text {

// What one value looks like, as a set of bits. It holds nothing of the value.
using Signs = std::uint32_t;

Signs signs_in(std::string_view value);

// Whether a column of such values would be suspect.
bool looks_sensitive(std::string_view value);

struct DescribedColumn {
  std::string_view table;
  std::string_view name;
  std::string_view domain;  // empty if its type is none
  std::string_view base_type;
  char category = 'S';  // the base type's, as in pg_type
};

struct Suspicion {
  std::string reason;
  std::string class_name;
};

// `sample` has the signs of each sampled value that is not empty.
std::optional<Suspicion> suspect(const DescribedColumn& column, std::span<const Signs> sample);

}  // namespace copilot_guard::text
