#include "cli/compare/sort_clauses.hpp"

#include <charconv>
#include <string>

#include "cli/compare/tokens.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

std::optional<std::size_t> plain_number(std::string_view word) {
  std::size_t number = 0;
  const bool is_number = std::from_chars(word.data(), word.data() + word.size(), number).ec == std::errc();
  return is_number ? std::optional(number) : std::nullopt;
}

// What has been seen inside one pair of brackets.
class Level {
 public:
  explicit Level(bool outermost) : outermost_(outermost) {}

  bool outermost() const { return outermost_; }

  void see(const SqlToken& previous, const SqlToken& token) {
    const std::string pair = previous.text + ' ' + token.text;
    if (pair == "distinct on") distinct_on_ = true;
    if (is_one_of(token.text, {"union", "intersect", "except"})) distinct_on_ = false;
    if (pair == "order by") clause_ = SortClause{};
    if (previous.text != "as" && is_one_of(token.text, {"limit", "offset", "fetch"})) {
      if (!clause_) clause_ = SortClause{.has_keys = false};
      end_keys(previous);
      if (token.text == "fetch") clause_->count = 1;
      clause_->cuts_rows = true;
    }
    if (!clause_) return;
    if (token.text == "," && clause_->first_key_end == 0) clause_->first_key_end = previous.end;
    if (pair == "with ties") clause_->cuts_rows = false;
    if (!clause_->cuts_rows) return;
    if (previous.text == "offset") clause_->offset = plain_number(token.text);
    if (is_one_of(previous.text, {"limit", "first", "next"}) && !token.text.starts_with("row")) {
      clause_->count = plain_number(token.text);
    }
  }

  void finish(const SqlToken& last, std::vector<SortClause>& clauses) {
    if (!clause_ && distinct_on_) clause_ = SortClause{.has_keys = false};
    if (!clause_) return;
    end_keys(last);
    clause_->query_end = last.end;
    clause_->outermost = outermost_;
    clause_->distinct_on = distinct_on_;
    if (outermost_ || distinct_on_ || clause_->cuts_rows) clauses.push_back(*clause_);
  }

 private:
  void end_keys(const SqlToken& last) {
    if (!clause_ || clause_->end != 0) return;
    clause_->end = last.end;
    if (clause_->first_key_end == 0) clause_->first_key_end = last.end;
  }

  bool outermost_;
  bool distinct_on_ = false;
  std::optional<SortClause> clause_;
};

}  // namespace

std::vector<SortClause> find_sort_clauses(std::string_view sql) {
  std::vector<SortClause> clauses;
  std::vector<Level> levels = {Level(true)};
  SqlToken previous{"("};
  for (const SqlToken& token : sql_tokens(sql)) {
    if (token.text == ";") break;
    // What follows a query in brackets, such as UNION, makes it a part.
    if (token.text != ")") {
      for (SortClause& clause : clauses) clause.outermost = false;
    }
    if (token.text == "(" || token.text == "[") {
      levels.emplace_back(levels.back().outermost() && previous.text == "(");
    } else if ((token.text == ")" || token.text == "]") && levels.size() > 1) {
      levels.back().finish(previous, clauses);
      levels.pop_back();
    } else {
      levels.back().see(previous, token);
    }
    previous = token;
  }
  levels.front().finish(previous, clauses);
  return clauses;
}

}  // namespace copilot_guard::cli
