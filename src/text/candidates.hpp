// The numbers that some rows of a result could give a summary, and whether a match among them means anything.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "text/result_cells.hpp"

namespace copilot_guard::text {

class Numbers {
 public:
  void add(Number number);
  void sort();

  // A figure with no sign may be a loss or a fall, so it covers both signs.
  bool cover(const Quantity& quantity) const;
  bool hold(Number value) const;

  // Sorted and distinct.
  const std::vector<Number>& magnitudes() const { return magnitudes_; }

 private:
  std::vector<Number> magnitudes_;
  std::vector<Number> negatives_;  // also as magnitudes
  std::vector<Number> positives_;
};

// Each kind of number comes before those that a summary is less likely to mean. Percentages are in points.
enum class Source : std::uint8_t {
  lone_value,  // of a column that has no other in these rows
  aggregate,   // a count of rows, distinct values or NULLs, or a sum, mean, minimum or maximum
  identifier,
  value,
  tally,    // the rows with one text
  mention,  // a number inside a text
  lone_rate,
  aggregate_share,  // of these rows in the whole, of NULLs, or a rate's aggregate
  rate,
  tally_share,
  row_share,
  ratio,  // between the numbers of one row
  value_as_percentage,
};

constexpr bool gives_percentages(Source source) {
  return source >= Source::lone_rate;
}

struct Pool {
  Source source;
  const ResultColumn* column;  // null if it has several
  Numbers numbers;
};

struct Candidates {
  Candidates(const ResultCells& result, std::span<const Cell> cells);

  std::vector<Pool> pools;  // by source, and few however wide the result is
  Numbers dates;
};

// The figures of the same precision around a given one: a hundred of them, or all the percentages.
class Neighbourhood {
 public:
  Neighbourhood(const Quantity& quantity, bool is_percentage);

  // Adds the figures that these numbers would support, unless more than `percent` of all would then be supported.
  // Three are always allowed.
  bool admit(const Numbers& numbers, std::size_t percent);

 private:
  Number width_;
  Number origin_;
  std::size_t size_ = 100;
  std::vector<std::size_t> supported_;
};

}  // namespace copilot_guard::text
