// What the command reads by itself: a provider's reply, a gold query's ORDER BY, and the cells of a result.
#include <nlohmann/json.hpp>

#include "cli/compare/sort_clauses.hpp"
#include "cli/compare/values.hpp"
#include "cli/errors.hpp"
#include "cli/escape.hpp"
#include "cli/providers/answer.hpp"
#include "fuzzer.hpp"
#include "text/unicode.hpp"

using namespace copilot_guard::cli;

// Stands in for the server, with verdicts that the fuzzer can steer.
struct ParserByLength final : SqlParser {
  Parsed parse(std::string_view text) override { return static_cast<Parsed>(text.size() % 5); }
  bool has_relation(std::string_view name) override { return name.size() % 2 == 0; }
};

void fuzz(std::string_view input) {
  std::string text;
  copilot_guard::text::for_each_character(take(input),
                                          [&](UChar32 character) { copilot_guard::text::append(text, character); });

  for (const Json& body : {parse_json(text), Json{{"choices", Json::array({{{"message", {{"content", text}}}}})}}}) {
    try {
      ParserByLength parser;
      read_chat_completion(body, parser);
    } catch (const ProviderError&) {
      // The one way to refuse a reply.
    }
  }

  for (const SortClause& clause : find_sort_clauses(text)) {
    require(clause.first_key_end <= clause.end && clause.end <= text.size(), "a sort clause lies within its query");
  }

  // Cells come from the server, so arrays are spelled as it spells them.
  for (const TypeOid type : {17 /* bytea */, 701 /* float8 */, 1700 /* numeric */, 3802 /* jsonb */}) {
    decode(text, type);
    for_each_text(text, type, [](std::string_view) {});
  }
  constexpr TypeOid text_array = 1009;
  std::string element;
  for (const char byte : text) element.append(byte == '"' || byte == '\\' ? "\\" : "").push_back(byte);
  const std::string array = "{{\"" + element + "\",NULL}}";
  std::vector<std::string> elements;
  for_each_text(array, text_array, [&](std::string_view found) { elements.emplace_back(found); });
  require(elements == std::vector{text}, "an array's element reads back");
  require(decode(array, text_array).identity != decode("{{NULL,NULL}}", text_array).identity, "no text equals NULL");

  require(terminal_text(text).find_first_of("\x1b\r\n") == std::string::npos, "no text commands the terminal");
  require(markdown_text(text).find('\n') == std::string::npos, "no text leaves its Markdown line");
  require(xml_text(text).find_first_of("<\"") == std::string::npos, "no text leaves its XML attribute");
}
