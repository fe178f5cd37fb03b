#include "cli/compare/sort_clauses.hpp"

#include <optional>
#include <string>

#include "cli/strings.hpp"
#include "text/pattern.hpp"

namespace copilot_guard::cli {
namespace {

struct Token {
  std::string text;  // in lower case
  std::size_t end;
};

std::size_t end_of_block_comment(std::string_view sql, std::size_t at) {
  for (int depth = 1; depth > 0 && at < sql.size(); ++at) {
    const std::string_view pair = sql.substr(at, 2);
    if (pair != "/*" && pair != "*/") continue;
    depth += pair == "/*" ? 1 : -1;
    ++at;
  }
  return at;
}

std::vector<Token> tokenize(std::string_view sql) {
  static const RE2& next = text::compile(R"((?s)--[^\n]*|/\*|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*")"
                                         R"(|(\$(?:[\pL_][\pL\w]*)?\$)|\.?[\pL_][\pL\w$]*|\S)");
  std::vector<Token> tokens;
  text::Match<1> match;
  for (std::size_t at = 0; text::find<1>(next, sql, at, match);) {
    at = text::end_of(match[0], sql);
    if (match[0] == "/*") {
      at = end_of_block_comment(sql, at);
    } else if (!match[0].starts_with("--")) {
      const std::string_view dollar_quote = match[1];
      if (!dollar_quote.empty())
        at = std::min(sql.find(dollar_quote, at), sql.size() - dollar_quote.size()) + dollar_quote.size();
      tokens.push_back({ascii_lower(match[0]), at});
    }
  }
  return tokens;
}

// What has been seen inside one pair of brackets.
class Level {
 public:
  explicit Level(bool outermost) : outermost_(outermost) {}

  bool outermost() const { return outermost_; }

  void see(const Token& previous, const Token& token) {
    const std::string pair = previous.text + ' ' + token.text;
    if (pair == "distinct on") distinct_on_ = true;
    if (is_one_of(token.text, {"union", "intersect", "except"})) distinct_on_ = false;
    if (pair == "order by") clause_ = SortClause{.outermost = outermost_};
    if (!clause_) return;
    if (token.text == "," && clause_->first_key_end == 0) clause_->first_key_end = previous.end;
    if (is_one_of(token.text, {"limit", "offset", "fetch"})) {
      end_keys(previous);
      clause_->cuts_rows = true;
    }
    if (pair == "with ties") clause_->cuts_rows = false;
  }

  void finish(const Token& last, std::vector<SortClause>& clauses) {
    end_keys(last);
    if (clause_ && !distinct_on_ && (clause_->outermost || clause_->cuts_rows)) clauses.push_back(*clause_);
    clause_.reset();
  }

 private:
  void end_keys(const Token& last) {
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
  Token previous{"(", 0};
  for (const Token& token : tokenize(sql)) {
    if (token.text == ";") break;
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
