#include "text/figures.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "text/dates.hpp"
#include "text/english.hpp"
#include "text/pattern.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

using namespace std::string_view_literals;

bool is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}
bool is_letter(char byte) {
  return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

// Too many digits give infinity, which nothing traces to.
Number to_number(std::string_view digits) {
  Number number = std::numeric_limits<Number>::infinity();
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

Quantity exactly(Number value) {
  return {value, value, value};
}

// Reads one line from left to right. Each read_* either takes a figure at the cursor or leaves the cursor alone.
class Reader {
 public:
  Reader(std::string_view line, const Locale& locale) : line_(line), locale_(locale) {}

  std::optional<Figure> next() {
    while (at_ < line_.size()) {
      const std::size_t start = at_;
      figure_ = {};
      shown_from_ = start;
      if (is_letter(line_[at_])) {
        const std::string_view word = word_at(at_);
        if (!read_date() && !read_words() && !read_name(word)) at_ += word.size();
      } else if (is_digit(line_[at_])) {
        if (!read_date() && !read_time()) read_number();
      } else if (starts_with_point()) {
        read_number();
      } else if (!U8_IS_LEAD(line_[at_]) || !read_date()) {
        ++at_;
      }
      if (!figure_.quantities.empty() || !figure_.parts.empty() || !figure_.dates.empty() || !figure_.label.empty()) {
        figure_.text = line_.substr(shown_from_, at_ - shown_from_);
        return std::move(figure_);
      }
    }
    return std::nullopt;
  }

 private:
  // Nothing that is looked for around a number is longer, and the bound keeps reading linear.
  static constexpr std::size_t reach = 64;

  template <std::size_t Groups>
  bool ahead(const RE2& pattern, Match<Groups>& match) const {
    return find<Groups>(pattern, line_.substr(at_, reach), 0, match, RE2::ANCHOR_START);
  }

  std::string_view behind(std::size_t end) const { return line_.substr(0, end).substr(end - std::min(end, reach)); }

  std::string_view word_at(std::size_t start) const {
    const std::string_view rest = line_.substr(start);
    return rest.substr(0, std::find_if_not(rest.begin(), rest.end(), is_letter) - rest.begin());
  }

  bool starts_with_point() const {
    return line_[at_] == '.' && at_ + 1 < line_.size() && is_digit(line_[at_ + 1]) &&
           (at_ == 0 || " $(-"sv.find(line_[at_ - 1]) != std::string_view::npos);
  }

  bool read_date() {
    WrittenDate date = date_at_start_of(line_.substr(at_, reach), locale_);
    if (date.size == 0) return false;
    // "In March 12 orders came" names no day.
    if (const Date& first = date.readings[0];
        first.year == 0 && !is_digit(line_[at_]) && lower(behind(at_)).ends_with("in ")) {
      figure_.quantities.push_back(exactly(first.day));
    }
    figure_.dates = std::move(date.readings);
    at_ += date.size;
    return true;
  }

  bool read_time() {
    WrittenTime time = time_at_start_of(line_.substr(at_, reach));
    figure_.label = std::move(time.label);
    at_ += time.size;
    return time.size > 0;
  }

  // Takes one of the locale's words, after a space if there is one.
  std::optional<Number> read_word(const NumberWords& words) {
    const std::size_t start = at_ + (line_.substr(at_).starts_with(' ') ? 1 : 0);
    const NumberWords::Found found = words.at_start_of(line_.substr(start));
    if (found.size == 0) return std::nullopt;
    at_ = start + found.size;
    return found.value;
  }

  // Q3, SKU123, USD1,200.
  bool read_name(std::string_view word) {
    const std::size_t start = at_;
    if (start + word.size() == line_.size() || !is_digit(line_[start + word.size()])) return false;
    at_ += word.size();
    read_number();
    shown_from_ = start;
    figure_.label = lower(line_.substr(start, at_ - start));
    return true;
  }

  // "twenty-five", "two hundred and six", "a million".
  bool read_words() {
    static const RE2& separator = compile("(?i) and |[ -]");
    const std::size_t start = at_;
    Number total = 0;
    Number group = 0;
    Number step = 1;
    Number room = 100;  // the next word must be worth less: "two three" is two numbers
    std::size_t end = start;
    for (std::size_t words = 0; words < 16; ++words) {
      const std::string_view word = word_at(at_);
      const Number scale = word.size() > 2 ? scale_named(word) : 1;
      if (const std::optional<int> value = number_named(word); value && *value < room) {
        group += *value;
        room = *value >= 20 ? 10 : 0;
        step = 1;
      } else if (scale > 1 && (group > 0 || (words == 0 && lower(behind(start)).ends_with("a ")))) {
        group = std::max<Number>(group, 1) * scale;
        if (scale > 100) total += std::exchange(group, 0);
        room = 100;
        step = scale > 100 ? scale : 1;
      } else {
        break;
      }
      end = at_ += word.size();
      Match<0> match;
      if (!ahead<0>(separator, match) || (match[0].size() > 1 && room != 100)) break;
      at_ += match[0].size();
    }
    at_ = end;
    if (end == start) return false;
    read_percent_sign();
    // "One" alone is mostly a pronoun.
    figure_.is_ordinal = ends_with_word_of_rank(behind(start));
    if (total + group != 1 || figure_.is_percentage) figure_.quantities.push_back(rounded(total + group, step, start));
    return true;
  }

  void read_percent_sign() {
    static const RE2& percent = compile(R"((?i) ?(?:[%٪]|per ?cent\b|percentage points?\b|pct\b))");
    Match<0> match;
    figure_.is_percentage = ahead<0>(percent, match);
    at_ += match[0].size();
    if (!figure_.is_percentage) figure_.is_percentage = read_word(locale_.percent).has_value();
  }

  Quantity rounded(Number value, Number step, std::size_t start, bool is_grouped = false) const {
    return rounded_between(behind(start), line_.substr(at_), value, step, is_grouped);
  }

  // 10⁶, 1.2 × 10⁶ and 2½. Any other superscript is a unit or a footnote.
  void read_power_or_fraction(std::string& numeral, Number& scale) {
    static const RE2& power = compile("( ?[×x·*] ?10)?(⁻)?([⁰¹²³⁴-⁹]{1,2})");
    static const RE2& fraction = compile(" ?(?:(¼)|(½)|¾)");
    if (Match<3> match; ahead<3>(power, match) && (numeral == "10" || !match[1].empty())) {
      int exponent = 0;
      for_each_character(match[3],
                         [&](UChar32 digit) { exponent = 10 * exponent + static_cast<int>(u_getNumericValue(digit)); });
      scale = std::pow(10.0L, match[2].empty() ? exponent : -exponent);
      if (match[1].empty()) numeral = "1";
      at_ += match[0].size();
    } else if (Match<2> part; ahead<2>(fraction, part) && std::ranges::all_of(numeral, is_digit)) {
      numeral += !part[1].empty() ? ".25" : !part[2].empty() ? ".5" : ".75";
      at_ += part[0].size();
    }
  }

  void read_number() {
    static const RE2& numeral =
        compile(R"((\d{1,3}(?:[ '’٬]\d{3}\b){1,5}(?:[.,٫]\d+)?|\d*(?:[.,٫]\d+)*)([eE][+-]?\d\d?\b)?)");
    static const RE2& suffix =
        compile(R"((?i)(?:(st|nd|rd|th)|(k|mm?|b|t)| ?([mbt]n|hundred|thousand|lakh|crore|(?:m|b|tr)illion)s?|)"
                R"((?-i: ([kKMB])))\b)");
    static const RE2& sign = compile(R"((?:^|[ (\[=:*|])([-–+]\p{Sc}?|\p{Sc}-)$|(\p{Sc})$|(?:^| )(%)$)");
    const std::size_t start = at_;
    Match<2> digits;
    find<2>(numeral, line_.substr(at_), 0, digits, RE2::ANCHOR_START);
    at_ += digits[0].size();
    std::string written(digits[1]);
    Number scale = digits[2].empty() ? 1 : to_number("1" + std::string(digits[2]));
    if (!is_ascii(line_.substr(at_, 8))) read_power_or_fraction(written, scale);
    Match<4> unit;
    bool is_myriad = false;
    if (const std::size_t word = at_; const std::optional<Number> named = read_word(locale_.scales)) {
      scale *= *named;
      is_myriad = is_written_without_spaces(to_icu(line_.substr(word, at_ - word)).char32At(0));
    } else if (ahead<4>(suffix, unit)) {
      scale *= scale_named(unit[2]) * scale_named(unit[3]) * scale_named(unit[4]);
      at_ += unit[0].size();
    }
    figure_.is_ordinal = !unit[1].empty() || ends_with_word_of_rank(behind(start));
    read_percent_sign();
    Match<3> lead;
    find<3>(sign, behind(start), 0, lead);
    figure_.is_percentage |= !lead[3].empty();
    shown_from_ = start - lead[1].size() - lead[2].size() - lead[3].size();
    add_readings(written, scale, start);
    if (is_myriad) add_smaller_myriads(scale);
    // 5m may be metres, and 12B a seat.
    if (!unit[2].empty() && lead[2].empty()) {
      figure_.label = lower(line_.substr(start, at_ - start));
      if (unit[2] == "m" || unit[2] == "mm" || unit[2] == "t") add_readings(written, 1, start);
    }
    for (Quantity& quantity : figure_.quantities) {
      quantity.has_plus = lead[1].starts_with('+');
      if (!lead[1].empty() && !quantity.has_plus) quantity.value = -quantity.value;
    }
    if (written.find_first_of(".,") != std::string::npos) skip_scale_of_rating();
  }

  // The 5 of "4.3 out of 5" is in no result. That of "3 out of 5" may be a count.
  void skip_scale_of_rating() {
    static const RE2& scale = compile(R"(((?: ?/ ?| out of )(?:5|10|100)(?:\.0)?)(?:$|[^\w.,%]|[.,](?:$|\D)))");
    const bool has_decimals = !figure_.quantities.empty() && figure_.quantities[0].step < 1;
    if (Match<1> match; has_decimals && ahead<1>(scale, match)) at_ += match[1].size();
  }

  // Japanese, Chinese and Korean write 123万4568 and 1億2000万.
  void add_smaller_myriads(Number scale) {
    static const RE2& part = compile(R"( ?(\d,\d{3}|\d{1,4}))");
    for (Match<1> match; figure_.quantities.size() == 1 && scale >= 1e4 && ahead<1>(part, match);) {
      const std::size_t start = std::exchange(at_, at_ + match[0].size());
      const Number step = read_word(locale_.scales).value_or(1);
      const std::optional<Numeral> numeral = Locale::unknown().read(match[1]);
      if (!numeral || numeral->digits * step >= scale) {
        at_ = start;
        return;
      }
      const Number value = figure_.quantities[0].value + numeral->digits * step;
      figure_.quantities[0] = {value, value - step / 2, value + step / 2, step};
      scale = step;
    }
  }

  void add_readings(std::string_view written, Number scale, std::size_t start) {
    static const RE2& list_item = compile(R"(\d+(?:\.\d+)?)");
    const std::optional<Numeral> numeral = locale_.read(written);
    if (numeral) {
      const Number step = scale / std::pow(10.0L, static_cast<Number>(numeral->decimals));
      figure_.quantities.push_back(rounded(numeral->digits * step, step, start, numeral->is_grouped));
    }
    if (!numeral || numeral->is_foreign || written.find(' ') != std::string_view::npos) {
      for_each_match<0>(list_item, written,
                        [&](const Match<0>& item) { figure_.parts.push_back(exactly(to_number(item[0]))); });
    }
  }

  std::string_view line_;
  const Locale& locale_;
  std::size_t at_ = 0;
  std::size_t shown_from_ = 0;
  Figure figure_;
};

}  // namespace

void read_figures(std::string_view plain, const Locale& locale, const std::function<void(const Figure&)>& visit) {
  for (std::size_t start = 0; start < plain.size();) {
    const std::size_t end = std::min(plain.find('\n', start), plain.size());
    Reader reader(plain.substr(start, end - start), locale);
    while (const std::optional<Figure> figure = reader.next()) visit(*figure);
    start = end + 1;
  }
}

}  // namespace copilot_guard::text
