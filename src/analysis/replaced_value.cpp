#include "analysis/replaced_value.hpp"

#include <algorithm>

namespace copilot_guard::analysis {

using policy::Treatment;

ReplacedValue ReplacedValue::of_column(const Column& column) {
  const Replacement& replacement = *column.replacement;
  if (replacement.treatment == Treatment::pseudonym) return {Form::token, replacement.class_name, {column}};
  if (replacement.treatment == Treatment::hide) return {Form::shown, {}, {column}, {}, false};
  if (replacement.treatment == Treatment::mask && !replacement.mask_is_free) {
    return {Form::masked, replacement.mask, {column}, {}, false};
  }
  return {Form::real, {}, {column}};
}

void ReplacedValue::or_else(const ReplacedValue& other) {
  const bool is_bare_null = form == Form::literal && literals.empty();
  const bool other_is_bare_null = other.form == Form::literal && other.literals.empty();
  if (is_bare_null || (form == Form::literal && other.form <= Form::token)) {
    form = other.form;
    kind = other.kind;
  } else if (!other_is_bare_null && !(other.form == Form::literal && form <= Form::token) &&
             (form != other.form || kind != other.kind)) {
    form = Form::shown;
  }
  columns.insert(columns.end(), other.columns.begin(), other.columns.end());
  literals.insert(literals.end(), other.literals.begin(), other.literals.end());
  keeps_nulls = keeps_nulls && other.keeps_nulls;
}

void ReplacedValue::take_in(const ReplacedValue& part) {
  if (part.is_replaced()) form = Form::shown;
  columns.insert(columns.end(), part.columns.begin(), part.columns.end());
  keeps_nulls = keeps_nulls && part.keeps_nulls;
}

void ReplacedValue::keep_only_for_showing() {
  form = is_replaced() ? Form::shown : Form::real;
}

void ReplacedValue::drop_repeats() {
  std::ranges::sort(columns, {}, &Column::key);
  columns.erase(std::ranges::unique(columns, {}, &Column::key).begin(), columns.end());
  if (form != Form::literal && form != Form::token) literals.clear();
  std::ranges::sort(literals);
  literals.erase(std::ranges::unique(literals).begin(), literals.end());
}

}  // namespace copilot_guard::analysis
