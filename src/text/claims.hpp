// The figures of a summary, each with what the words around it say that it is about.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "text/result_cells.hpp"

namespace copilot_guard::text {

// The rows that have a cell of this kind with a value in this range.
struct Subject {
  Cell::Kind kind = Cell::Kind::text;
  Number low = 0;
  Number high = 0;
  std::optional<std::uint32_t> column = {};
  auto operator<=>(const Subject&) const = default;
};

struct Claim {
  const Figure& figure;
  // Nearest first, and few.
  std::vector<Subject> named = {};   // by a text, key or date of the result, in the figure's own sentence
  std::vector<Subject> hinted = {};  // by another figure, a month or a text elsewhere
  bool is_about_named = false;       // it is the first figure after a name, or its sentence has no other
  bool is_count = false;             // as in "412 orders"
  bool is_total = false;             // its sentence speaks of a sum, a mean or a count
  bool is_of_all = false;            // or of all the rows
  const std::set<std::string_view>* stems = nullptr;  // of its sentence

  bool names(const ResultColumn* column) const;
};

// Both texts are plain. A figure that is part of a name, such as "Court 2", claims nothing.
void read_claims(std::string_view summary, std::string_view context, const ResultCells& result, const Locale& locale,
                 const std::function<void()>& check_interrupts, const std::function<void(const Claim&)>& visit);

}  // namespace copilot_guard::text
