#include "text/result_cells.hpp"

#include <unicode/uchar.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <stdexcept>

#include "text/pattern.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

using Json = nlohmann::json;
using Kind = Cell::Kind;

constexpr int max_depth = 64;
constexpr std::size_t max_column_words = 6;

ResultColumn column_named(const std::string& name) {
  static const RE2& hump = compile("([a-z])([A-Z])");
  static const RE2& identifier = compile("(?i)(?:^|[_ ])id$|^(?:year|month)$");
  static const RE2& rate =
      compile("(?i)%|percent|(?:^|[_ ])(?:pct|perc|share|rate|ratio|margin|growth|proportion)(?:$|[_ ])");
  std::string parted(prefix(name, 200));
  RE2::GlobalReplace(&parted, hump, "\\1 \\2");
  ResultColumn column;
  for (const Word& word : words_of(parted, max_column_words)) column.stems.emplace_back(stem_of(word.folded));
  column.is_identifier = contains(parted, identifier);
  column.is_named_as_rate = contains(parted, rate);
  return column;
}

class Collector {
 public:
  Collector(ResultCells& result, const Locale& locale, const std::function<void()>& check_interrupts)
      : result_(result), locale_(locale), check_interrupts_(check_interrupts) {}

  struct Place {
    std::uint32_t row = 0;
    std::uint32_t column = 0;
    int depth = 0;
    bool in_array = false;
  };

  // An array in an array is a row, whose positions are its columns.
  void collect(const Json& value, Place place) {
    check_interrupts_();
    if (place.depth > max_depth) {
      throw std::invalid_argument("the result is nested more than " + std::to_string(max_depth) + " levels deep");
    }
    if (value.is_object() || (value.is_array() && place.in_array)) {
      for (const auto& field : value.items()) {
        collect(field.value(),
                {place.row, field_of(place.column, field.key(), value.is_object()), place.depth + 1, false});
      }
    } else if (value.is_array()) {
      collect_list(value, place);
    } else {
      ++result_.columns[place.column].size;
      result_.columns[place.column].is_bare_list |= place.in_array;
      if (value.is_null()) add(Kind::null, 0, place);
      if (value.is_number()) add_number(value.get<Number>(), place);
      if (value.is_boolean()) add_text(value.dump(), {}, place);
      if (value.is_string()) collect_string(value.get_ref<const std::string&>(), place);
    }
  }

 private:
  std::uint32_t field_of(std::uint32_t parent, const std::string& key, bool is_name) {
    const auto [entry, is_new] = result_.columns[parent].fields.try_emplace(key, result_.columns.size());
    const std::uint32_t field = entry->second;
    if (is_new) result_.columns.push_back(is_name ? column_named(key) : ResultColumn{});
    if (is_new && is_name) result_.keys.push_back(key);
    return field;
  }

  // The rows are the items of the outermost list that has several.
  void collect_list(const Json& list, Place place) {
    if (place.row == 0) result_.row_counts.insert(list.size());
    if (place.row != 0) add(Kind::mention, list.size(), place);
    result_.longest_list = std::max(result_.longest_list, list.size());
    const bool holds_rows = place.row == 0 && list.size() > 1;
    for (std::uint32_t number = 1; const Json& item : list) {
      collect(item, {holds_rows ? number++ : place.row, place.column, place.depth + 1, true});
    }
  }

  void collect_string(const std::string& text, Place place) {
    const std::string plain = plain_text(text);
    bool is_number = false;
    bool is_date = false;
    // Drivers hand numeric and money over as strings, whatever the summary's language.
    read_figures(plain, Locale::unknown(), [&](const Figure& figure) {
      is_date |= !figure.dates.empty() && figure.text.data() == plain.data();
      is_number = figure.text == plain && figure.label.empty() && figure.quantities.size() == 1;
      if (!is_number) return add_figure(figure, place);
      result_.columns[place.column].is_named_as_rate |= figure.is_percentage;
      add_number(figure.quantities[0].value, place);
    });
    if (is_number) return;
    add_parts_of_interval(plain, place);
    if (&locale_ != &Locale::unknown()) {
      read_figures(plain, locale_, [&](const Figure& figure) { add_figure(figure, place); });
    }
    const NumberWords::Found month = locale_.months.at_start_of(plain);
    if (month.size > 0 && month.size == plain.size()) add(Kind::month, month.value, place);
    add_text(text, is_date ? "" : plain, place);
  }

  // A summary writes "3 days 04:12:33" as 3 days, 4 hours and 12 minutes.
  void add_parts_of_interval(std::string_view plain, Place place) {
    static const RE2& interval = compile(R"((?:-?\d+ (?:year|mon|day)s?,? )*-?(\d{1,6}):(\d\d):(\d\d(?:\.\d{1,6})?)$)");
    Match<3> match;
    if (plain.find(':') == std::string_view::npos || !find<3>(interval, plain, 0, match, RE2::ANCHOR_START)) return;
    for (std::size_t part = 1; part <= 3; ++part) {
      const std::optional<Numeral> numeral = Locale::unknown().read(match[part]);
      if (numeral) add(Kind::mention, numeral->digits / std::pow(10.0L, static_cast<Number>(numeral->decimals)), place);
    }
  }

  void add_figure(const Figure& figure, Place place) {
    check_interrupts_();
    add_labels(figure, result_.labels);
    for (const auto* reading : {&figure.quantities, &figure.parts}) {
      for (const Quantity& quantity : *reading) {
        if (!is_alias(figure)) add(figure.is_percentage ? Kind::percentage : Kind::mention, quantity.value, place);
      }
    }
    for (const Date& date : figure.dates) {
      add(Kind::date, date.number(), place);
      add(Kind::month, date.month, place);
      if (date.year != 0) add(Kind::year, date.year, place);
    }
  }

  void add_number(Number number, Place place) {
    if (!std::isfinite(number)) return;
    ResultColumn& column = result_.columns[place.column];
    column.sum += number;
    column.largest = std::max(column.largest, std::fabs(number));
    add(Kind::number, number, place);
    if (column.is_identifier && column.stems.back() == "month") add(Kind::month, number, place);
    if (number >= 0 && number < 24 && number == std::trunc(number) && std::ranges::count(column.stems, "hour") > 0)
      result_.labels.insert(std::to_string(static_cast<int>(number)) + ":00");
  }

  void add_text(const std::string& text, std::string_view name, Place place) {
    const auto [entry, is_new] = indexes_.try_emplace({place.column, text}, result_.texts.size());
    add(Kind::text, entry->second, place);
    result_.columns[place.column].repeats_a_text |= !is_new;
    if (!is_new) return;
    result_.texts.emplace_back(name);
    std::string key;
    for (const Word& word : words_of(name, ResultCells::max_name_words)) key.append(word.folded).append(" ");
    if (!key.empty()) result_.names[key].push_back(entry->second);
  }

  void add(Kind kind, Number value, Place place) {
    if (std::isfinite(value)) result_.cells.push_back({value, place.row, place.column, kind});
  }

  ResultCells& result_;
  const Locale& locale_;
  const std::function<void()>& check_interrupts_;
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> indexes_;  // by column and text
};

std::pair<Kind, Number> key_of(const Cell& cell) {
  return {cell.kind, cell.value};
}

}  // namespace

std::vector<Word> words_of(std::string_view plain, std::size_t at_most) {
  std::vector<Word> words;
  bool is_open = false;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(plain.data());
  for (std::size_t at = 0; at < plain.size() && (is_open || words.size() < at_most);) {
    const std::size_t start = at;
    UChar32 character = 0;
    U8_NEXT(bytes, at, plain.size(), character);
    const bool in_word = character >= 0 && (U_GET_GC_MASK(character) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK)) != 0;
    const bool stands_alone = in_word && is_written_without_spaces(character);
    if (in_word && (!is_open || stands_alone)) words.push_back({{}, plain.substr(start, 0)});
    is_open = in_word && !stands_alone;
    if (!in_word) continue;
    append(words.back().folded, u_foldCase(character, U_FOLD_CASE_DEFAULT));
    const std::size_t first = start_of(words.back().written, plain);
    words.back().written = plain.substr(first, at - first);
  }
  words.resize(std::min(words.size(), at_most));
  return words;
}

std::string_view stem_of(std::string_view folded) {
  return folded.substr(0, folded.size() - (folded.size() > 3 && folded.ends_with('s') ? 1 : 0));
}

ResultCells::ResultCells(std::string_view json, const Locale& locale, const std::function<void()>& check_interrupts)
    : columns(1) {
  const Json result = Json::parse(json, nullptr, false);
  if (result.is_discarded()) throw std::invalid_argument("the result is not JSON, or holds a number beyond 1e308");
  Collector(*this, locale, check_interrupts).collect(result, {});
  if (result.is_null()) row_counts.insert(0);
  if (result.is_object() && !result.contains("rows")) row_counts.insert(1);
  if (!std::ranges::is_sorted(cells, {}, &Cell::row)) std::ranges::stable_sort(cells, {}, &Cell::row);
  by_value.resize(cells.size());
  std::iota(by_value.begin(), by_value.end(), 0);
  std::ranges::sort(by_value, {},
                    [&](std::uint32_t index) { return std::pair(key_of(cells[index]), cells[index].column); });
}

std::span<const Cell> ResultCells::in_row(std::uint32_t row) const {
  return {std::ranges::lower_bound(cells, row, {}, &Cell::row), std::ranges::upper_bound(cells, row, {}, &Cell::row)};
}

std::span<const std::uint32_t> ResultCells::between(Kind kind, Number low, Number high) const {
  const auto key = [&](std::uint32_t index) { return key_of(cells[index]); };
  return {std::ranges::lower_bound(by_value, std::pair(kind, low), {}, key),
          std::ranges::upper_bound(by_value, std::pair(kind, high), {}, key)};
}

void add_labels(const Figure& figure, std::set<std::string>& labels) {
  if (!figure.label.empty()) labels.insert(figure.label);
  if (const std::size_t seconds = figure.label.rfind(':'); seconds != figure.label.find(':')) {
    labels.insert(figure.label.substr(0, seconds));
  }
  for (const Date& date : figure.dates) labels.insert("q" + std::to_string((date.month + 2) / 3));
}

bool is_alias(const Figure& figure) {
  return figure.label.size() == 2 && figure.label[0] >= 'a' && figure.label[0] != 'q';
}

}  // namespace copilot_guard::text
