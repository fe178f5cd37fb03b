// Gathers the SQL in the parts of one chat reply, and decides what the reply answers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/json.hpp"
#include "cli/providers/sql_in_prose.hpp"

namespace copilot_guard::cli {

// Each function throws ProviderError for a reply that is cut off, empty or ambiguous.
class ChatReader {
 public:
  explicit ChatReader(SqlParser& parser) : parser_(parser) {}

  void add_content(std::string_view content);
  void add_tool_call(const std::string& name, const Json& arguments);
  void add_refusal() { refuses_ = true; }

  // The SQL, or nothing for a refusal.
  std::optional<std::string> decide() const;

 private:
  void read_text(std::string_view text, int depth);
  void read_fences(std::string_view text, int depth);
  void read_marked(std::string_view text, int depth);
  void read_json(const Json& value, int depth);
  bool has_marked_sql() const;

  SqlParser& parser_;
  std::vector<FoundSql> found_;
  std::vector<std::string> broken_;  // marked as SQL, though it does not parse
  std::string problem_;              // why the reply is no refusal, should it hold no SQL
  bool has_words_ = false;
  bool refuses_ = false;  // in so many words: by a field, a key or a tool
};

}  // namespace copilot_guard::cli
