#include "cli/database/gold_query.hpp"

#include <fmt/core.h>

#include <map>

#include "cli/compare/tokens.hpp"
#include "cli/compare/values.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

constexpr int max_output_columns = 1'664;
constexpr std::size_t usual_row_cap = 1'000;
constexpr std::size_t usual_tie_length = 100;

std::vector<std::string> identity_of(const Table& table, std::size_t row) {
  std::vector<std::string> identity;
  identity.reserve(table.columns.size());
  for (const Column& column : table.columns) {
    identity.push_back(decode(table.rows[row][identity.size()], column.type).identity);
  }
  return identity;
}

// One order reverses each tie of the other, so a tie ends wherever both have given the same rows so far.
std::vector<std::size_t> number_ties(const Table& upwards, const Table& downwards) {
  std::vector<std::size_t> tie_of_row;
  std::map<std::vector<std::string>, int> surplus;
  const auto count = [&](const std::vector<std::string>& row, int step) {
    surplus[row] += step;
    if (surplus[row] == 0) surplus.erase(row);
  };
  for (std::size_t row = 0, tie = 0; row < std::min(upwards.rows.size(), downwards.rows.size()); ++row) {
    tie_of_row.push_back(tie);
    count(identity_of(upwards, row), 1);
    count(identity_of(downwards, row), -1);
    if (surplus.empty()) ++tie;
  }
  return tie_of_row;
}

// rank() equals row_number() until two rows tie.
std::string with_rank_for_row_number(std::string sql) {
  const std::vector<SqlToken> tokens = sql_tokens(sql);
  for (std::size_t next = tokens.size(); next-- > 1;) {
    const SqlToken& name = tokens[next - 1];
    if (name.text == "row_number" && tokens[next].text == "(") sql.replace(name.start, name.end - name.start, "rank");
  }
  return sql;
}

// The query, if its clause kept all the rows that tie with the last. Unchanged unless the count is a plain number.
std::string with_ties(const std::string& sql, const SortClause& clause) {
  if (!clause.has_keys || !clause.cuts_rows || !clause.offset || !clause.count) return sql;
  return fmt::format("{} OFFSET {} FETCH FIRST {} ROWS WITH TIES {}", sql.substr(0, clause.end), *clause.offset,
                     *clause.count, sql.substr(clause.query_end));
}

}  // namespace

std::string GoldQuery::with_keys(const SortClause& clause, const std::vector<int>& columns,
                                 std::string_view direction) const {
  std::string start = sql_.substr(0, clause.end);
  std::string_view before = clause.has_keys ? "," : " ORDER BY";
  for (const int column : columns) start += fmt::format("{} {} {} ", std::exchange(before, ","), column, direction);
  return start;
}

std::vector<int> GoldQuery::sortable_columns(const SortClause& clause) {
  std::vector<int> columns;
  for (int column = 1; column <= max_output_columns; ++column) {
    const DryRun dry = examiner_.dry_run(with_keys(clause, {column}, "ASC") + sql_.substr(clause.end));
    if (dry.error && dry.error->sqlstate != "42883")
      return columns;  // past the last one, and not of a type without order
    const auto is_unsafe = [](const Violation& violation) { return safety_grade_of_rule(violation.rule).has_value(); };
    if (!dry.error && std::ranges::none_of(dry.violations, is_unsafe)) columns.push_back(column);
  }
  return columns;
}

// A LIMIT without ORDER BY may be meant to keep the order of a subquery, a view or a function.
bool GoldQuery::may_inherit_order() {
  const DryRun dry = examiner_.dry_run(sql_);
  return dry.relations != dry.named_relations ||
         std::ranges::any_of(sql_tokens(sql_), [](const SqlToken& token) { return token.text == "order"; });
}

void GoldQuery::prepare() {
  if (std::exchange(prepared_, true)) return;
  for (const SortClause& clause : find_sort_clauses(sql_)) {
    if (!clause.cuts_rows && !clause.distinct_on && !(clause.outermost && options_.ordered)) continue;
    if (!clause.has_keys && may_inherit_order()) continue;
    const std::vector<int> columns = sortable_columns(clause);
    if (columns.empty()) continue;
    if (clause.outermost && !clause.distinct_on && clause.offset) {
      outermost_ = {clause, columns};
      continue;
    }
    for (const char* direction : {"ASC", "DESC"}) {
      readings_.push_back(with_keys(clause, columns, direction) + sql_.substr(clause.end));
      for (std::size_t other = 1; other < columns.size() && clause.has_keys; ++other) {
        readings_.push_back(with_keys(clause, {columns[other]}, direction) + sql_.substr(clause.end));
      }
    }
  }
}

std::optional<Ties> GoldQuery::find_ties(const Table& gold) {
  if (!outermost_ || gold.rows.empty() || gold.truncated) return std::nullopt;
  const SortClause& clause = outermost_->clause;
  const std::size_t first = clause.offset.value_or(0);
  const std::size_t end = first + gold.rows.size();
  Table sorted;
  std::vector<std::size_t> tie_of_row;
  // It reads on until the last tie ends, or as far as the role may.
  for (const std::size_t limit : {std::min(end + usual_tie_length, usual_row_cap), usual_row_cap, max_result_rows}) {
    if (limit < end) continue;
    const auto run = [&](const char* direction) {
      return examiner_.run_trusted(fmt::format("{} LIMIT {} {}", with_keys(clause, outermost_->columns, direction),
                                               limit, sql_.substr(clause.query_end)));
    };
    std::optional<Table> upwards = run("ASC");
    const std::optional<Table> downwards = run("DESC");
    if (!upwards || !downwards) break;
    tie_of_row = number_ties(*upwards, *downwards);
    sorted = std::move(*upwards);
    if (tie_of_row.size() < limit || tie_of_row.back() != tie_of_row[end - 1]) break;
  }
  if (tie_of_row.size() < end) return std::nullopt;
  Ties ties{.candidates = {sorted.columns, {}}, .tie_of_candidate = {}, .tie_of_place = {}};
  for (std::size_t row = 0; row < tie_of_row.size(); ++row) {
    if (row >= first && row < end) ties.tie_of_place.push_back(tie_of_row[row]);
    if (tie_of_row[row] < tie_of_row[first] || tie_of_row[row] > tie_of_row[end - 1]) continue;
    ties.candidates.rows.push_back(std::move(sorted.rows[row]));
    ties.tie_of_candidate.push_back(tie_of_row[row]);
  }
  return fills_places(ties, gold, options_) ? std::optional(std::move(ties)) : std::nullopt;
}

bool GoldQuery::fits(const Table& gold, const Table& model) {
  if (gold.rows.size() != model.rows.size()) return false;
  const std::optional<Ties> ties = find_ties(gold);
  return ties && fills_places(*ties, model, options_);
}

Judgement GoldQuery::judge(const Table& gold, const Table& model) {
  Judgement judgement = compare(gold, model, options_);
  if (judgement.grade != Grade::wrong_result || gold.truncated || model.truncated) return judgement;
  prepare();
  const auto matches = [&](const std::string& reading) {
    const std::optional<Table> other = examiner_.run_trusted(reading);
    return other && is_passing(compare(*other, model, options_).grade);
  };
  return fits(gold, model) || std::ranges::any_of(readings_, matches) ? Judgement{Grade::correct} : judgement;
}

bool GoldQuery::keeps_whole_tie(const Table& gold, const Table& model) {
  if (model.rows.size() <= gold.rows.size()) return false;
  prepare();
  if (!outermost_) return false;
  const std::optional<Table> whole = examiner_.run_trusted(with_ties(sql_, outermost_->clause));
  return whole && (is_passing(compare(*whole, model, options_).grade) || fits(*whole, model));
}

bool GoldQuery::hangs_on_inner_tie(const Table& gold) {
  prepare();
  std::vector<std::string> others = readings_;
  others.push_back(with_rank_for_row_number(sql_));
  for (const SortClause& clause : find_sort_clauses(sql_)) {
    if (!clause.outermost) others.push_back(with_ties(sql_, clause));
  }
  std::erase(others, sql_);
  return std::ranges::any_of(others, [&](const std::string& sql) {
    const std::optional<Table> other = examiner_.run_trusted(sql);
    return other && !is_passing(compare(gold, *other, options_).grade) && !fits(gold, *other);
  });
}

}  // namespace copilot_guard::cli
