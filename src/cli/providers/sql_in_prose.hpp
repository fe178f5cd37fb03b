// Finds SQL that no fence, tag or key marks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/providers/sql_parser.hpp"

namespace copilot_guard::cli {

// How plainly a reply offers a piece of SQL as its answer.
enum class Standing {
  doubtful,  // it cannot be told from the sentence around it
  in_sentence,
  apart,  // on lines of its own
  marked,
};

struct FoundSql {
  std::string sql;
  Standing standing;
};

// Whether the whole text is SQL, and not English that happens to parse, such as "Select another question".
bool is_all_sql(std::string_view text, SqlParser& parser);

// Whether the text starts or ends as a sentence does, and has none of the punctuation of code.
bool is_sentence(std::string_view text);

// SQL that does not parse is found too, if it has the shape of a statement.
std::vector<FoundSql> find_sql_in_prose(std::string_view text, SqlParser& parser);

}  // namespace copilot_guard::cli
