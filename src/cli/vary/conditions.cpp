#include "cli/vary/conditions.hpp"

#include <nlohmann/json.hpp>
#include <span>

#include "cli/compare/tokens.hpp"
#include "cli/json.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli::vary {
namespace {

constexpr std::size_t max_conditions = 200;

// A token of an expression, or the two that name a column.
struct Piece {
  enum class Role { other, literal, column, unknown_value };

  std::string word;  // in lower case
  std::string_view source;
  Role role = Role::other;
  std::vector<FieldId> fields = {};  // several, if a subquery's column can only be matched by its name
};
using Pieces = std::span<const Piece>;

std::string unquoted(std::string_view text) {
  if (text.size() < 2 || (text.front() != '"' && text.front() != '\'')) return std::string(text);
  std::string plain;
  for (std::size_t at = 1; at + 1 < text.size(); at += text[at] == text.front() ? 2 : 1) plain += text[at];
  return plain;
}

bool is_literal(std::string_view word) {
  return word.front() == '\'' || std::isdigit(static_cast<unsigned char>(word.front())) != 0;
}

// The server writes its keywords in capitals, and quotes a name that has any.
bool is_name(std::string_view source) {
  return source.front() == '"' || source.front() == '_' || (source.front() >= 'a' && source.front() <= 'z');
}

bool is_comparison(const Piece& piece) {
  return is_one_of(piece.word, {"=",  "<>", "<",   "<=", ">",  ">=", "~~", "~~*", "!~~", "!~~*", "~",
                                "~*", "!~", "!~*", "is", "@>", "<@", "&&", "?",   "?|",  "?&",   "@@"});
}

class PlanReader {
 public:
  PlanReader(const Schema& schema, const Positions& scene) : schema_(schema), scene_(scene) {}

  QueryFacts read(const Json& plan) {
    collect(plan);
    for (const std::string& expression : expressions_) {
      const std::vector<Piece> pieces = pieces_of(expression);
      read_brackets(pieces, false);
      if (!filters_.contains(expression)) continue;
      for (const Piece& piece : pieces) facts_.filtered.insert(piece.fields.begin(), piece.fields.end());
    }
    return std::move(facts_);
  }

 private:
  void collect(const Json& node) {
    const auto relation = schema_.by_name.find(text_member(node, "Schema") + "." + text_member(node, "Relation Name"));
    if (relation != schema_.by_name.end()) relation_of_alias_[text_member(node, "Alias")] = relation->second;
    for (const auto& [key, value] : node.items()) {
      if (key == "Plans") {
        for (const Json& child : value) collect(child);
      } else if (key.ends_with("Cond") || key.ends_with("Filter") || key.ends_with("Condition") || key == "Output" ||
                 key == "Function Call") {
        for (const Json& expression : value) {
          if (!expression.is_string()) continue;
          expressions_.insert(expression.get<std::string>());
          if (key != "Output") filters_.insert(expression.get<std::string>());
        }
      }
    }
  }

  std::vector<FieldId> resolve(const std::string& alias, const std::string& name) const {
    const auto known = relation_of_alias_.find(alias);
    std::vector<FieldId> fields;
    for (const std::size_t relation : scene_) {
      const auto is_scanned = [&](const auto& entry) { return entry.second == relation; };
      // What a materialized view shows comes from tables that the plan does not scan.
      const bool is_copy = known != relation_of_alias_.end() &&
                           schema_.relations[known->second].form == Relation::Form::materialized_view;
      const bool may_be_meant =
          is_copy || (known != relation_of_alias_.end() ? known->second == relation
                                                        : std::ranges::any_of(relation_of_alias_, is_scanned));
      const std::optional<std::size_t> field = schema_.relations[relation].find_field(name);
      if (may_be_meant && field && schema_.relations[relation].form == Relation::Form::table) {
        fields.push_back({relation, *field});
      }
    }
    return fields;
  }

  std::vector<Piece> pieces_of(std::string_view expression) {
    const std::vector<SqlToken> tokens = sql_tokens(expression);
    const auto word = [&](std::size_t at) { return at < tokens.size() ? tokens[at].text : ""; };
    const auto source = [&](std::size_t first, std::size_t last) {
      return expression.substr(tokens[first].start, tokens[last].end - tokens[first].start);
    };
    std::vector<Piece> pieces;
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      const std::size_t first = at;
      Piece piece{word(at), source(at, at)};
      if (piece.word == "::" && at + 1 < tokens.size()) {
        for (++at; word(at + 1).starts_with('.') ||
                   is_one_of(word(at + 1), {"with", "without", "time", "zone", "varying", "precision"});) {
          ++at;
        }
        if (word(at + 1) == "(") {
          while (word(at) != ")" && at + 1 < tokens.size()) ++at;
        }
      } else if (is_literal(piece.word)) {
        piece.role = Piece::Role::literal;
      } else if (piece.word.starts_with('$') || is_one_of(piece.word, {"subplan", "initplan", "count", "over"})) {
        piece.role = Piece::Role::unknown_value;
        facts_.hides_joins |= piece.word != "count" && piece.word != "over";
        if (piece.word.ends_with("plan") && at + 1 < tokens.size()) ++at;
      } else if (is_name(piece.source)) {
        const bool is_qualified = word(at + 1).size() > 1 && word(at + 1).starts_with('.');
        const std::string alias = is_qualified ? unquoted(source(at, at)) : "";
        at += is_qualified ? 1 : 0;
        const bool is_date_part = first >= 2 && word(first - 2) == "extract" && word(at + 1) == "from";
        if (word(at + 1) != "(" && !is_date_part) {
          piece.fields = resolve(alias, unquoted(source(at, at).substr(is_qualified ? 1 : 0)));
          if (is_qualified) piece.role = Piece::Role::unknown_value;
          if (!piece.fields.empty()) piece.role = Piece::Role::column;
        }
      }
      facts_.reads_clock |=
          is_one_of(piece.word, {"now", "current_date", "current_timestamp", "localtimestamp", "age"});
      piece.source = source(first, at);
      pieces.push_back(std::move(piece));
    }
    return pieces;
  }

  static std::string sql_of(Pieces pieces) {
    std::string sql;
    for (const Piece& piece : pieces) {
      sql.append(piece.role == Piece::Role::column ? tested_value : piece.source).append(" ");
    }
    return sql;
  }

  static bool is_constant(Pieces pieces) {
    return std::ranges::none_of(pieces, [](const Piece& piece) { return piece.role >= Piece::Role::column; });
  }

  // True if its literals found a column.
  bool add_condition(Pieces pieces, std::size_t sign) {
    Condition condition;
    std::set<std::string_view> columns;
    bool has_unknown = false;
    for (const Piece& piece : pieces) {
      if (piece.role == Piece::Role::literal) condition.literals.push_back(unquoted(piece.source));
      if (piece.role == Piece::Role::column) columns.insert(piece.source);
      has_unknown |= piece.role == Piece::Role::unknown_value;
      condition.counts |= piece.word == "count" || piece.word == "sum" || has_unknown;
      for (const FieldId field : piece.fields) {
        if (!includes(condition.fields, field)) condition.fields.push_back(field);
      }
    }
    Pieces right = pieces.subspan(sign + 1);
    if (!right.empty() && is_one_of(right.front().word, {"any", "all"})) right = right.subspan(1);
    for (const Pieces side : {pieces.first(sign), right}) {
      if (pieces[sign].word != "is" && is_constant(side)) condition.bound = sql_of(side);
    }
    if (columns.size() == 1 && !condition.counts) condition.test = sql_of(pieces);
    condition.joins = columns.size() > 1;
    if (facts_.conditions.size() < max_conditions) facts_.conditions.push_back(std::move(condition));
    return !columns.empty();
  }

  void read_brackets(Pieces pieces, bool is_claimed) {
    std::vector<Pieces> inner;
    std::vector<const Piece*> literals;
    for (std::size_t at = 0, depth = 0, start = 0; at < pieces.size(); ++at) {
      if (pieces[at].word == "(" && depth++ == 0) start = at + 1;
      if (pieces[at].word == ")" && depth > 0 && --depth == 0) inner.push_back(pieces.subspan(start, at - start));
      if (depth == 0 && is_comparison(pieces[at])) is_claimed |= add_condition(pieces, at);
      if (depth == 0 && pieces[at].role == Piece::Role::literal) literals.push_back(&pieces[at]);
    }
    for (const Piece* literal : literals) {
      if (!is_claimed) facts_.loose_literals.push_back(unquoted(literal->source));
    }
    for (const Pieces part : inner) read_brackets(part, is_claimed);
  }

  const Schema& schema_;
  const Positions& scene_;
  std::map<std::string, std::size_t> relation_of_alias_;
  std::set<std::string> expressions_;
  std::set<std::string> filters_;  // those that are no output
  QueryFacts facts_;
};

}  // namespace

QueryFacts read_facts(Connection& reader, const Schema& schema, const Positions& scene, const std::string& sql) {
  const Reply reply = reader.run("EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) " + sql);
  const Json plans = parse_json(reply.table.rows.empty() ? "" : reply.table.rows[0].at(0).value_or(""));
  QueryFacts facts;
  if (plans.is_array() && !plans.empty()) facts = PlanReader(schema, scene).read(member(plans[0], "Plan"));
  // The planner drops a condition that it can decide, as on a partition.
  for (std::string& literal : literals_in(sql)) {
    const auto has_it = [&](const Condition& condition) { return includes(condition.literals, literal); };
    if (std::ranges::none_of(facts.conditions, has_it)) facts.loose_literals.push_back(std::move(literal));
  }
  return facts;
}

std::vector<std::string> literals_in(std::string_view sql) {
  std::vector<std::string> literals;
  for (const SqlToken& token : sql_tokens(sql)) {
    if (is_literal(token.text)) literals.push_back(unquoted(sql.substr(token.start, token.end - token.start)));
  }
  return literals;
}

}  // namespace copilot_guard::cli::vary
