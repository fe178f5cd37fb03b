#include "text/grounding.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <stdexcept>

#include "text/figures.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

using Json = nlohmann::json;

constexpr int max_depth = 64;
// Every pair of a lone row's numbers gives a share, and many would cover every percentage.
constexpr std::size_t max_numbers_compared = 6;

class Numbers {
 public:
  void add(Number number) {
    if (std::isfinite(number)) numbers_.push_back(number);
  }

  void sort() { std::sort(numbers_.begin(), numbers_.end()); }

  // A figure with no sign may be a loss or a fall, so it covers both signs.
  bool cover(const Quantity& quantity, Number scale = 1) const {
    if (!std::isfinite(quantity.high)) return false;
    // JSON decimals arrive as doubles, so a tie such as 2.675 may lie just outside.
    const Number noise = std::min(quantity.high * 1e-15L, 0.01L);
    const Number low = (quantity.low - noise) * scale;
    const Number high = (quantity.high + noise) * scale;
    return any_between(-high, -low) || (quantity.value >= 0 && any_between(low, high));
  }

 private:
  bool any_between(Number low, Number high) const {
    const auto first = std::lower_bound(numbers_.begin(), numbers_.end(), low);
    return first != numbers_.end() && *first <= high;
  }

  std::vector<Number> numbers_;
};

// The values found at one path of the result, with the rows' positions left out of the path.
struct Column {
  std::vector<Number> numbers;
  std::map<std::string, std::size_t> categories;
  std::size_t filled = 0;
  std::size_t nulls = 0;
  std::map<std::string, Column> fields;
};

class Evidence {
 public:
  Evidence(const Json& result, std::string_view context, const std::function<void()>& check_interrupts)
      : check_interrupts_(check_interrupts) {
    Column root;
    collect(result, root, 0, false);
    if (result.is_null()) counts_.add(0);
    if (result.is_object() && root.fields.count("rows") == 0) counts_.add(1);
    summarize(root);
    result_has_dates_ = !dates_.empty();
    read_figures(context, [&](const Figure& figure) { add(figure); });
    add_month_names(context);
    for (Numbers* numbers : {&values_, &counts_, &shares_, &years_}) numbers->sort();
  }

  bool supports(const Figure& figure) const {
    check_interrupts_();
    const auto has_quantity = [&](const Quantity& quantity) { return supports(quantity, figure); };
    const auto has_date = [&](const Date& date) { return supports(date); };
    return labels_.count(figure.label) != 0 || std::any_of(figure.dates.begin(), figure.dates.end(), has_date) ||
           std::any_of(figure.quantities.begin(), figure.quantities.end(), has_quantity) ||
           (!figure.parts.empty() && std::all_of(figure.parts.begin(), figure.parts.end(), has_quantity));
  }

 private:
  bool supports(const Quantity& quantity, const Figure& figure) const {
    if (values_.cover(quantity)) return true;
    if (figure.is_percentage) return shares_.cover(quantity, 0.01L);
    if (figure.is_ordinal && quantity.value >= 1 && quantity.value <= longest_list_) return true;
    const bool is_fraction = quantity.value > 0 && quantity.value < 1;
    return counts_.cover(quantity) || years_.cover(quantity) || (is_fraction && shares_.cover(quantity));
  }

  // A result with no dates may hold the year, month and day in columns of their own.
  bool supports(const Date& date) const {
    const auto has = [](const Numbers& numbers, Number part) { return numbers.cover({part, part, part}); };
    if (dates_.count(date) != 0) return true;
    return !result_has_dates_ && (date.year == 0 || has(values_, date.year) || has(years_, date.year)) &&
           (months_.count(date.month) != 0 || has(values_, date.month)) && (date.day == 0 || has(values_, date.day));
  }

  // An array in an array is a row, whose positions are its columns.
  void collect(const Json& value, Column& column, int depth, bool in_array) {
    check_interrupts_();
    if (depth > max_depth) {
      throw std::invalid_argument("the result is nested more than " + std::to_string(max_depth) + " levels deep");
    }
    if (value.is_object() || (value.is_array() && in_array)) {
      for (const auto& field : value.items()) {
        const auto [entry, is_new] = column.fields.try_emplace(field.key());
        if (is_new && value.is_object()) read_figures(field.key(), [&](const Figure& figure) { add(figure); });
        collect(field.value(), entry->second, depth + 1, false);
      }
    } else if (value.is_array()) {
      // The names in {"columns": [...], "rows": [...]} are counted too, which is harmless.
      counts_.add(value.size());
      longest_list_ = std::max(longest_list_, value.size());
      for (const Json& item : value) collect(item, column, depth + 1, true);
    } else if (value.is_null()) {
      ++column.nulls;
    } else {
      ++column.filled;
      collect_scalar(value, column);
    }
  }

  void collect_scalar(const Json& value, Column& column) {
    if (value.is_number()) return column.numbers.push_back(value.get<Number>());
    if (value.is_boolean()) return static_cast<void>(++column.categories[value.dump()]);
    const auto& text = value.get_ref<const std::string&>();
    bool is_number = false;
    read_figures(text, [&](const Figure& figure) {
      add(figure);
      // Drivers hand numeric and money over as strings.
      is_number = figure.text == trim(text) && figure.label.empty() && figure.quantities.size() == 1;
      if (is_number) column.numbers.push_back(figure.quantities[0].value);
    });
    if (const int month = month_named(trim(text)); month != 0) months_.insert(month);
    if (!is_number) ++column.categories[text];
  }

  void summarize(const Column& column) {
    check_interrupts_();
    if (!column.numbers.empty()) summarize_numbers(column.numbers);
    if (column.nulls > 0 && column.filled > 0) {
      add_count(column.nulls, column.filled + column.nulls);
      add_count(column.filled, column.filled + column.nulls);
    }
    // Where nothing repeats, each count would be 1.
    if (!column.categories.empty() && column.categories.size() + column.numbers.size() < column.filled) {
      counts_.add(column.categories.size());
      for (const auto& [category, count] : column.categories) add_count(count, column.filled + column.nulls);
    }
    std::vector<Number> lone_row;
    for (const auto& [name, field] : column.fields) {
      if (field.numbers.size() == 1) lone_row.push_back(field.numbers[0]);
      summarize(field);
    }
    if (lone_row.size() > 1 && lone_row.size() <= max_numbers_compared) compare(lone_row);
  }

  void summarize_numbers(const std::vector<Number>& numbers) {
    const Number sum = std::accumulate(numbers.begin(), numbers.end(), Number{0});
    values_.add(sum);
    values_.add(sum / numbers.size());
    if (std::fabs(sum) < numbers.size()) shares_.add(sum / numbers.size());
    if (numbers.size() > 1) counts_.add(std::set(numbers.begin(), numbers.end()).size());
    for (const Number number : numbers) {
      add_value(number);
      if (numbers.size() > 1 && sum != 0) shares_.add(number / sum);
    }
  }

  // {"paid": 3, "total": 5} and {"paid": 3, "open": 2} both give 60%.
  void compare(const std::vector<Number>& row) {
    const Number sum = std::accumulate(row.begin(), row.end(), Number{0});
    for (const Number part : row) {
      if (part <= 0 || sum <= 0) continue;
      shares_.add(part / sum);
      for (const Number whole : row) {
        if (part < whole) shares_.add(part / whole);
      }
    }
  }

  void add_count(std::size_t count, std::size_t total) {
    counts_.add(count);
    shares_.add(static_cast<Number>(count) / total);
  }

  // A fraction may be a rate that the summary gives as a percentage.
  void add_value(Number number) {
    values_.add(number);
    if (std::fabs(number) <= 1 || number != std::trunc(number)) shares_.add(number);
  }

  void add(const Figure& figure) {
    check_interrupts_();
    if (!figure.label.empty()) {
      labels_.insert(figure.label);
      if (const std::size_t seconds = figure.label.rfind(':'); seconds != figure.label.find(':')) {
        labels_.insert(figure.label.substr(0, seconds));
      }
    }
    // The 1 of the alias t1 is no evidence, but the 2024 of FY2024 is.
    const bool is_alias = figure.label.size() == 2 && figure.label[0] >= 'a' && figure.label[0] != 'q';
    for (const auto* reading : {&figure.quantities, &figure.parts}) {
      for (const Quantity& quantity : *reading) {
        if (!is_alias) add_value(quantity.value);
      }
    }
    for (const Date& date : figure.dates) {
      dates_.insert({date, {date.year, date.month, 0}, {0, date.month, date.day}});
      labels_.insert("q" + std::to_string((date.month + 2) / 3));
      if (date.year != 0) years_.add(date.year);
    }
  }

  void add_month_names(std::string_view text) {
    for (std::size_t start = 0; start < text.size();) {
      const std::size_t end = std::min(text.find_first_of(" \n,.?!'\"", start), text.size());
      if (const int month = month_named(text.substr(start, end - start)); month != 0) months_.insert(month);
      start = end + 1;
    }
  }

  const std::function<void()>& check_interrupts_;
  Numbers values_;  // with sums and means
  Numbers counts_;
  Numbers shares_;  // as fractions of 1
  Numbers years_;
  std::set<Date> dates_;
  std::set<int> months_;
  std::set<std::string> labels_;
  std::size_t longest_list_ = 0;
  bool result_has_dates_ = false;
};

}  // namespace

std::vector<std::string> ungrounded_numbers(std::string_view summary, std::string_view result_json,
                                            std::string_view context, const std::function<void()>& check_interrupts) {
  const Json result = Json::parse(result_json, nullptr, false);
  if (result.is_discarded()) throw std::invalid_argument("the result is not JSON, or holds a number beyond 1e308");
  const Evidence evidence(result, context, check_interrupts);
  std::vector<std::string> ungrounded;
  std::set<std::string> listed;
  read_figures(summary, [&](const Figure& figure) {
    if (!evidence.supports(figure) && listed.insert(figure.text).second) ungrounded.push_back(figure.text);
  });
  return ungrounded;
}

}  // namespace copilot_guard::text
