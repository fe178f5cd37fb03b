// A query's result as cells that can be found by row, by value and by name.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/figures.hpp"

namespace copilot_guard::text {

struct Word {
  std::string folded;
  std::string_view written;
};

// In a script without spaces, each character is a word.
std::vector<Word> words_of(std::string_view plain, std::size_t at_most = SIZE_MAX);

// Without a plural's s.
std::string_view stem_of(std::string_view folded);

// A text value gives further cells for the figures in it.
struct Cell {
  enum class Kind : std::uint8_t { number, text, null, mention, percentage, date, month, year };
  Number value = 0;       // for a text, its index; for a date, Date::number
  std::uint32_t row = 0;  // 0 is outside of any list
  std::uint32_t column = 0;
  Kind kind = Kind::number;
};

// The values found at one path of the result, with the rows' positions left out of the path.
struct ResultColumn {
  std::vector<std::string> stems;  // of its name
  bool is_identifier = false;      // its numbers are no amounts
  bool is_named_as_rate = false;
  bool repeats_a_text = false;
  bool is_bare_list = false;  // of values, which may be the columns' names
  std::size_t size = 0;
  Number sum = 0;
  Number largest = 0;  // magnitude
  std::map<std::string, std::uint32_t> fields;

  bool is_rate() const { return is_named_as_rate || largest <= 1; }
};

struct ResultCells {
  // Throws std::invalid_argument for a result that cannot be read.
  ResultCells(std::string_view json, const Locale& locale, const std::function<void()>& check_interrupts);

  std::span<const Cell> in_row(std::uint32_t row) const;
  // Indexes into `cells`.
  std::span<const std::uint32_t> between(Cell::Kind kind, Number low, Number high) const;
  bool has(Cell::Kind kind, Number value) const { return !between(kind, value, value).empty(); }

  static constexpr std::size_t max_name_words = 12;

  std::vector<Cell> cells;              // by row
  std::vector<std::uint32_t> by_value;  // and then by column
  std::vector<ResultColumn> columns;
  std::vector<std::string> texts;                           // plain, once for each column that has them
  std::map<std::string, std::vector<std::uint32_t>> names;  // folded words, each with a space after it, to texts
  std::vector<std::string> keys;                            // of the objects
  std::set<std::string> labels;
  std::set<std::size_t> row_counts;
  std::size_t longest_list = 0;
};

// Adds a time with and without its seconds, a name such as q3, and a date's quarter.
void add_labels(const Figure& figure, std::set<std::string>& labels);

// The 1 of the alias t1 is no evidence, but the 2024 of FY2024 is.
bool is_alias(const Figure& figure);

}  // namespace copilot_guard::text
