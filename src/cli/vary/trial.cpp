#include "cli/vary/trial.hpp"

#include <algorithm>
#include <utility>

#include "cli/vary/dice.hpp"

namespace copilot_guard::cli::vary {
namespace {

constexpr int other_orders = 12;

CompareOptions for_untidy_data(CompareOptions options) {
  options.allow_rounding_noise = true;
  return options;
}

// max() over no rows gives a NULL where ORDER BY with LIMIT 1 gives no row.
bool says_nothing(const Table& table) {
  return table.rows.empty() || (table.rows.size() == 1 && std::ranges::none_of(table.rows[0], &Cell::has_value));
}

// Such as a division by zero, or a subquery with several rows.
bool is_caused_by_data(const ServerError& error) {
  return error.sqlstate.starts_with("21") || error.sqlstate.starts_with("22");
}

Outcome no_verdict(std::string_view side, const Reply& reply) {
  const Judgement cause = reply.error ? reply.error->judgement() : Judgement{Grade::wrong_result, "too long a result"};
  const std::string rule = reply.error ? reply.error->guard_rule() : "";
  return {cause.grade == Grade::timeout ? Outcome::Kind::too_slow : Outcome::Kind::undecided,
          std::string(side) + " failed with " + (rule.empty() ? cause.detail : rule)};
}

}  // namespace

Trial::Trial(Stage& stage, Examiner& examiner, std::string gold, std::string answer, const CompareOptions& options)
    : stage_(stage),
      examiner_(examiner),
      gold_sql_(std::move(gold)),
      answer_(std::move(answer)),
      options_(for_untidy_data(options)),
      gold_(examiner, gold_sql_, options_) {}

Outcome Trial::run() {
  Reply gold = examiner_.connection().run(gold_sql_);
  if (gold.error || gold.table.truncated) return no_verdict("the gold query", gold);
  Reply model = examiner_.connection().run(answer_);
  if (model.error && is_caused_by_data(*model.error)) {
    return {Outcome::Kind::different, "the answer failed with " + model.error->judgement().detail,
            std::move(gold.table)};
  }
  if (model.error || model.table.truncated) return no_verdict("the answer", model);
  if (says_nothing(gold.table) && says_nothing(model.table)) return {Outcome::Kind::both_empty};
  const Judgement judgement = gold_.judge(gold.table, model.table);
  if (is_passing(judgement.grade) || gold_.keeps_whole_tie(gold.table, model.table)) return {};
  if (gold_.hangs_on_inner_tie(gold.table)) return {Outcome::Kind::undecided, "the gold query leaves a tie open"};
  return {Outcome::Kind::different, judgement.detail, std::move(gold.table), std::move(model.table)};
}

// The order in which rows are stored decides the ties that no clause shows: in a view, a window or an aggregate.
Outcome Trial::judge() {
  Outcome first = run();
  if (first.kind != Outcome::Kind::different) return first;
  Dice dice("order");
  Dataset stored;
  for (const std::size_t table : stage_.tables()) stored[table] = stage_.rows_of(table);
  for (int order = 0; order < other_orders; ++order) {
    for (auto& [table, rows] : stored) order % 2 == 0 ? std::reverse(rows.begin(), rows.end()) : dice.shuffle(rows);
    const Outcome again = stage_.restore(stored) ? run() : Outcome();
    if (again.kind != Outcome::Kind::different || !is_passing(gold_.judge(again.gold, first.gold).grade)) {
      return {Outcome::Kind::undecided, "the gold query leaves a tie open"};
    }
  }
  return first;
}

Outcome Trial::shrink(Dataset& rows) {
  const auto judge_loaded = [&](const Dataset& some) { return stage_.load(some) ? judge() : Outcome(); };
  for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
    for (auto table = stage_.tables().rbegin(); table != stage_.tables().rend(); ++table) {
      for (std::size_t length = rows[*table].size(); length > 0; length /= 2) {
        for (std::size_t start = 0; start < rows[*table].size();) {
          Dataset fewer = rows;
          std::vector<Row>& some = fewer[*table];
          some.erase(some.begin() + static_cast<long>(start),
                     some.begin() + static_cast<long>(std::min(start + length, some.size())));
          if (judge_loaded(fewer).kind == Outcome::Kind::different) {
            rows = std::move(fewer);
            has_shrunk = true;
          } else {
            start += length;
          }
        }
      }
    }
  }
  stage_.load(rows);
  return run();
}

}  // namespace copilot_guard::cli::vary
