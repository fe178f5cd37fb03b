// What a value of a query is, once restricted columns are replaced, and how two such values combine.
#pragma once

#include <string_view>
#include <tuple>
#include <vector>

#include "analysis/replacements.hpp"

namespace copilot_guard::analysis {

struct ReplacedValue {
  enum class Form : std::uint8_t {
    literal,  // constants and parameters alone, which may be meant as tokens
    real,
    token,   // equal exactly when the real values are
    masked,  // one mask's output, unchanged
    shown,   // good for nothing but to be shown
  };

  struct Column {
    const RangeTblEntry* entry;
    Oid relation;
    AttrNumber number;
    const Replacement* replacement;

    auto key() const { return std::tie(entry, number); }
  };

  Form form = Form::real;
  std::string_view kind = {};              // the token's class, or the mask
  std::vector<Column> columns = {};        // that it holds whole, replaced or not
  std::vector<const Node*> literals = {};  // that it may be
  bool keeps_nulls = true;                 // it is NULL exactly when the real value is

  bool is_replaced() const { return form > Form::real; }

  static ReplacedValue of_column(const Column& column);
  static ReplacedValue null() { return {Form::literal}; }

  // For a value that is this one or `other`, as from UNION ALL or CASE.
  void or_else(const ReplacedValue& other);

  // For a value that holds `part`, as a concatenation or a JSON document does.
  void take_in(const ReplacedValue& part);

  void keep_only_for_showing();
  void drop_repeats();
};

}  // namespace copilot_guard::analysis
