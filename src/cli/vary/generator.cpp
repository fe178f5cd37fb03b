#include "cli/vary/generator.hpp"

#include "cli/strings.hpp"
#include "text/pattern.hpp"

namespace copilot_guard::cli::vary {
namespace {

constexpr std::size_t max_tries_for_a_key = 9;

// What is done to a row that the server has turned down, in this order.
enum class Remedy { redraw_entangled, redraw_entangled_again, seed_entangled, redraw_all, seed_but_keys, seed_row };
constexpr std::array remedies = {Remedy::redraw_entangled, Remedy::redraw_entangled_again, Remedy::seed_entangled,
                                 Remedy::redraw_all,       Remedy::seed_but_keys,          Remedy::seed_row};

std::string describe(const ServerError& error) {
  static const RE2& named = text::compile(R"(violates [a-z -]+ "[^"]+"$)");
  text::Match<0> match;
  const bool names_constraint = error.sqlstate.starts_with("23") && text::find<0>(named, error.message, 0, match);
  return names_constraint ? "it " + std::string(match[0]) : error.judgement().detail;
}

class Generator {
 public:
  Generator(Stage& stage, const Aim& aim, const Style& style, Dice& dice)
      : stage_(stage),
        schema_(stage.schema()),
        aim_(aim),
        style_(style),
        dice_(dice),
        drawer_(schema_, aim, style, dice) {}

  Variation run() {
    stage_.clear();
    for (const std::size_t index : stage_.scene()) {
      if (!schema_.relations[index].is_varied()) keep_seed(index);
    }
    // All are drafted first, so that a key can point to a table that is loaded later.
    const std::size_t crowded = choose_crowded();
    for (const std::size_t table : stage_.tables()) draft(table, table == crowded ? style_.crowd : count_rows(table));
    for (const std::size_t table : stage_.tables()) load(table);
    return std::move(made_);
  }

 private:
  bool is_parent(std::size_t table) const {
    return std::ranges::any_of(stage_.tables(), [&](std::size_t other) {
      const std::vector<ForeignKey>& keys = schema_.relations[other].foreign_keys;
      return other != table && std::ranges::find(keys, table, &ForeignKey::parent) != keys.end();
    });
  }

  bool is_read(std::size_t table) const {
    return std::ranges::find(aim_.used, table, &FieldId::relation) != aim_.used.end();
  }

  std::size_t choose_crowded() {
    Positions tables;
    for (const std::size_t table : stage_.tables()) tables.insert(tables.end(), is_parent(table) ? 1 : 6, table);
    return style_.crowd == 0 || tables.empty() ? SIZE_MAX : dice_.pick(tables);
  }

  std::size_t count_rows(std::size_t table) {
    const bool is_small = is_parent(table) ? !is_read(table) || dice_.chance(50) : dice_.chance(10);
    return is_small ? 1 + dice_.below(1 + style_.rows / 3) + dice_.below(2)
                    : style_.rows - dice_.below(1 + style_.rows / 3);
  }

  void keep_seed(std::size_t index) {
    rows_[index] = schema_.relations[index].seed;
    for (const Row& row : rows_[index]) {
      for (std::size_t field = 0; field < row.size(); ++field) drawer_.note({index, field}, row[field]);
    }
  }

  void draft(std::size_t table, std::size_t count) {
    const Relation& relation = schema_.relations[table];
    std::vector<Row>& rows = rows_[table];
    for (; count > 0; --count) {
      // A near copy of an earlier row gives duplicates that single columns would seldom agree on.
      const bool is_copy = !rows.empty() && dice_.chance(15);
      Row row = is_copy ? dice_.pick(rows) : seed_row(relation);
      const std::size_t kept_share = is_copy ? 85 : relation.seed.empty() ? 0 : style_.from_seed;
      for (std::size_t field = 0; field < row.size(); ++field) {
        if (!dice_.chance(kept_share)) row[field] = drawer_.usual({table, field}, row);
      }
      if (!make_unique(table, row, rows, false)) continue;
      for (std::size_t field = 0; field < row.size(); ++field) drawer_.note({table, field}, row[field]);
      rows.push_back(std::move(row));
    }
  }

  Row seed_row(const Relation& relation) {
    return relation.seed.empty() ? Row(relation.fields.size()) : dice_.pick(relation.seed);
  }

  static bool is_foreign(const Relation& relation, std::size_t field) {
    return std::ranges::any_of(relation.foreign_keys,
                               [&](const ForeignKey& key) { return includes(key.fields, field); });
  }

  static bool is_in_key(const Relation& relation, std::size_t field) {
    return std::ranges::any_of(relation.keys, [&](const Positions& key) { return includes(key, field); });
  }

  bool make_unique(std::size_t table, Row& row, const std::vector<Row>& others, bool has_parents) {
    const Relation& relation = schema_.relations[table];
    for (std::size_t urgency = 0; urgency < max_tries_for_a_key; ++urgency) {
      bool is_unique = true;
      for (const Positions& key : relation.keys) {
        const auto clashes = [&](const Row& other) {
          return std::ranges::all_of(key, [&](std::size_t at) { return row[at] && row[at] == other[at]; });
        };
        if (std::ranges::none_of(others, clashes)) continue;
        is_unique = false;
        const std::size_t field = dice_.pick(key);
        row[field] = drawer_.unusual({table, field}, urgency);
      }
      if (is_unique) return true;
      if (has_parents) point_to_parents(table, row, others);
    }
    return false;
  }

  // Keys may share a column, such as a tenant's, so each must agree with those before it. A row of a hierarchy points
  // to an earlier one, as a loop would keep a recursive query from ending.
  void point_to_parents(std::size_t table, Row& row, const std::vector<Row>& earlier) {
    std::set<std::size_t> decided;
    for (const ForeignKey& key : schema_.relations[table].foreign_keys) {
      std::vector<const Row*> possible;
      std::vector<const Row*> wanted;
      for (const Row& parent : key.parent == table ? earlier : rows_[key.parent]) {
        bool agrees = true;
        bool is_same = true;
        for (std::size_t at = 0; at < key.fields.size(); ++at) {
          const Cell& value = parent[key.parent_fields[at]];
          is_same &= value == row[key.fields[at]];
          agrees &= value && (value == row[key.fields[at]] || !decided.contains(key.fields[at]));
        }
        if (agrees) possible.push_back(&parent);
        if (agrees && is_same) wanted.push_back(&parent);
      }
      const auto optional = std::ranges::find_if(key.fields, [&](std::size_t field) {
        return aim_.pools.at({table, field}).nullable && !decided.contains(field);
      });
      const bool is_ahead =
          key.parent != table && schema_.relations[key.parent].is_varied() && !made_.rows.contains(key.parent);
      if (optional != key.fields.end() && (possible.empty() || !row[*optional] ||
                                           drawer_.wants_null({table, *optional}) || (is_ahead && dice_.chance(60)))) {
        for (const std::size_t field : key.fields) {
          if (aim_.pools.at({table, field}).nullable && decided.insert(field).second) row[field].reset();
        }
        continue;
      }
      if (possible.empty() && key.parent != table) continue;
      const Row parent = possible.empty() ? row : *dice_.pick(wanted.empty() ? possible : wanted);
      for (std::size_t at = 0; at < key.fields.size(); ++at) row[key.fields[at]] = parent[key.parent_fields[at]];
      decided.insert(key.fields.begin(), key.fields.end());
    }
  }

  void apply(Remedy remedy, std::size_t table, Row& row) {
    const Relation& relation = schema_.relations[table];
    const Row seed = seed_row(relation);
    const bool uses_seed =
        !relation.seed.empty() && (remedy == Remedy::seed_entangled || remedy >= Remedy::seed_but_keys);
    const bool knows_cause = std::ranges::any_of(relation.fields, &Field::entangled);
    for (std::size_t field = 0; field < row.size(); ++field) {
      const bool is_key = is_in_key(relation, field) || is_foreign(relation, field);
      const bool is_suspect = remedy <= Remedy::seed_entangled && knows_cause ? relation.fields[field].entangled
                              : remedy == Remedy::redraw_all || remedy == Remedy::seed_row ? true
                              : remedy == Remedy::seed_but_keys                            ? !is_key
                                                                : !is_key && dice_.chance(50);
      if (!is_suspect) continue;
      const bool is_null = aim_.pools.at({table, field}).nullable && dice_.chance(30);
      row[field] = uses_seed ? seed[field] : is_null ? Cell() : drawer_.unusual({table, field}, dice_.below(6));
    }
  }

  // Gives back the rows that the server turned down.
  std::vector<Row> offer(std::size_t table, std::vector<Row> drafts, bool are_seed_rows) {
    std::vector<Row>& taken = made_.rows[table];
    std::vector<Row> all = taken;
    for (Row& row : drafts) {
      point_to_parents(table, row, all);
      if (make_unique(table, row, all, true)) all.push_back(std::move(row));
    }
    const std::vector<Row> offered(all.begin() + static_cast<long>(taken.size()), all.end());
    const std::vector<std::optional<ServerError>> errors = stage_.insert(table, offered);
    std::vector<Row> rejected;
    for (std::size_t at = 0; at < offered.size(); ++at) {
      (errors[at] ? rejected : taken).push_back(offered[at]);
      if (const auto& error = errors[at]) {
        made_.rejection[table] = describe(*error);
      } else if (!are_seed_rows) {
        made_.with_new_rows.insert(table);
      }
    }
    return rejected;
  }

  void load(std::size_t table) {
    const Relation& relation = schema_.relations[table];
    std::vector<Row> rejected = offer(table, rows_[table], false);
    for (const Remedy remedy : remedies) {
      if (rejected.empty()) break;
      for (Row& row : rejected) apply(remedy, table, row);
      rejected = offer(table, std::move(rejected), remedy == Remedy::seed_row && !relation.seed.empty());
    }
    const bool server_adds_values = relation.has_triggers || std::ranges::any_of(relation.fields, &Field::generated);
    rows_[table] = server_adds_values ? stage_.rows_of(table) : made_.rows[table];
    if (rows_[table].empty() && server_adds_values) rows_[table] = made_.rows[table];
  }

  Stage& stage_;
  const Schema& schema_;
  const Aim& aim_;
  const Style& style_;
  Dice& dice_;
  Drawer drawer_;
  Dataset rows_;  // that a key may point to: a table's drafts, until it is loaded
  Variation made_;
};

}  // namespace

Style style_of(int variation, int retry, const Aim& aim, Dice& dice) {
  // Large and small take turns, so that a short run has both.
  static const std::vector<Style> styles = {{10, 3, 15, 0},   {5, 2, 0, 0},  {14, 6, 0, 0}, {7, 3, 35, 0},
                                            {12, 12, 15, 60}, {3, 2, 25, 0}, {10, 2, 0, 0}, {16, 16, 10, 0},
                                            {6, 4, 10, 0},    {9, 4, 20, 30}};
  Style style = styles[static_cast<std::size_t>(variation) % styles.size()];
  if (!aim.sizes.empty() && variation % 2 == 1)
    style.crowd = dice.pick(aim.sizes) * dice.one_of({1, 2, 2, 3, 4}) + dice.below(2);
  if (retry > 0) style = {style.rows / (retry + 1) + 1, style.choices * 2, 0, retry == 1 ? 50U : 90U};
  return style;
}

Variation generate(Stage& stage, const Aim& aim, const Style& style, Dice& dice) {
  return Generator(stage, aim, style, dice).run();
}

}  // namespace copilot_guard::cli::vary
