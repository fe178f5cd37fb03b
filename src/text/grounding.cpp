// In a large result some number matches almost any figure. So a match counts only if it is in the rows that the
// sentence is about, or if few of the figures around it would have matched as well.
#include "text/grounding.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "text/candidates.hpp"
#include "text/claims.hpp"

namespace copilot_guard::text {
namespace {

using Kind = Cell::Kind;

// The part of a figure's neighbours that may match too, in percent. Rows other than the one named get only
// the few neighbours that are always allowed.
constexpr std::size_t chance_allowed = 9;
constexpr std::size_t chance_allowed_elsewhere = 0;
// A figure that more values of one column round to, such as $4k, singles none out.
constexpr std::ptrdiff_t max_values_rounded = 3;
// Naming rows may cost this many passes over the result, which keeps the time linear.
constexpr std::size_t max_passes = 32;
constexpr std::size_t min_pass = 10'000;  // cells

// What the question, the SQL and the columns' names state.
struct Stated {
  void add(std::string_view plain, const Locale& locale, const std::function<void()>& check_interrupts) {
    const auto visit = [&](const Figure& figure) {
      check_interrupts();
      add(figure);
    };
    // The question follows the locale, and SQL does not.
    read_figures(plain, Locale::unknown(), visit);
    if (&locale != &Locale::unknown()) read_figures(plain, locale, visit);
    for (const Word& word : words_of(plain))
      months.insert(static_cast<int>(locale.months.at_start_of(word.written).value));
  }

  void add(const Figure& figure) {
    add_labels(figure, labels);
    for (const auto* reading : {&figure.quantities, &figure.parts}) {
      for (const Quantity& quantity : *reading) {
        if (!is_alias(figure)) numbers.add(quantity.value);
        if (figure.is_percentage) percentages.add(quantity.value);
        if (quantity.value != std::trunc(quantity.value)) percentages.add(100 * quantity.value);
      }
    }
    for (const Date& date : figure.dates) {
      dates.insert({date.number(), Date{date.year, date.month, 0}.number(), Date{0, date.month, date.day}.number()});
      if (date.year != 0) numbers.add(date.year);
    }
  }

  Numbers numbers;
  Numbers percentages;
  std::set<int> dates;
  std::set<int> months;
  std::set<std::string> labels;
};

bool is_vague(const Quantity& quantity, const Numbers& numbers) {
  const std::vector<Number>& all = numbers.magnitudes();
  return std::ranges::upper_bound(all, quantity.high) - std::ranges::lower_bound(all, quantity.low) >
         max_values_rounded;
}

class Evidence {
 public:
  Evidence(const ResultCells& result, std::string_view context, const Locale& locale,
           const std::function<void()>& check_interrupts)
      : result_(result),
        whole_(result, result.cells),
        cells_left_(max_passes * std::max(result.cells.size(), min_pass)) {
    stated_.add(context, locale, check_interrupts);
    for (const std::string& key : result.keys) stated_.add(plain_text(key), locale, check_interrupts);
    for (const std::size_t count : result.row_counts) stated_.numbers.add(count);
    stated_.numbers.sort();
    stated_.percentages.sort();
    for (const Cell& cell : result.cells) {
      if (cell.kind == Kind::date) days_of_year_.insert(static_cast<int>(cell.value) % 10'000);
      if (cell.kind != Kind::number || result.columns[cell.column].largest > 31) continue;
      if (cell.value == std::trunc(cell.value)) days_.insert(static_cast<int>(cell.value));
      if (result.columns[cell.column].largest <= 12) stated_.months.insert(static_cast<int>(cell.value));
    }
  }

  bool supports(const Claim& claim) {
    const Figure& figure = claim.figure;
    const auto has_quantity = [&](const Quantity& quantity) { return supports(quantity, claim); };
    const auto has_date = [&](const Date& date) { return supports(date, claim); };
    return result_.labels.contains(figure.label) || stated_.labels.contains(figure.label) ||
           std::ranges::any_of(figure.dates, has_date) || std::ranges::any_of(figure.quantities, has_quantity) ||
           (!figure.parts.empty() && std::ranges::all_of(figure.parts, has_quantity));
  }

 private:
  bool supports(const Quantity& quantity, const Claim& claim) {
    const bool is_percentage = claim.figure.is_percentage;
    if (!std::isfinite(quantity.high) || !(quantity.step > 0)) return stated_.numbers.hold(quantity.value);
    if ((is_percentage ? stated_.percentages : stated_.numbers).cover(quantity)) return true;
    const bool is_place = claim.figure.is_ordinal && !is_percentage && quantity.step == 1;
    if (is_place && quantity.value >= 1 && quantity.value <= result_.longest_list) return true;
    // The last line of a table of shares.
    if (is_percentage && quantity.value == 100 && claim.is_of_all && claim.named.empty() && result_.longest_list > 1)
      return true;
    // "About 400" is first taken at its word, which fewer numbers match by chance.
    const Number magnitude = std::fabs(quantity.value);
    Quantity strict = quantity;
    strict.low = magnitude - quantity.step / 2;
    strict.high = magnitude + quantity.step / 2;
    const bool is_hedged = quantity.high - quantity.low > 1.5 * quantity.step;
    if (is_hedged && traces(strict, is_percentage, claim)) return true;
    if (traces(quantity, is_percentage, claim)) return true;
    const Quantity in_points{100 * quantity.value, 100 * quantity.low, 100 * quantity.high, 100 * quantity.step,
                             quantity.has_plus};
    return !is_percentage && quantity.value > 0 && quantity.value < 1 && traces(in_points, true, claim);
  }

  // Tries the rows that are named, then those hinted at, then all. What chance allows is spent in that order.
  bool traces(const Quantity& quantity, bool is_percentage, const Claim& claim) {
    Search search{quantity, is_percentage, claim, Neighbourhood(quantity, is_percentage)};
    if (const Candidates* rows = named_together(claim); rows && search.finds(*rows, Rows::together)) return true;
    for (const Subject& subject : claim.named) {
      if (const Candidates* rows = candidates_of({subject}); rows && search.finds(*rows, Rows::meant)) return true;
    }
    for (const Subject& subject : claim.hinted) {
      if (const Candidates* rows = candidates_of({subject}); rows && search.finds(*rows, Rows::hinted)) return true;
    }
    const bool is_all_meant = claim.named.empty() || result_.longest_list <= 1;
    if (search.finds(whole_, is_all_meant ? Rows::meant : Rows::others)) return true;
    // "discount > 10" in the SQL.
    return claim.figure.is_percentage && stated_.numbers.hold(quantity.value) &&
           !result_.row_counts.contains(static_cast<std::size_t>(std::min<Number>(quantity.high, 1e18))) &&
           search.around.admit(stated_.numbers, chance_allowed);
  }

  enum class Rows : std::uint8_t { together, meant, hinted, others };

  struct Search {
    bool finds(const Candidates& candidates, Rows rows) {
      // The columns that the sentence names come first.
      for (const bool is_named : {true, false}) {
        for (const Pool& pool : candidates.pools) {
          if (applies(pool) && claim.names(pool.column) == is_named && finds(pool, rows, is_named)) return true;
        }
      }
      return false;
    }

    bool applies(const Pool& pool) const {
      if (pool.source == Source::identifier && claim.is_count && quantity.value < 1900) return false;
      if (pool.source == Source::value_as_percentage && !claim.figure.is_percentage) return false;
      return gives_percentages(pool.source) == is_percentage;
    }

    bool finds(const Pool& pool, Rows rows, bool is_named) {
      const bool covers = pool.numbers.cover(quantity);
      const bool is_lone = pool.source == Source::lone_value || pool.source == Source::lone_rate;
      const bool is_aggregate = pool.source == Source::aggregate || pool.source == Source::aggregate_share;
      if (rows == Rows::together && !is_aggregate) return false;
      const bool is_exact = covers && quantity.step <= 1 && pool.numbers.hold(quantity.value);
      const bool is_cell =
          pool.source == Source::identifier || pool.source == Source::value || pool.source == Source::mention;
      const bool may_be_aggregate = (claim.is_count || claim.is_total) && (!is_named || pool.source == Source::mention);
      if (covers && is_lone && rows != Rows::hinted) return true;
      if (is_exact && rows == Rows::meant && pool.source == Source::aggregate) return true;
      if (is_exact && rows == Rows::meant && is_cell && !may_be_aggregate) return true;
      const bool is_other_row = rows == Rows::others && claim.is_about_named && !is_aggregate;
      return around.admit(pool.numbers, is_other_row ? chance_allowed_elsewhere : chance_allowed) && covers &&
             (is_percentage || is_aggregate || !is_vague(quantity, pool.numbers));
    }

    const Quantity& quantity;
    bool is_percentage;
    const Claim& claim;
    Neighbourhood around;
  };

  bool supports(const Date& date, const Claim& claim) {
    if (stated_.dates.contains(date.number())) return true;
    if (whole_.dates.magnitudes().empty()) return has_parts_of(date);
    if (date.year == 0) return days_of_year_.contains(date.number());
    const Number number = date.number();
    if (date.day == 0) return whole_.dates.cover({number, number, number + 31});
    if (!whole_.dates.hold(number)) return false;
    const auto has_it = [&](const Subject& subject) {
      const Candidates* rows = candidates_of({subject});
      return rows != nullptr && rows->dates.hold(number);
    };
    // The hundred numbers around a date are about a month.
    return !claim.is_about_named || std::ranges::any_of(claim.named, has_it) ||
           std::ranges::any_of(claim.hinted, has_it) || number == whole_.dates.magnitudes().front() ||
           number == whole_.dates.magnitudes().back() ||
           Neighbourhood({number, number, number}, false).admit(whole_.dates, chance_allowed_elsewhere);
  }

  // A result with no dates may hold the year, month and day in columns of their own.
  bool has_parts_of(const Date& date) const {
    const auto is_stated = [&](int part) { return stated_.numbers.hold(part); };
    return (date.year == 0 || is_stated(date.year) || result_.has(Kind::number, date.year) ||
            result_.has(Kind::mention, date.year)) &&
           (stated_.months.contains(date.month) || is_stated(date.month) || result_.has(Kind::month, date.month)) &&
           (date.day == 0 || is_stated(date.day) || days_.contains(date.day));
  }

  // "Bikes and Helmets made $9k together". Null unless a total has several names from one column.
  const Candidates* named_together(const Claim& claim) {
    std::set<Subject> subjects;
    for (const Subject& subject : claim.named) {
      if (claim.is_total && subject.column && subject.column == claim.named[0].column) subjects.insert(subject);
    }
    return subjects.size() > 1 ? candidates_of(subjects) : nullptr;
  }

  // Of the rows of any of the subjects. Null once the passes are used up.
  const Candidates* candidates_of(const std::set<Subject>& subjects) {
    const auto [entry, is_new] = by_subject_.try_emplace(subjects);
    if (is_new && cells_left_ > 0) {
      std::set<std::uint32_t> rows;
      for (const Subject& subject : subjects) {
        for (const std::uint32_t index : result_.between(subject.kind, subject.low, subject.high)) {
          const Cell& cell = result_.cells[index];
          if (cell.column == subject.column.value_or(cell.column)) rows.insert(cell.row);
        }
      }
      std::vector<Cell> cells;
      for (const std::uint32_t row : rows) std::ranges::copy(result_.in_row(row), std::back_inserter(cells));
      cells_left_ -= std::min(cells_left_, cells.size());
      entry->second.emplace(result_, cells);
    }
    return entry->second ? &*entry->second : nullptr;
  }

  const ResultCells& result_;
  const Candidates whole_;
  Stated stated_;
  std::set<int> days_of_year_;  // as Date::number without the year
  std::set<int> days_;          // the numbers that could be a day of the month
  std::map<std::set<Subject>, std::optional<Candidates>> by_subject_;
  std::size_t cells_left_;
};

}  // namespace

std::vector<std::string> ungrounded_numbers(std::string_view summary, std::string_view result_json,
                                            std::string_view context, const Locale& locale,
                                            const std::function<void()>& check_interrupts) {
  const ResultCells result(result_json, locale, check_interrupts);
  const std::string plain_summary = plain_text(summary);
  const std::string plain_context = plain_text(context);
  Evidence evidence(result, plain_context, locale, check_interrupts);
  std::vector<std::string> ungrounded;
  std::set<std::string_view> listed;
  read_claims(plain_summary, plain_context, result, locale, check_interrupts, [&](const Claim& claim) {
    check_interrupts();
    const std::string_view text = claim.figure.text;
    if (!listed.contains(text) && !evidence.supports(claim)) ungrounded.emplace_back(*listed.insert(text).first);
  });
  return ungrounded;
}

}  // namespace copilot_guard::text
