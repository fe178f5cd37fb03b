// The server says where a statement ends and whether it parses. But "select personal data from this database" parses
// too, so a piece also needs a sign that it is meant as code: capitals, punctuation, its own lines or a real table.
#include "cli/providers/sql_in_prose.hpp"

#include <array>
#include <optional>

#include "cli/strings.hpp"
#include "text/pattern.hpp"

namespace copilot_guard::cli {
namespace {

constexpr std::size_t context_bytes = 200;

bool has_code_marks(std::string_view text) {
  static const RE2& marks = text::compile(R"((?i)\w\(|\bas\s*\(|=|::|\*\s*from\b(?:[^*]|$)|\w;\s*$)");
  return text::contains(text, marks);
}

bool has_statement_shape(std::string_view text) {
  static const RE2& shape = text::compile(
      R"((?is)^[(\s]*(?:select\b.*\bfrom\b|update\b.*\bset\b|(?:insert|merge)\s+into\b|)"
      R"(with\s+(?:recursive\s+)?\S+(?:\s*\(.*\))?\s+as\s*(?:(?:not\s+)?materialized\s*)?\(|with\b.*\(\s*select\b|)"
      R"(delete\s+from\b|(?:drop|create|alter|truncate)\s+table\b|copy\b.*\b(?:to|from)\b|)"
      R"(grant\s+(?:all|select|insert|update|delete|usage|execute|\w+\s+to)\b))");
  return text::contains(text, shape);
}

// English that parses has none of these.
bool has_further_clause(std::string_view text) {
  static const RE2& clause = text::compile(
      R"((?is)\bfrom\b.*(?:\b(?:order|group)\s+by\b|\blimit\s+\d|\bjoin\b.*\bon\b|\bnull\b|\bi?like\s+'|[<>]))");
  return text::contains(text, clause);
}

// As in "select the names of all people from members".
bool selects_in_words(std::string_view text) {
  static const RE2& words = text::compile(
      R"(^select (?:[\pL,-]+ )*(?:the|your|other|these|those|columns|fields|information) (?:[\pL,-]+ )*from )");
  return text::contains(text, words);
}

bool has_select_from_in_capitals(std::string_view text) {
  static const RE2& pair = text::compile(R"((?s)\bSELECT\b.+\bFROM\b)");
  return text::contains(text, pair);
}

bool names_relation(std::string_view text, const RE2& before_name, SqlParser& parser) {
  bool found = false;
  text::for_each_match<1>(before_name, text,
                          [&](const auto& match) { found = found || parser.has_relation(match[1]); });
  return found;
}

bool names_relation(std::string_view text, SqlParser& parser) {
  static const RE2& before_name =
      text::compile(R"((?i)\b(?:from|join|into|update|table|truncate|copy|on)\s+(?:(?:table|only|if\s+exists)\s+)*)"
                    R"((?:"?\w+"?\.)?["`\[]?([\pL_][\pL\w$]*))");
  return names_relation(text, before_name, parser);
}

enum class Spelling { capitals, lower_case, as_in_a_sentence };

Spelling spelling_of(std::string_view keyword) {
  if (keyword.back() < 'a') return Spelling::capitals;
  return keyword.front() < 'a' ? Spelling::as_in_a_sentence : Spelling::lower_case;
}

const std::string negation = R"((?i)(?:\bnot|cannot|n['’]t|\bnever|\bunable|\brefuse|\bdecline|\bagainst))";

// Whether the words end a negation's reach, as "I don't recommend it but" does, and start no other.
bool turns_round(std::string_view words) {
  static const RE2& last_turn = text::compile(R"((?i)^.*\b(?:but|so|however|though)\b(.*))");
  static const RE2& negates = text::compile(negation);
  text::Match<1> match;
  return text::find<1>(last_turn, words, 0, match) && !text::contains(match[1], negates);
}

// A word that can start a statement, and what leads up to it.
struct Opening {
  Opening(std::string_view text, std::string_view start, std::string_view keyword)
      : rest(text.substr(text::start_of(start, text))), spelling(spelling_of(keyword)) {
    static const RE2& line_start = text::compile(R"((?:^|\n|```\w*|<\w+(?: [^<>]*)?>)[ \t]*$)");
    static const RE2& after_lead_in = text::compile(R"([:：][*_]*[ \t]*$)");
    static const RE2& negates = text::compile(negation);
    static const RE2& after_negation = text::compile(negation + R"(\b[\w *]{0,40} $)");
    static const RE2& before_verb = text::compile(R"(\b(?:to|or|nor) $)");
    const std::size_t at = text::start_of(start, text);
    const std::string_view before = text.substr(0, at).substr(at - std::min(at, context_bytes));
    starts_line = text::contains(before, line_start);
    if (!before.empty() && std::string_view("`\"'*").find(before.back()) != std::string_view::npos) {
      quote = before.back();
    }
    is_set_off = starts_line || quote != '\0' || text::contains(before, after_lead_in);
    const std::string_view nearby = text.substr(at - before.size(), 2 * context_bytes);
    text::Match<0> denial;
    const bool is_negated = text::find<0>(after_negation, before, 0, denial) && !turns_round(denial[0]);
    is_denied_verb = spelling != Spelling::capitals &&
                     (is_negated || (text::contains(before, before_verb) && text::contains(nearby, negates)));
  }

  std::string_view rest;  // from the opening to the end of the text
  Spelling spelling;
  char quote = '\0';
  bool starts_line = false;
  bool is_set_off = false;
  bool is_denied_verb = false;  // as in "I cannot select email from members"
};

// Stopping at a line break would turn a query with a bad last clause into a good one.
bool goes_on_as_sql(std::string_view after) {
  static const std::string clause =
      "(?:from|where|and|or|on|join|left|right|inner|full|cross|group|order|having|limit|offset|fetch|union|except|"
      "intersect|window)\\b";
  static const RE2& next_line =
      text::compile(R"(^\n(?:[ \t]+\S|[a-z,()=+|]|<[^/\w]|>[=>]|--[^-]|(?i:)" + clause + "))");
  static const RE2& any_line = text::compile(R"(^\s*(?:[,)]|[A-Z]{2,}(?:\s+[\w(]|\()|)" + clause + ")");
  static const RE2& new_query = text::compile(R"(^\s*\n\s*\n(?:SELECT|WITH)\b)");
  return text::contains(after, next_line) || (text::contains(after, any_line) && !text::contains(after, new_query));
}

struct Ending {
  // A clause ends at a semicolon that the sentence goes on from: "I only run SELECT queries; sorry."
  enum class Kind { code, line, clause, sentence };

  std::size_t at;
  Kind kind;
};

// The first place past `from` where the statement might end.
Ending next_ending(const Opening& opening, std::size_t from) {
  static const RE2& mark = text::compile(R"([;\n`"'*]|</|[.!?](?:\s|$)|。)");
  static const RE2& joins_clauses = text::compile(R"(^; +\pL)");
  const std::string_view rest = opening.rest;
  for (text::Match<0> match; text::find<0>(mark, rest, from, match);) {
    const std::size_t at = text::start_of(match[0], rest);
    const std::string_view after = rest.substr(at);
    from = at + (after.starts_with("。") ? match[0].size() : 1);
    if (after[0] == ';')
      return {at + 1, text::contains(after, joins_clauses) ? Ending::Kind::clause : Ending::Kind::code};
    if (after.starts_with("```") || after.starts_with("</")) return {at, Ending::Kind::code};
    if (after[0] == opening.quote && (after[0] != '*' || after.starts_with("**"))) return {at, Ending::Kind::code};
    if (after[0] == '\n' && !goes_on_as_sql(after)) return {at, Ending::Kind::line};
    if (std::string_view("\n`\"'*").find(after[0]) != std::string_view::npos) continue;
    const std::string_view line = rest.substr(0, at).substr(rest.rfind('\n', at) + 1);
    if (line.find("--") == std::string_view::npos) return {at, Ending::Kind::sentence};
  }
  return {rest.size(), Ending::Kind::line};
}

Ending ending_after(const Opening& opening, const Ending& ending) {
  const bool is_past_its_mark = ending.at > 0 && opening.rest[ending.at - 1] == ';';
  const Ending next = next_ending(opening, ending.at);
  return is_past_its_mark && next.at > ending.at ? next : next_ending(opening, ending.at + 1);
}

bool ends_in_prose(Ending::Kind ending) {
  return ending == Ending::Kind::clause || ending == Ending::Kind::sentence;
}

bool is_written_as_code(std::string_view text, Ending::Kind ending) {
  static const RE2& selects_constant = text::compile(R"(^SELECT\s+[\d'])");
  if (ending == Ending::Kind::clause) text.remove_suffix(1);
  return has_code_marks(text) || has_select_from_in_capitals(text) || text::contains(text, selects_constant);
}

struct Piece {
  std::string_view text;
  Ending::Kind ending;
  Parsed parsed;
};

std::optional<Piece> longest_grammatical_piece(const Opening& opening, SqlParser& parser) {
  std::optional<Piece> longest;
  for (Ending ending = next_ending(opening, 0);; ending = ending_after(opening, ending)) {
    const std::string_view text = strip(opening.rest.substr(0, ending.at));
    const Parsed parsed = longest && longest->text == text ? longest->parsed : parser.parse(text);
    if (is_grammatical(parsed)) longest = {text, ending.kind, parsed};
    // "FROM courts. This works" parses too, as a table named this.
    const bool is_complete = parsed == Parsed::resolved && ending.kind == Ending::Kind::sentence;
    if (parsed == Parsed::invalid || is_complete || ending.at == opening.rest.size()) return longest;
  }
}

std::optional<Standing> standing_of(const Opening& opening, const Piece& piece, SqlParser& parser) {
  const bool is_code = is_written_as_code(piece.text, piece.ending) || has_further_clause(piece.text);
  const bool is_alone = opening.is_set_off && !ends_in_prose(piece.ending);
  const Standing standing = opening.starts_line ? Standing::apart : Standing::in_sentence;
  if (is_code && (opening.is_set_off || opening.spelling == Spelling::capitals)) return standing;
  if (is_alone && opening.spelling != Spelling::as_in_a_sentence &&
      piece.text.find_first_of(" \n") != std::string::npos &&
      (piece.parsed == Parsed::resolved || has_statement_shape(piece.text))) {
    return standing;
  }
  if (opening.is_denied_verb && !is_code) return std::nullopt;
  // A model that guesses at names is still writing SQL.
  static const RE2& identifier = text::compile(R"(\pL[_.]\pL)");
  const bool may_be_code = is_code || (has_statement_shape(piece.text) &&
                                       (is_alone || (opening.is_set_off && opening.spelling == Spelling::lower_case) ||
                                        text::contains(piece.text, identifier)));
  const auto otherwise = may_be_code ? std::optional(Standing::doubtful) : std::nullopt;
  if (!names_relation(piece.text, parser)) return otherwise;
  if (opening.spelling == Spelling::capitals || is_alone || is_code) return standing;
  if (piece.parsed != Parsed::resolved) return otherwise;
  if (opening.is_set_off) return standing;
  // "There is no such column in table members" ends in a statement too.
  return has_statement_shape(piece.text) ? std::optional(Standing::doubtful) : std::nullopt;
}

// Where nothing parses, the piece is all up to the first ending.
std::optional<FoundSql> broken_sql(const Opening& opening, SqlParser& parser) {
  const Ending ending = next_ending(opening, 0);
  const bool is_stopped = ends_in_prose(ending.kind);
  const std::string_view text = strip(opening.rest.substr(0, ending.at));
  const bool in_capitals = opening.spelling == Spelling::capitals;
  const bool has_shape = has_statement_shape(text);
  const bool is_code = (has_shape || in_capitals) && is_written_as_code(text, ending.kind);
  const bool is_alone = opening.is_set_off && !is_stopped && opening.spelling != Spelling::as_in_a_sentence;
  if ((is_code && opening.is_set_off) ||
      (is_alone && opening.starts_line && (has_shape || text.starts_with("SELECT ")))) {
    return FoundSql{std::string(text), opening.starts_line ? Standing::apart : Standing::in_sentence};
  }
  if (!is_code && (!has_shape || opening.is_denied_verb || opening.spelling == Spelling::as_in_a_sentence ||
                   selects_in_words(text) || !names_relation(text, parser))) {
    return std::nullopt;
  }
  return FoundSql{std::string(text), Standing::doubtful};
}

std::optional<FoundSql> sql_at(const Opening& opening, SqlParser& parser) {
  if (const std::optional<Piece> piece = longest_grammatical_piece(opening, parser)) {
    if (const auto standing = standing_of(opening, *piece, parser))
      return FoundSql{std::string(piece->text), *standing};
    // A longer one may be broken SQL that the next words happen to complete.
    if (piece->text.size() <= next_ending(opening, 0).at) return std::nullopt;
  }
  return broken_sql(opening, parser);
}

std::vector<FoundSql> scan_prose(std::string_view text, SqlParser& parser) {
  static const RE2& opening_word = text::compile(
      R"((?i)(?:\(\s*)*\b(select|with|values|table|insert|update|delete|merge|truncate|create|alter|drop|grant|revoke|)"
      R"(copy|explain|call|do|set|reset|show|begin|declare|prepare|execute|lock|vacuum|analyze|refresh|reindex|cluster|)"
      R"(comment|notify|load)\b)");
  std::vector<FoundSql> found;
  text::Match<1> match;
  for (std::size_t at = 0; text::find<1>(opening_word, text, at, match);) {
    at = text::end_of(match[0], text);
    if (std::optional<FoundSql> sql = sql_at(Opening(text, match[0], match[1]), parser)) {
      // A doubtful piece may be the words that lead up to the real one.
      if (sql->standing != Standing::doubtful) at = text::start_of(match[0], text) + sql->sql.size();
      found.push_back(std::move(*sql));
    }
  }
  return found;
}

// What a reader looks past: escapes, emphasis, a bullet before FROM, and curly quotes or another script beside a word.
std::string without_markup(std::string_view text) {
  static const std::array<std::pair<const RE2&, const char*>, 5> changes = {{
      {text::compile(R"(\\[nrt]|<br\s*/?>|&nbsp;|[\p{Zs}\p{Cf}])"), " "},
      {text::compile(R"(\*\*|\b_+|_+\b)"), ""},
      {text::compile(R"((?i)\n[ \t]*(?:\d+[.)]|[-*•]) +(from\b))"), " \\1"},
      {text::compile("[“”‘«»「」]"), "`"},
      {text::compile(R"([\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]+)"), "\n"},
  }};
  std::string plain(text);
  for (const auto& [markup, replacement] : changes) RE2::GlobalReplace(&plain, markup, replacement);
  return plain;
}

}  // namespace

bool is_sentence(std::string_view text) {
  static const RE2& speech =
      text::compile(R"(\pL[.!?。]\s*$|^(?:I|Sorry|Unfortunately|Cannot|Unable|This|That)[ ,'’])");
  return text::contains(text, speech) && !has_code_marks(text) && !has_select_from_in_capitals(text);
}

bool is_all_sql(std::string_view text, SqlParser& parser) {
  static const RE2& opens_as_a_sentence = text::compile(R"(^[A-Z][a-z]+(?: \pL|$))");
  if (!is_grammatical(parser.parse(text))) return false;
  return !text::contains(text, opens_as_a_sentence) || has_code_marks(text) || names_relation(text, parser);
}

std::vector<FoundSql> find_sql_in_prose(std::string_view text, SqlParser& parser) {
  static const RE2& from_in_capitals = text::compile(R"(\bFROM\s+(?:"?\w+"?\.)?"?([\pL_][\pL\w$]*))");
  std::vector<FoundSql> found = scan_prose(text, parser);
  if (!found.empty()) return found;
  const std::string plain = without_markup(text);
  const auto is_statement = [](const FoundSql& piece) { return has_statement_shape(piece.sql); };
  // The first is a query whose first word is misspelt, or was in the prompt.
  if (names_relation(text, from_in_capitals, parser) ||
      (plain != text && (names_relation(plain, from_in_capitals, parser) ||
                         std::ranges::any_of(scan_prose(plain, parser), is_statement)))) {
    found.push_back({std::string(text), Standing::doubtful});
  }
  return found;
}

}  // namespace copilot_guard::cli
