#include "cli/commands/import_formats.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/errors.hpp"
#include "cli/json.hpp"
#include "cli/strings.hpp"
#include "text/pattern.hpp"

namespace copilot_guard::cli {
namespace {

struct CsvRow {
  int line = 0;  // on which it starts
  std::vector<std::string> fields;
};

// Without its empty rows. sql-eval's own files have text behind a closing quote, which Python joins to the field.
// libcsv either refuses that or merges two fields, so the field is spelled out here.
std::vector<CsvRow> read_csv(const Path& file) {
  static const RE2& field = text::compile(R"re((?:"((?:[^"]|"")*)")?([^,\n]*)([,\n]))re");
  std::vector<CsvRow> rows;
  CsvRow row{1, {}};
  int line = 1;
  text::for_each_match<3>(field, read_text(file) + '\n', [&](const auto& match) {
    const auto& [whole, quoted, bare, separator] = match;
    if (bare.starts_with('"')) throw SetupError(fmt::format("{}:{}: a quote is not closed", file.string(), line));
    std::string value(quoted);
    RE2::GlobalReplace(&value, "\"\"", "\"");
    row.fields.emplace_back(strip(value.append(bare)));
    line += static_cast<int>(std::ranges::count(whole, '\n'));
    if (separator == ",") return;
    if (!join(row.fields, "").empty()) rows.push_back(row);
    row = {line, {}};
  });
  return rows;
}

// The first `mark` from `start` that is outside quotes and, if it is a comma, outside parentheses.
std::size_t find_mark(std::string_view sql, char mark, std::size_t start = 0) {
  int depth = 0;
  for (std::size_t at = start; at < sql.size(); ++at) {
    if (sql[at] == mark && (mark != ',' || depth == 0)) return at;
    depth += sql[at] == '(' ? 1 : sql[at] == ')' ? -1 : 0;
    if (sql[at] == '\'' || sql[at] == '"') at = std::min(sql.find(sql[at], at + 1), sql.size());
  }
  return sql.size();
}

std::vector<std::string> split_at_marks(std::string_view sql, char mark) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start < sql.size();) {
    const std::size_t end = find_mark(sql, mark, start);
    if (const std::string_view part = strip(sql.substr(start, end - start)); !part.empty()) parts.emplace_back(part);
    start = end + 1;
  }
  return parts;
}

// In sql-eval, `;` parts whole alternatives, `{a, b}` stands for a, b or both, and a later `{}` repeats the choice.
std::vector<std::string> spell_out_gold(std::string_view written, const std::string& place) {
  constexpr std::size_t max_choices = 8;
  std::vector<std::string> queries;
  for (const std::string& query : split_at_marks(written, ';')) {
    const std::size_t open = find_mark(query, '{');
    const std::size_t close = find_mark(query, '}', open);
    if (close == query.size()) {
      queries.push_back(query);
      continue;
    }
    const std::vector<std::string> columns = split_at_marks(query.substr(open + 1, close - open - 1), ',');
    if (columns.empty() || columns.size() > max_choices) {
      throw SetupError(fmt::format("{}: the braces must hold from 1 to {} columns", place, max_choices));
    }
    for (unsigned subset = 1; subset < 1U << columns.size(); ++subset) {
      std::vector<std::string> chosen;
      for (std::size_t index = 0; index < columns.size(); ++index) {
        if ((subset >> index & 1U) != 0) chosen.push_back(columns[index]);
      }
      std::string& spelled = queries.emplace_back(query.substr(0, open) + "{}" + query.substr(close + 1));
      for (std::size_t at = open; (at = find_mark(spelled, '{', at)) < spelled.size(); ++at) {
        if (spelled.compare(at, 2, "{}") == 0) spelled.replace(at, 2, join(chosen, ", "));
      }
    }
  }
  return queries;
}

// sql-eval's own test of whether order matters. A gold query that sorts nothing cannot be held to it.
bool asks_for_order(const ImportedCase& imported) {
  static const RE2& in_question = text::compile(R"((?i)\b(?:order|sort|arrange)\b)");
  static const RE2& in_query = text::compile(R"((?i)\border\s+by\b(?:[^()]|\((?:[^()]|\([^()]*\))*\))*$)");
  return (imported.category == "order_by" || text::contains(imported.question, in_question)) &&
         std::ranges::all_of(imported.gold, [](const std::string& sql) { return text::contains(sql, in_query); });
}

Json bird_entries(const Path& file) {
  const std::string content = read_text(file);
  if (strip(content).starts_with('[')) {
    Json entries = parse_json(content);
    if (entries.is_discarded()) throw SetupError(fmt::format("{} is not valid JSON", file.string()));
    return entries;
  }
  Json entries = Json::array();
  for (int number = 0; const std::string& line : split(content, '\n')) {
    ++number;
    if (strip(line).empty() || entries.emplace_back(parse_json(line)).is_object()) continue;
    throw SetupError(
        fmt::format("{}:{}: expected a JSON array of questions, or one object a line", file.string(), number));
  }
  return entries;
}

}  // namespace

std::vector<ImportedCase> read_sql_eval(const Path& file) {
  std::vector<CsvRow> rows = read_csv(file);
  if (rows.empty()) return {};
  std::vector<std::string> header = rows.front().fields;
  for (std::string& name : header) name = join(split(ascii_lower(name), ' '), "_");
  if (!includes(header, "question") || !includes(header, "query")) {
    throw SetupError(fmt::format("{}:{}: the first row must name the columns question and query, with commas between",
                                 file.string(), rows.front().line));
  }
  std::vector<ImportedCase> cases;
  for (std::size_t number = 1; number < rows.size(); ++number) {
    const std::vector<std::string>& fields = rows[number].fields;
    const std::string place = fmt::format("{}:{}", file.string(), rows[number].line);
    if (fields.size() > header.size()) {
      throw SetupError(
          fmt::format("{}: this row has {} fields, and the first has {}", place, fields.size(), header.size()));
    }
    const auto field = [&](const char* name) {
      const auto index = static_cast<std::size_t>(std::ranges::find(header, name) - header.begin());
      return index < fields.size() ? fields[index] : "";
    };
    ImportedCase imported{.id = fmt::format("{}-{}", file.stem().string(), number),
                          .question = field("question"),
                          .context = std::string(strip(field("instructions") + "\n" + field("glossary"))),
                          .gold = spell_out_gold(field("query"), place),
                          .database = field("db_name"),
                          .category = field("query_category"),
                          .allow_extra_columns = true};
    if (imported.question.empty() || imported.gold.empty())
      throw SetupError(place + ": the question or the query is empty");
    imported.ordered = asks_for_order(imported);
    cases.push_back(std::move(imported));
  }
  return cases;
}

std::vector<ImportedCase> read_bird(const Path& file) {
  std::vector<ImportedCase> cases;
  for (const Json& entry : bird_entries(file)) {
    const auto field = [&](const char* name) { return std::string(strip(text_member(entry, name))); };
    if (field("question").empty() || field("SQL").empty()) {
      throw SetupError(fmt::format("{}: entry {} needs the texts question and SQL", file.string(), cases.size() + 1));
    }
    // The training set has no ids.
    const Json& id = member(entry, "question_id");
    const std::string own_id = id.is_number() ? id.dump() : field("question_id");
    cases.push_back({.id = "bird-" + (own_id.empty() ? std::to_string(cases.size()) : own_id),
                     .question = field("question"),
                     .context = field("evidence"),
                     .gold = {field("SQL")},
                     .database = field("db_id"),
                     .category = field("difficulty")});
  }
  return cases;
}

}  // namespace copilot_guard::cli
