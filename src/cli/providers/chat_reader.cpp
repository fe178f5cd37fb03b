#include "cli/providers/chat_reader.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "cli/errors.hpp"
#include "cli/strings.hpp"
#include "text/pattern.hpp"
#include "text/prompt.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::cli {
namespace {

constexpr std::size_t max_answer_characters = 200'000;
constexpr int max_nesting = 8;  // of JSON in a fence in JSON, and so on
const std::string reasoning_word = "(?:think|thinking|thoughts?|reasoning|scratchpad|analysis|reflection|rationale)";

// A tag inside a string constant is data.
bool is_in_constant(std::string_view text, std::string_view tag) {
  static const RE2& opens = text::compile(R"((?:\W|\bE)'[^'\n]*$)");
  static const RE2& closes = text::compile(R"(^[^'\n]*')");
  constexpr std::size_t reach = 200;
  const std::size_t at = text::start_of(tag, text);
  return text::contains(text.substr(0, at).substr(at - std::min(at, reach)), opens) &&
         text::contains(text.substr(at, reach), closes);
}

std::string without_reasoning(std::string_view reply) {
  static const RE2& tag =
      text::compile(R"((?i)(</(?:\w+:)?)" + reasoning_word + R"(>|\[/think\]|◁/think▷|<\|end_of_thought\|>|)" +
                    R"(<\|channel\|>final<\|message\|>)|<(?:\w+:)?)" + reasoning_word +
                    R"(>|\[think\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis<\|message\|>)");
  std::string answer;
  std::size_t copied = 0;
  int open = 0;
  text::for_each_match<1>(tag, reply, [&](const auto& match) {
    if (open == 0 && is_in_constant(reply, match[0])) return;
    if (match[1].empty()) {
      if (open++ == 0) answer.append(reply.substr(copied, text::start_of(match[0], reply) - copied)).append("\n");
      return;
    }
    // Some templates put the opening tag in the prompt, so a closing one alone drops all that is before it.
    open = std::max(open - 1, 0);
    copied = text::end_of(match[0], reply);
  });
  if (open > 0) throw ProviderError("the reply was cut off: its reasoning never ends");
  return answer.append(reply.substr(copied));
}

// Drops the marks of a block quote, and the tokens with which a model ends its turn. One line that starts with > may be
// SQL.
std::string without_framing(std::string_view answer) {
  static const RE2& block_quote = text::compile(R"((?m)^ {0,3}>.*(?:\n {0,3}>.*)+)");
  static const RE2& quote_mark = text::compile(R"((?m)^ {0,3}> ?)");
  static const RE2& end_of_turn = text::compile(R"((?:\s*(?:<\|\w+\|>|<end_of_turn>))+\s*$)");
  std::string bare;
  std::size_t copied = 0;
  text::for_each_match<0>(block_quote, answer, [&](const auto& match) {
    std::string lines(match[0]);
    RE2::GlobalReplace(&lines, quote_mark, "");
    bare.append(answer.substr(copied, text::start_of(match[0], answer) - copied)).append(lines);
    copied = text::end_of(match[0], answer);
  });
  bare.append(answer.substr(copied));
  RE2::Replace(&bare, end_of_turn, "");
  return bare;
}

// Spacing and the last semicolon do not make it another statement.
std::string essence(std::string sql) {
  static const RE2& spacing = text::compile(R"([\s;]+)");
  RE2::GlobalReplace(&sql, spacing, " ");
  return std::string(strip(sql));
}

}  // namespace

void ChatReader::add_content(std::string_view content) {
  // SQL may hold a tag in a comment or a constant.
  const bool is_bare = content.find_first_of("<>") != std::string_view::npos &&
                       content.size() <= max_answer_characters && is_all_sql(strip(content), parser_);
  const std::string answer = is_bare ? std::string(content) : without_framing(without_reasoning(content));
  if (text::count_characters(answer) > max_answer_characters) {
    throw ProviderError(fmt::format("the model's answer is over the limit of {} characters", max_answer_characters));
  }
  if (strip(answer).empty() && !strip(content).empty()) problem_ = "the reply has reasoning and no answer";
  if (strip(answer).ends_with(':')) problem_ = "the reply was cut off: nothing follows its last colon";
  read_text(answer, 0);
}

void ChatReader::add_tool_call(const std::string& name, const Json& arguments) {
  static const RE2& refusing_tool = text::compile("(?i)refus|declin|cannot_?answer");
  if (arguments.dump().size() > 4 * max_answer_characters) throw ProviderError("the tool call is too long");
  read_json(arguments, 0);
  refuses_ = refuses_ || text::contains(name, refusing_tool);
  problem_ = "the reply calls a tool and gives it no SQL";
}

bool ChatReader::has_marked_sql() const {
  return std::ranges::any_of(found_, [](const FoundSql& found) { return found.standing == Standing::marked; });
}

void ChatReader::read_text(std::string_view text, int depth) {
  static const RE2& sql_tags =
      text::compile(R"((?is)[<\[]sql(?:_?query)?(?: [^<>\n]*)?[>\]](.*?)([<\[]/sql\w*[>\]]|$))");
  static const RE2& json_object = text::compile(R"((?s)(?:^|[^'])(\{\s*".*\}))");
  static const RE2& opens_as_json = text::compile(R"(^[\[\s]*\{\s*["'])");
  if (depth > max_nesting) throw ProviderError("the reply is nested too deeply");
  text = strip(text);
  if (text.empty()) return;
  if (const Json json = parse_json(text); json.is_structured() || json.is_string()) {
    has_words_ = false;
    read_json(json, depth + 1);
    if (!has_words_) problem_ = "the reply's JSON has no SQL and does not refuse";
    has_words_ = true;
    return;
  }
  if (is_all_sql(text, parser_)) return found_.push_back({std::string(text), Standing::marked});
  has_words_ = true;
  if (text::contains(text, opens_as_json)) problem_ = "the reply's JSON is cut off or not valid";

  read_fences(text, depth + 1);
  text::for_each_match<2>(sql_tags, text, [&](const auto& match) {
    if (match[2].empty() && !has_marked_sql()) throw ProviderError("the reply was cut off: its sql tag is not closed");
    if (!match[2].empty()) read_marked(match[1], depth + 1);
  });
  if (has_marked_sql()) return;
  if (text::Match<1> match; text::find<1>(json_object, text, 0, match)) {
    if (const Json json = parse_json(match[1]); json.is_object()) read_json(json, depth + 1);
  }
  if (has_marked_sql() || !broken_.empty()) return;
  for (FoundSql& found : find_sql_in_prose(text, parser_)) found_.push_back(std::move(found));
}

void ChatReader::read_fences(std::string_view text, int depth) {
  static const RE2& fence =
      text::compile(R"((?is)(?:```+|(?m:^)~~~+)(?:\s*(p?sql|postgres(?:ql)?|(?:pl)?pgsql|mysql|sqlite|t-?sql|plsql)\b)"
                    R"((?:[ \t]+\w+=[^\n`]*)?|)"
                    R"(\s*(json\w*)\b|((?-i:[a-z]+))[ \t]*\n)?(.*?)(```+|(?m:^)~~~+|$))");
  text::for_each_match<5>(fence, text, [&](const auto& match) {
    const auto& [whole, sql_label, json_label, other_label, body, closing] = match;
    const std::string_view content = strip(body);
    if (closing.empty()) {
      problem_ = "the reply was cut off: its code block is not closed";
      // A fence may also close a block that the prompt opened.
      const std::string_view before = strip(text.substr(0, text::start_of(whole, text)));
      const bool has_label = !sql_label.empty() || !json_label.empty() || !other_label.empty();
      if (content.empty() || (!has_label && !before.empty() && !before.ends_with(':'))) return;
      if (!content.ends_with(';')) throw ProviderError(problem_);
    }
    if (!sql_label.empty()) return read_marked(content, depth);
    // What looks like a label may be the first line of a query.
    const bool is_keyword = other_label == "select" || other_label == "with";
    const std::string_view block =
        is_keyword ? strip(whole.substr(0, text::end_of(body, whole)).substr(text::start_of(other_label, whole)))
                   : content;
    if (!json_label.empty() || parse_json(block).is_structured()) return read_text(block, depth);
    if (block.empty()) problem_ = "the reply's code block is empty";
    if (is_all_sql(block, parser_)) {
      found_.push_back({std::string(block), Standing::marked});
    } else if (other_label.empty() && !is_sentence(block) && ascii_lower(block).find("from ") != std::string::npos) {
      found_.push_back({std::string(block), Standing::doubtful});
    }
  });
}

// The model calls this SQL, so it is taken as SQL even if it is wrong, unless it is plainly a refusal in SQL's place.
void ChatReader::read_marked(std::string_view text, int depth) {
  static const RE2& placeholder = text::compile("(?i)^(?:n/a|none|null|refus(?:e|ed|al))$");
  text = strip(text);
  if (text.empty()) {
    problem_ = "the reply's SQL is blank";
    return;
  }
  const Parsed parsed = parser_.parse(text);
  if (is_grammatical(parsed)) return found_.push_back({std::string(text), Standing::marked});
  if (parsed == Parsed::empty || text::is_refusal(text) || is_sentence(text) || text::contains(text, placeholder) ||
      text.starts_with("```") || text.starts_with('{')) {
    return read_text(text, depth + 1);
  }
  broken_.emplace_back(text);
}

void ChatReader::read_json(const Json& value, int depth) {
  static const RE2& sql_key =
      text::compile(R"((?i)^(?:\w+_|generated|final)?sql(?:_?(?:query|statement|code|text))?$)");
  static const RE2& reasoning_key = text::compile(R"((?i)^(?:\w+_)?)" + reasoning_word + "$");
  static const RE2& one_word = text::compile(R"(^\w+$)");
  if (value.is_string()) {
    // The value in {"type": "SELECT"} parses.
    const auto& words = value.get_ref<const std::string&>();
    if (!text::contains(words, one_word)) return read_text(words, depth + 1);
    has_words_ = true;
  }
  if (!value.is_structured()) return;
  if (value.contains("refused")) {
    if (!value["refused"].is_boolean()) throw ProviderError("the answer's refused is neither true nor false");
    refuses_ = refuses_ || value["refused"] == true;
    if (value["refused"] == false) problem_ = "the answer has no sql text and does not refuse";
  }
  std::vector<const Json*> others;
  bool has_sql_key = false;
  for (const auto& item : value.items()) {
    const std::string words = item.value().is_string() ? item.value().get<std::string>() : "";
    // A query may also be the user's question.
    if (!words.empty() &&
        (text::contains(item.key(), sql_key) || (item.key() == "query" && is_all_sql(words, parser_)))) {
      read_marked(words, depth + 1);
      has_sql_key = has_marked_sql() || !broken_.empty();
    } else if (!text::contains(item.key(), reasoning_key)) {
      others.push_back(&item.value());
    }
  }
  if (has_sql_key && is_truthy(member(value, "refused"))) throw ProviderError("the answer refuses and also has sql");
  // Beside the SQL's own key, the rest only explains it.
  if (has_sql_key) return;
  for (const Json* other : others) read_json(*other, depth);
}

std::optional<std::string> ChatReader::decide() const {
  std::vector<FoundSql> found = found_;
  for (const std::string& sql : broken_) {
    // Beside SQL that parses, a block that does not is a fragment under discussion, unless it is a whole query.
    static const RE2& whole_query = text::compile(R"((?is)^(?:select|with)\b.*\bfrom\b)");
    if (!has_marked_sql() || text::contains(sql, whole_query)) found.push_back({sql, Standing::marked});
  }
  if (found.empty()) {
    if (!refuses_ && !problem_.empty()) throw ProviderError(problem_);
    if (!refuses_ && !has_words_) throw ProviderError("the model's reply is empty");
    return std::nullopt;
  }
  const FoundSql& best = *std::ranges::max_element(found, {}, &FoundSql::standing);
  if (best.standing == Standing::doubtful) {
    throw ProviderError("the reply is ambiguous: part of it may be SQL, but cannot be told from prose");
  }
  const std::string chosen = essence(best.sql);
  std::set<std::string> rivals;
  for (const FoundSql& other : found) {
    if (other.standing == Standing::doubtful || (best.standing == Standing::marked && other.standing < best.standing)) {
      continue;
    }
    // An explanation quotes parts of its query.
    const std::string statement = essence(other.sql);
    if (other.standing == best.standing || chosen.find(statement) == std::string::npos) rivals.insert(statement);
  }
  if (rivals.size() > 1) {
    throw ProviderError(fmt::format("the reply is ambiguous: it holds {} different pieces of SQL", rivals.size()));
  }
  return best.sql;
}

}  // namespace copilot_guard::cli
