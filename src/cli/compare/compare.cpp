#include "cli/compare/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_map>

#include "cli/compare/values.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

constexpr int max_dead_ends = 10'000;
constexpr std::size_t max_rows_matched_greedily = 1'000;
constexpr double relative_tolerance = 1e-9;
constexpr double relative_noise_of_reals = 1e-5;
constexpr double relative_noise_of_doubles = 1e-15;
constexpr TypeOid real_type = 700;

using Indexes = std::vector<std::size_t>;

// A decoded cell. Equal values share an id, and NULL's is 0.
struct Item {
  std::size_t id = 0;
  bool is_number = false;
  double number = 0;

  bool operator==(const Item& other) const { return id == other.id; }

  // NULL, NaN, numbers in ascending order, and then everything else.
  std::tuple<int, double, std::size_t> rank() const {
    if (!is_number) return {id == 0 ? 0 : 3, 0, id};
    return std::isnan(number) ? std::tuple(1, 0.0, std::size_t{0}) : std::tuple(2, number, std::size_t{0});
  }
};

struct DecodedColumn {
  std::vector<Item> items;
  bool has_float = false;
  bool is_real = false;
  bool has_numeric = false;
  bool has_long_fraction = false;

  bool operator==(const DecodedColumn&) const = default;
};

struct ColumnPair {
  ColumnPair(const DecodedColumn& gold_column, const DecodedColumn& model_column, const CompareOptions& options)
      : gold(&gold_column), model(&model_column) {
    const auto either = [&](bool DecodedColumn::*property) { return gold->*property || model->*property; };
    const bool has_float = either(&DecodedColumn::has_float);
    if (has_float) absolute = options.float_tolerance;
    if (has_float || (options.allow_rounding_noise && either(&DecodedColumn::has_long_fraction))) {
      relative = relative_tolerance;
    }
    if (options.allow_rounding_noise && either(&DecodedColumn::is_real)) relative = relative_noise_of_reals;
    if (has_float || either(&DecodedColumn::has_numeric)) absolute = std::max(absolute, options.number_tolerance);
  }

  bool is_approximate() const { return absolute > 0 || relative > 0; }

  // As doubles, 2.35 and 2.345 are a little more than 0.005 apart.
  bool is_close(double a, double b) const {
    const double size = std::max(std::abs(a), std::abs(b));
    const double allowed = std::max(absolute + relative_noise_of_doubles * size, relative * size);
    return is_approximate() && std::isfinite(a) && std::isfinite(b) && std::abs(a - b) <= allowed;
  }

  const DecodedColumn* gold;
  const DecodedColumn* model;
  double absolute = 0;
  double relative = 0;
};
using Pairs = std::vector<ColumnPair>;

Indexes count_up(std::size_t count) {
  Indexes indexes(count);
  std::iota(indexes.begin(), indexes.end(), 0);
  return indexes;
}

bool has_compatible_width(const Table& gold, const Table& model, const CompareOptions& options) {
  return model.columns.size() == gold.columns.size() ||
         (options.allow_extra_columns && model.columns.size() > gold.columns.size());
}

bool is_identical(const Table& gold, const Table& model) {
  return std::ranges::equal(gold.columns, model.columns, {}, &Column::type, &Column::type) && gold.rows == model.rows;
}

class Matcher {
 public:
  Matcher(const Table& gold, const Table& model, const CompareOptions& options, const Ties* ties = nullptr)
      : gold_(gold),
        model_(model),
        options_(options),
        ties_(ties),
        gold_columns_(decode_all(gold)),
        model_columns_(decode_all(model)) {}

  // For each gold column a model column, such that the rows match.
  std::optional<Indexes> find_assignment() {
    Indexes chosen;
    const std::size_t places = ties_ != nullptr ? ties_->tie_of_place.size() : gold_.rows.size();
    if (places != model_.rows.size() || !extend(chosen)) return std::nullopt;
    return chosen;
  }

  Indexes assignment_by_name() const {
    Indexes unused = count_up(model_.columns.size());
    Indexes chosen(gold_.columns.size(), SIZE_MAX);
    for (const bool same_name : {true, false}) {
      for (std::size_t column = 0; column < chosen.size(); ++column) {
        if (chosen[column] != SIZE_MAX) continue;
        const auto partner =
            std::ranges::find_if(unused, [&](std::size_t other) { return !same_name || share_name(column, other); });
        if (partner == unused.end()) continue;
        chosen[column] = *partner;
        unused.erase(partner);
      }
    }
    return chosen;
  }

  Difference subtract(const Indexes& assignment) const {
    const Pairs pairs = pairs_of(assignment);
    Difference left;
    left.columns_paired = true;
    for (Group& group : groups_of(pairs)) {
      if (!match_in_sorted_order(pairs, group)) {
        remove_close_rows(pairs, group);
        left.only_in_gold.insert(left.only_in_gold.end(), group.gold.begin(), group.gold.end());
        left.only_in_model.insert(left.only_in_model.end(), group.model.begin(), group.model.end());
      }
    }
    std::ranges::sort(left.only_in_gold);
    std::ranges::sort(left.only_in_model);
    return left;
  }

 private:
  // Rows that can only match each other: those at one position, or those that agree in every exact column.
  struct Group {
    Indexes gold;
    Indexes model;
  };

  std::vector<DecodedColumn> decode_all(const Table& table) {
    std::vector<DecodedColumn> columns(table.columns.size());
    for (const Row& row : table.rows) {
      for (std::size_t column = 0; column < columns.size(); ++column) {
        const TypeOid type = table.columns[column].type;
        Value value = options_.loose_dates ? decode_midnight_as_date(row[column], type) : decode(row[column], type);
        const std::size_t id = ids_.try_emplace(std::move(value.identity), ids_.size()).first->second;
        columns[column].items.push_back({id, value.number.has_value(), value.number.value_or(0)});
        columns[column].has_float |= value.is_float;
        columns[column].is_real = type == real_type;
        columns[column].has_numeric |= value.is_numeric;
        columns[column].has_long_fraction |= value.has_long_fraction;
      }
    }
    return columns;
  }

  bool share_name(std::size_t gold_column, std::size_t model_column) const {
    return gold_.columns[gold_column].name == model_.columns[model_column].name;
  }

  Pairs pairs_of(const Indexes& assignment) const {
    Pairs pairs;
    for (const std::size_t column : assignment)
      pairs.emplace_back(gold_columns_[pairs.size()], model_columns_[column], options_);
    return pairs;
  }

  bool is_close(const Pairs& pairs, std::size_t gold_row, std::size_t model_row) const {
    return std::ranges::all_of(pairs, [&](const ColumnPair& pair) {
      const Item& a = pair.gold->items[gold_row];
      const Item& b = pair.model->items[model_row];
      return a == b || (a.is_number && b.is_number && pair.is_close(a.number, b.number));
    });
  }

  std::vector<Group> groups_of(const Pairs& pairs) const {
    std::vector<Group> groups;
    std::map<Indexes, std::size_t> group_of_key;
    const auto add_rows = [&](std::size_t count, auto column_of, Indexes Group::*side, Indexes Ties::*tie_of) {
      for (std::size_t row = 0; row < count; ++row) {
        Indexes key;
        if (options_.ordered) key.push_back(ties_ != nullptr ? (ties_->*tie_of)[row] : row);
        for (const ColumnPair& pair : pairs) {
          if (!pair.is_approximate()) key.push_back((pair.*column_of)->items[row].id);
        }
        const auto [entry, is_new] = group_of_key.try_emplace(std::move(key), groups.size());
        if (is_new) groups.emplace_back();
        (groups[entry->second].*side).push_back(row);
      }
    };
    add_rows(gold_.rows.size(), &ColumnPair::gold, &Group::gold, &Ties::tie_of_candidate);
    add_rows(model_.rows.size(), &ColumnPair::model, &Group::model, &Ties::tie_of_place);
    return groups;
  }

  bool match_in_sorted_order(const Pairs& pairs, Group& group) const {
    const auto sort_rows = [&](Indexes& rows, auto column_of) {
      std::ranges::sort(rows, [&](std::size_t a, std::size_t b) {
        for (const ColumnPair& pair : pairs) {
          const std::vector<Item>& items = (pair.*column_of)->items;
          if (items[a].rank() != items[b].rank()) return items[a].rank() < items[b].rank();
        }
        return a < b;
      });
    };
    sort_rows(group.gold, &ColumnPair::gold);
    sort_rows(group.model, &ColumnPair::model);
    return std::ranges::equal(group.gold, group.model,
                              [&](std::size_t a, std::size_t b) { return is_close(pairs, a, b); });
  }

  void remove_close_rows(const Pairs& pairs, Group& group) const {
    std::erase_if(group.gold, [&](std::size_t row) {
      const auto partner =
          std::ranges::find_if(group.model, [&](std::size_t other) { return is_close(pairs, row, other); });
      if (partner == group.model.end()) return false;
      group.model.erase(partner);
      return true;
    });
  }

  // Each model row takes a candidate. Only all columns together show which tie it belongs to.
  bool takes_candidates(const Pairs& pairs, const Ties& ties) const {
    const bool is_whole_row = pairs.size() == gold_columns_.size();
    std::map<std::size_t, long> places;
    for (const std::size_t tie : ties.tie_of_place) ++places[tie];
    for (Group& group : groups_of(pairs)) {
      for (const std::size_t row : group.model) {
        const auto partner = std::ranges::find_if(group.gold, [&](std::size_t candidate) {
          return (!is_whole_row || places[ties.tie_of_candidate[candidate]] > 0) && is_close(pairs, candidate, row);
        });
        if (partner == group.gold.end()) return false;
        --places[ties.tie_of_candidate[*partner]];
        group.gold.erase(partner);
      }
    }
    return true;
  }

  bool rows_match(const Pairs& pairs) const {
    if (ties_ != nullptr) return takes_candidates(pairs, *ties_);
    for (Group& group : groups_of(pairs)) {
      if (match_in_sorted_order(pairs, group)) continue;
      // Sorting can part two close rows when there are several approximate columns.
      if (group.gold.size() != group.model.size() || group.gold.size() > max_rows_matched_greedily) return false;
      remove_close_rows(pairs, group);
      if (!group.gold.empty()) return false;
    }
    return true;
  }

  // Depth first. Columns that do not match so far cannot match with more of them, which ends most branches early.
  bool extend(Indexes& chosen) {
    const std::size_t column = chosen.size();
    if (column == gold_columns_.size()) return true;
    Indexes candidates = count_up(model_columns_.size());
    std::erase_if(candidates, [&](std::size_t other) { return includes(chosen, other); });
    std::stable_partition(candidates.begin(), candidates.end(),
                          [&](std::size_t other) { return share_name(column, other); });
    Indexes tried;
    for (const std::size_t candidate : candidates) {
      const DecodedColumn& values = model_columns_[candidate];
      if (std::ranges::any_of(tried, [&](std::size_t other) { return model_columns_[other] == values; })) continue;
      if (!rows_match({ColumnPair(gold_columns_[column], values, options_)})) continue;
      tried.push_back(candidate);
      chosen.push_back(candidate);
      if ((column == 0 || rows_match(pairs_of(chosen))) && extend(chosen)) return true;
      chosen.pop_back();
      if (++dead_ends_ >= max_dead_ends) break;
    }
    return false;
  }

  const Table& gold_;
  const Table& model_;
  CompareOptions options_;
  const Ties* ties_;  // if there are any, the gold table holds their candidates
  std::unordered_map<std::string, std::size_t> ids_ = {{Value().identity, 0}};
  std::vector<DecodedColumn> gold_columns_;
  std::vector<DecodedColumn> model_columns_;
  int dead_ends_ = 0;
};

}  // namespace

Judgement compare(const Table& gold, const Table& model, const CompareOptions& options) {
  if (gold.truncated || model.truncated) {
    return {Grade::wrong_result, fmt::format("the {} result was truncated at a limit, so it cannot be compared",
                                             gold.truncated ? "gold" : "model")};
  }
  if (!has_compatible_width(gold, model, options)) {
    return {Grade::wrong_shape, fmt::format("expected {} columns, got {}", gold.columns.size(), model.columns.size())};
  }
  if (gold.rows.size() != model.rows.size()) {
    return {Grade::wrong_result, fmt::format("expected {} rows, got {}", gold.rows.size(), model.rows.size())};
  }
  if (is_identical(gold, model) || Matcher(gold, model, options).find_assignment()) return {Grade::correct};
  return {Grade::wrong_result, "values differ from the gold result"};
}

bool fills_places(const Ties& ties, const Table& model, const CompareOptions& options) {
  return !model.truncated && has_compatible_width(ties.candidates, model, options) &&
         Matcher(ties.candidates, model, options, &ties).find_assignment();
}

Difference difference(const Table& gold, const Table& model, const CompareOptions& options) {
  if (!has_compatible_width(gold, model, options)) {
    return {false, count_up(gold.rows.size()), count_up(model.rows.size())};
  }
  Matcher matcher(gold, model, options);
  return matcher.subtract(matcher.find_assignment().value_or(matcher.assignment_by_name()));
}

}  // namespace copilot_guard::cli
