#include "text/locale.hpp"

#include <unicode/dcfmtsym.h>
#include <unicode/dtfmtsym.h>
#include <unicode/dtptngen.h>
#include <unicode/measunit.h>
#include <unicode/numberformatter.h>
#include <unicode/numfmt.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <memory>
#include <span>
#include <stdexcept>

#include "text/pattern.hpp"
#include "text/sanitize.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

constexpr std::size_t max_separated_numeral = 64;

// Runs an ICU call that takes a status.
template <typename Call>
auto checked(Call call) {
  UErrorCode status = U_ZERO_ERROR;
  auto result = call(status);
  require_success(status);
  return result;
}

std::string to_utf8(const icu::UnicodeString& text) {
  std::string utf8;
  return text.toUTF8String(utf8);
}

icu::Locale with_ascii_digits(const std::string& name) {
  static const RE2& well_formed = compile(R"(^[A-Za-z][\w.@=;-]{1,99}$)");
  icu::Locale locale = icu::Locale::createCanonical(contains(name, well_formed) ? name.c_str() : "");
  int32_t count = 0;
  const icu::Locale* known = icu::Locale::getAvailableLocales(count);
  const std::string_view language = locale.getLanguage();
  if (std::ranges::none_of(std::span(known, count),
                           [&](const icu::Locale& each) { return language == each.getLanguage(); })) {
    throw std::domain_error("unknown locale");
  }
  UErrorCode status = U_ZERO_ERROR;
  locale.setKeywordValue("numbers", "latn", status);
  locale.setKeywordValue("calendar", "gregorian", status);
  require_success(status);
  return locale;
}

// In each case, and without an abbreviation's point.
void add_spellings(NumberWords& words, const icu::UnicodeString& written, Number value, const icu::Locale& locale) {
  static const RE2& bare = compile(R"(^[\d ]*(\pL\D*?)[. \d]*$)");
  const std::string text = sanitize(to_utf8(written));
  Match<1> match;
  if (!find<1>(bare, text, 0, match)) return;
  icu::UnicodeString word = to_icu(match[1]);
  words.add(std::string(match[1]), value);
  if (word.length() < 3) return;
  words.add(to_utf8(word.toUpper(locale)), value);
  const std::string lower = to_utf8(word.toLower(locale));
  if (lower != "may") words.add(lower, value);
  words.add(to_utf8(word.tempSubString(0, 1).toUpper(locale) + word.tempSubString(1)), value);
}

void add_months(NumberWords& months, const icu::Locale& locale) {
  using Symbols = icu::DateFormatSymbols;
  const Symbols symbols = checked([&](UErrorCode& status) { return Symbols(locale, status); });
  for (const auto context : {Symbols::FORMAT, Symbols::STANDALONE}) {
    for (const auto width : {Symbols::WIDE, Symbols::ABBREVIATED}) {
      int32_t count = 0;
      const icu::UnicodeString* names = symbols.getMonths(count, context, width);
      for (int month = 1; const icu::UnicodeString& name : std::span(names, std::min(count, 12))) {
        // 3月 is a number, which the reader of dates knows.
        const bool has_digit = to_utf8(name).find_first_of("0123456789") != std::string::npos;
        if (!has_digit) add_spellings(months, name, month, locale);
        ++month;
      }
    }
  }
}

icu::UnicodeString written(const icu::number::LocalizedNumberFormatter& format, double number) {
  return checked([&](UErrorCode& status) { return format.formatDouble(number, status).toString(status); });
}

// ICU reads no compact numbers, but it writes them. Each multiple may take another plural form.
void add_scales(NumberWords& scales, const icu::Locale& locale) {
  using icu::number::Notation;
  for (const Notation& notation : {Notation::compactLong(), Notation::compactShort()}) {
    const auto format = icu::number::NumberFormatter::withLocale(locale).notation(notation);
    for (std::int64_t power = 1000; power <= 1'000'000'000'000; power *= 10) {
      for (const double multiple : {1.0, 1.5, 2.0, 5.0}) {
        const icu::UnicodeString text = written(format, multiple * static_cast<double>(power));
        // 10 Mio. and 10万 name a smaller power.
        const bool is_whole = u_isdigit(text[0]) && !u_isdigit(text[1]);
        if (is_whole) add_spellings(scales, multiple == 1.5 ? text.tempSubString(3) : text, power, locale);
      }
    }
  }
}

DateOrder order_in(const icu::Locale& locale) {
  const std::unique_ptr<icu::DateTimePatternGenerator> generator(
      checked([&](UErrorCode& status) { return icu::DateTimePatternGenerator::createInstance(locale, status); }));
  const auto pattern = checked([&](UErrorCode& status) { return generator->getBestPattern(u"yMd", status); });
  if (pattern.indexOf(u'y') == 0) return DateOrder::either;
  return pattern.indexOf(u'd') < pattern.indexOf(u'M') ? DateOrder::day_first : DateOrder::month_first;
}

// The digits alone, as one whole number.
Numeral numeral_of(std::string_view written, std::size_t mark) {
  std::string digits;
  Numeral numeral;
  for (std::size_t at = 0; at < written.size(); ++at) {
    const bool is_digit = written[at] >= '0' && written[at] <= '9';
    if (is_digit) digits += written[at];
    numeral.decimals += is_digit && at > mark;
    numeral.is_grouped |= !is_digit && at < mark;
  }
  numeral.digits = std::numeric_limits<Number>::infinity();
  std::from_chars(digits.data(), digits.data() + digits.size(), numeral.digits);
  return numeral;
}

}  // namespace

bool is_written_without_spaces(char32_t character) {
  const int kind = u_getIntPropertyValue(static_cast<UChar32>(character), UCHAR_LINE_BREAK);
  return kind == U_LB_IDEOGRAPHIC || kind == U_LB_CONDITIONAL_JAPANESE_STARTER || kind == U_LB_COMPLEX_CONTEXT ||
         kind == U_LB_H2 || kind == U_LB_H3;
}

void NumberWords::add(const std::string& word, Number value) {
  if (at_start_of(word).size != word.size()) by_first_byte_.emplace(word[0], std::pair(word, value));
}

NumberWords::Found NumberWords::at_start_of(std::string_view text) const {
  Found longest;
  if (text.empty()) return longest;
  for (auto [entry, end] = by_first_byte_.equal_range(text[0]); entry != end; ++entry) {
    const auto& [word, value] = entry->second;
    if (word.size() <= longest.size || !text.starts_with(word)) continue;
    const UChar32 next = to_icu(text.substr(word.size(), U8_MAX_LENGTH)).char32At(0);
    if (!u_isalpha(next) || is_written_without_spaces(next)) longest = {word.size(), value};
  }
  return longest;
}

class Locale::Convention {
 public:
  explicit Convention(const icu::Locale& locale)
      : format_(checked([&](UErrorCode& status) { return icu::NumberFormat::createInstance(locale, status); })) {
    using Symbols = icu::DecimalFormatSymbols;
    format_->setLenient(false);
    const Symbols symbols = checked([&](UErrorCode& status) { return Symbols(locale, status); });
    decimal_mark_ = to_utf8(symbols.getSymbol(Symbols::kDecimalSeparatorSymbol));
    groups_with_point = to_utf8(symbols.getSymbol(Symbols::kGroupingSeparatorSymbol)) == ".";
  }

  std::optional<Numeral> read(std::string_view numeral) const {
    // The Arabic decimal mark never groups.
    const icu::UnicodeString text = to_icu(numeral).findAndReplace(u"٫", to_icu(decimal_mark_));
    icu::Formattable value;
    icu::ParsePosition end;
    format_->parse(text, value, end);
    if (end.getIndex() != text.length()) return std::nullopt;
    const std::string plain = to_utf8(text);
    const Numeral read = numeral_of(plain, plain.find(decimal_mark_));
    return read.is_grouped && numeral[0] == '0' ? std::nullopt : std::optional(read);
  }

  bool groups_with_point = false;

 private:
  std::unique_ptr<icu::NumberFormat> format_;
  std::string decimal_mark_;
};

Locale::Locale(const std::string& name) {
  add_months(months, icu::Locale::getEnglish());
  add_spellings(months, u"Sept", 9, icu::Locale::getEnglish());
  if (!name.empty()) {
    const icu::Locale locale = with_ascii_digits(name);
    conventions_.emplace_back(locale);
    date_order = order_in(locale);
    add_months(months, locale);
    // The reader of figures knows more English than ICU does.
    if (std::string_view(locale.getLanguage()) != "en") add_scales(scales, locale);
    const auto in_words = icu::number::NumberFormatter::withLocale(locale)
                              .unit(icu::MeasureUnit::getPercent())
                              .unitWidth(UNUM_UNIT_WIDTH_FULL_NAME);
    for (const double number : {1, 2, 5}) add_spellings(percent, written(in_words, number), 1, locale);
  }
  for (const char* other : {"en", "en_IN", "de"}) conventions_.emplace_back(icu::Locale(other));
}

Locale::~Locale() = default;

const Locale& Locale::unknown() {
  static const Locale& locale = *new Locale("");
  return locale;
}

std::optional<Numeral> Locale::read(std::string_view numeral) const {
  // Most numerals need no convention, and ICU takes microseconds.
  const std::size_t mark = numeral.find_first_not_of("0123456789");
  if (mark == std::string_view::npos ||
      (numeral[mark] == '.' && !conventions_[0].groups_with_point && numeral.find_last_not_of("0123456789") == mark)) {
    return numeral_of(numeral, mark);
  }
  if (numeral.size() > max_separated_numeral) return std::nullopt;
  for (const Convention& convention : conventions_) {
    if (std::optional<Numeral> read = convention.read(numeral)) {
      read->is_foreign = &convention != conventions_.data();
      return read;
    }
  }
  return std::nullopt;
}

}  // namespace copilot_guard::text
