// Draws the cells of one variation.
#pragma once

#include <map>

#include "cli/vary/dice.hpp"
#include "cli/vary/pools.hpp"

namespace copilot_guard::cli::vary {

// The character of one variation. Shares are in percent.
struct Style {
  std::size_t rows = 0;       // of a table, at most
  std::size_t choices = 0;    // of a column: few give duplicates and large groups
  std::size_t nulls = 0;      // the share of NULLs, in the columns that get any
  std::size_t from_seed = 0;  // the share of cells that stay as they are in a seed row
  std::size_t crowd = 0;      // if not 0, one table gets this many rows
};

class Drawer {
 public:
  Drawer(const Schema& schema, const Aim& aim, const Style& style, Dice& dice)
      : schema_(schema), aim_(aim), style_(style), dice_(dice) {}

  // From the column's few choices, or from the values of a column that it is compared with. `row` is the row so far.
  Cell usual(FieldId id, const Row& row);

  // From all that the column may take, and with growing `urgency` from values that no row has yet.
  Cell unusual(FieldId id, std::size_t urgency);

  // Offers the value to the columns that are compared with this one.
  void note(FieldId id, const Cell& value);

  bool wants_null(FieldId id);

 private:
  struct Choices {
    Row passing;
    Row others;
    std::size_t passing_share = 0;
    std::size_t linked_share = 0;
    std::size_t null_share = 0;
  };

  const Choices& choices_of(FieldId id);
  Cell plain(const Pool& pool);
  Cell linked(FieldId id, const Row& row);

  const Schema& schema_;
  const Aim& aim_;
  const Style& style_;
  Dice& dice_;
  std::map<FieldId, Choices> choices_;
  std::map<FieldId, Row> drawn_;
  std::size_t next_fresh_ = 24;
};

}  // namespace copilot_guard::cli::vary
