// How a language writes numbers and dates, from ICU's data.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::text {

// Holds every bigint exactly where long double is wider than double.
using Number = long double;

// As Chinese and Thai are. Korean counts too, since its particles join the word before.
bool is_written_without_spaces(char32_t character);

// Words that stand for numbers: a month's name, or "Mio.".
class NumberWords {
 public:
  struct Found {
    std::size_t size = 0;  // 0 if there is none
    Number value = 0;
  };

  void add(const std::string& word, Number value);

  // The longest that `text` starts with, as a whole word.
  Found at_start_of(std::string_view text) const;

 private:
  std::multimap<char, std::pair<std::string, Number>> by_first_byte_;
};

struct Numeral {
  Number digits = 0;  // without the decimal mark; infinite if there are too many
  std::size_t decimals = 0;
  bool is_grouped = false;
  bool is_foreign = false;  // the locale itself would not write it so
};

enum class DateOrder : std::uint8_t { either, day_first, month_first };

// English is always understood too, as models copy from results and mix languages.
class Locale {
 public:
  // Takes "de", "pt-BR" or "de_CH.UTF-8". Throws std::domain_error if ICU does not know the language.
  explicit Locale(const std::string& name);
  ~Locale();
  Locale(const Locale&) = delete;
  Locale& operator=(const Locale&) = delete;

  // The point is the decimal mark wherever it can be, and 03/04/2024 is either date.
  static const Locale& unknown();

  // Takes ASCII digits with separators.
  std::optional<Numeral> read(std::string_view numeral) const;

  NumberWords months;
  NumberWords scales;
  NumberWords percent;
  DateOrder date_order = DateOrder::either;

 private:
  class Convention;
  std::vector<Convention> conventions_;  // its own first
};

}  // namespace copilot_guard::text
