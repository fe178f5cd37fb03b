#include "text/candidates.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace copilot_guard::text {
namespace {

using Kind = Cell::Kind;

// Further columns share their pools, so that a figure costs the same however wide the result is.
constexpr std::size_t max_columns_apart = 24;
// Every pair of a lone row's numbers gives a share.
constexpr std::size_t max_numbers_compared = 6;
// Longer columns of whole numbers hold every percentage by chance.
constexpr std::size_t max_whole_percentages = 10;
constexpr std::size_t max_percentages_around = 1000;
constexpr std::size_t min_figures_supported = 3;

// JSON decimals arrive as doubles, so a tie such as 2.675 may lie just outside.
Number noise_at(Number magnitude) {
  return std::min(magnitude * 1e-15L, 0.01L);
}

bool is_whole(Number number) {
  return number == std::trunc(number);
}

// What one column has in the chosen rows.
struct Part {
  std::vector<Number> numbers;
  std::map<Number, std::size_t> texts;
  std::size_t size = 0;
  std::size_t nulls = 0;
};

class Pooler {
 public:
  explicit Pooler(const ResultCells& result) : result_(result) {}

  void add(const Cell& cell) {
    Part& part = parts_[cell.column];
    if (cell.kind == Kind::number) part.numbers.push_back(cell.value);
    if (cell.kind == Kind::text) ++part.texts[cell.value];
    if (cell.kind == Kind::null) ++part.nulls;
    if (cell.kind <= Kind::null) ++part.size;
    if (cell.kind == Kind::mention) add(Source::mention, cell.column, cell.value);
    if (cell.kind == Kind::year) add(Source::identifier, cell.column, cell.value);
    if (cell.kind == Kind::percentage) add(Source::rate, cell.column, cell.value);
  }

  std::vector<Pool> finish() {
    std::vector<Number> lone_amounts;
    for (const auto& [column, part] : parts_) {
      add_counts(column, part);
      if (!part.numbers.empty()) add_numbers(column, part.numbers);
      if (part.numbers.size() == 1 && !result_.columns[column].is_identifier) lone_amounts.push_back(part.numbers[0]);
    }
    if (lone_amounts.size() > 1 && lone_amounts.size() <= max_numbers_compared) compare(lone_amounts);
    std::vector<Pool> pools;
    pools.reserve(pools_.size());
    for (auto& [key, numbers] : pools_) {
      numbers.sort();
      pools.push_back({key.first, key.second == several ? nullptr : &result_.columns[key.second], std::move(numbers)});
    }
    return pools;
  }

 private:
  static constexpr std::uint32_t several = UINT32_MAX;

  void add(Source source, std::uint32_t column, Number number) {
    if (column != several && apart_.size() < max_columns_apart) apart_.insert(column);
    pools_[{source, apart_.contains(column) ? column : several}].add(number);
  }

  void add_count(bool is_tally, std::uint32_t column, std::size_t count, std::size_t total) {
    add(is_tally ? Source::tally : Source::aggregate, column, count);
    add(is_tally ? Source::tally_share : Source::aggregate_share, column, 100.0L * count / total);
  }

  void add_counts(std::uint32_t column, const Part& part) {
    const ResultColumn& whole = result_.columns[column];
    const bool is_one_group = whole.repeats_a_text && part.texts.size() == 1 && part.nulls == 0;
    if (is_one_group || (part.size > 1 && part.size < whole.size)) add_count(false, column, part.size, whole.size);
    if (part.nulls > 0 && part.nulls < part.size) {
      add_count(true, column, part.nulls, part.size);
      add_count(true, column, part.size - part.nulls, part.size);
    }
    // Where nothing repeats, each count would be 1.
    if (part.texts.empty() || part.texts.size() + part.numbers.size() + part.nulls == part.size) return;
    add(Source::aggregate, column, part.texts.size());
    for (const auto& [text, count] : part.texts) add_count(true, column, count, part.size);
  }

  void add_numbers(std::uint32_t column, const std::vector<Number>& numbers) {
    const ResultColumn& whole = result_.columns[column];
    const bool is_lone = numbers.size() == 1;
    const auto [least, most] = std::ranges::minmax(numbers);
    if (!is_lone) add(Source::aggregate, column, std::set(numbers.begin(), numbers.end()).size());
    if (whole.is_identifier) {
      for (const Number number : numbers) add(Source::identifier, column, number);
      return;
    }
    const Number sum = std::accumulate(numbers.begin(), numbers.end(), Number{0});
    const bool may_be_percentages = numbers.size() <= max_whole_percentages || !std::ranges::all_of(numbers, is_whole);
    if (whole.size > 1 && whole.sum != 0 && sum != whole.sum)
      add(Source::aggregate_share, column, 100 * sum / whole.sum);
    for (const Number number : numbers) {
      add(is_lone ? Source::lone_value : Source::value, column, number);
      if (whole.is_rate() || may_be_percentages)
        add_as_percentage(is_lone ? Source::lone_rate : Source::rate, column, number);
      if (!is_lone && whole.sum != 0) add(Source::row_share, column, 100 * number / whole.sum);
    }
    if (is_lone) return;
    for (const Number aggregate : {sum, sum / numbers.size(), least, most}) {
      add(Source::aggregate, column, aggregate);
      if (whole.is_rate() || may_be_percentages) add_as_percentage(Source::aggregate_share, column, aggregate);
    }
  }

  // A rate may be in points already, or a fraction.
  void add_as_percentage(Source source, std::uint32_t column, Number number) {
    const ResultColumn& whole = result_.columns[column];
    if (!whole.is_rate()) source = Source::value_as_percentage;
    add(source, column, number);
    if (std::fabs(number) <= 1 || !is_whole(number)) add(source, column, 100 * number);
  }

  // {"paid": 3, "total": 5} and {"paid": 3, "open": 2} both give 60%.
  void compare(const std::vector<Number>& row) {
    const Number sum = std::accumulate(row.begin(), row.end(), Number{0});
    for (const Number part : row) {
      if (part <= 0 || sum <= 0) continue;
      add(Source::value_as_percentage, several, 100 * part / sum);
      for (const Number whole : row) {
        if (part < whole) add(Source::ratio, several, 100 * part / whole);
      }
    }
  }

  const ResultCells& result_;
  std::map<std::uint32_t, Part> parts_;
  std::set<std::uint32_t> apart_;
  std::map<std::pair<Source, std::uint32_t>, Numbers> pools_;
};

}  // namespace

void Numbers::add(Number number) {
  if (!std::isfinite(number)) return;
  magnitudes_.push_back(std::fabs(number));
  if (number <= 0) negatives_.push_back(-number);
  if (number >= 0) positives_.push_back(number);
}

void Numbers::sort() {
  for (std::vector<Number>* numbers : {&magnitudes_, &negatives_, &positives_}) {
    std::sort(numbers->begin(), numbers->end());
    numbers->erase(std::unique(numbers->begin(), numbers->end()), numbers->end());
  }
}

bool Numbers::cover(const Quantity& quantity) const {
  if (!std::isfinite(quantity.high)) return false;
  const std::vector<Number>& numbers = quantity.value < 0 ? negatives_ : quantity.has_plus ? positives_ : magnitudes_;
  const auto first = std::ranges::lower_bound(numbers, quantity.low - noise_at(quantity.high));
  return first != numbers.end() && *first <= quantity.high + noise_at(quantity.high);
}

bool Numbers::hold(Number value) const {
  return cover({value, std::fabs(value), std::fabs(value)});
}

Candidates::Candidates(const ResultCells& result, std::span<const Cell> cells) {
  Pooler pooler(result);
  for (const Cell& cell : cells) {
    pooler.add(cell);
    if (cell.kind == Kind::date) dates.add(cell.value);
  }
  pools = pooler.finish();
  dates.sort();
}

Neighbourhood::Neighbourhood(const Quantity& quantity, bool is_percentage)
    : width_(std::max(quantity.high - quantity.low, quantity.step)) {
  if (is_percentage) size_ = std::lround(std::clamp<Number>(100 / width_, 1, max_percentages_around));
  const Number own_start = std::min(quantity.low, std::fabs(quantity.value) - quantity.step / 2);
  // None starts below zero, and up to 100% all percentages have the same neighbours.
  const bool spans_all = is_percentage && own_start < width_ * size_;
  const Number steps_below = std::floor(std::max<Number>(own_start / width_, 0));
  origin_ = own_start - width_ * (spans_all ? steps_below : std::min<Number>(steps_below, size_ / 2.0L));
}

bool Neighbourhood::admit(const Numbers& numbers, std::size_t percent) {
  const std::size_t most = std::max(min_figures_supported, size_ * percent / 100);
  std::vector<std::size_t> supported = supported_;
  const std::vector<Number>& all = numbers.magnitudes();
  for (auto at = std::ranges::lower_bound(all, origin_); at != all.end() && supported.size() <= most;) {
    const Number place = std::floor((*at - origin_) / width_);
    if (!(place < size_)) break;
    if (std::ranges::count(supported, place) == 0) supported.push_back(static_cast<std::size_t>(place));
    at = std::lower_bound(at + 1, all.end(), origin_ + (place + 1) * width_);
  }
  if (supported.size() > most) return false;
  supported_ = std::move(supported);
  return true;
}

}  // namespace copilot_guard::text
