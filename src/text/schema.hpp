// A schema as DDL for a prompt. All text is UTF-8, as it is stored.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/sanitize.hpp"

namespace copilot_guard::text {

// What a role reads in the place of a column's values.
enum class Reading : std::uint8_t { itself, hidden_string, hidden_as_null, pseudonym, mask, free_mask };

// Names, types and keys are SQL, quoted where the server would quote them.
struct ColumnDescription {
  std::string name;
  std::string type;
  std::string comment;
  std::vector<std::string> samples;
  Reading reading = Reading::itself;
  std::string detail = {};  // a pseudonym's class, or the mask
  bool is_not_null = false;
  std::vector<std::string> labels = {};  // of its enum
  bool has_all_labels = true;
  std::vector<std::string> json_keys = {};
  std::string references = {};  // the relation that its own foreign key points to
};

struct RelationDescription {
  std::string kind;  // TABLE, VIEW and so on
  std::string name;
  std::string comment;
  std::vector<ColumnDescription> columns;
  std::vector<std::string> keys;
  std::vector<std::string> constraints = {};  // those that hold an expression
};

// How much is said of a relation. Each level has all that those before it have.
enum class Level : std::uint8_t { nothing, name, columns, types, detail, comments, samples };

struct Ddl {
  std::string text;
  bool is_suspicious = false;
  std::array<std::string, static_cast<std::size_t>(Level::samples)> shorter = {};

  const std::string& at(Level level) const {
    return level == Level::samples ? text : shorter[static_cast<std::size_t>(level)];
  }
};

// A condition that the server wrote out, with IN for its lists and no casts on its strings. A domain's VALUE becomes
// `column`, if there is one.
std::string as_typed(std::string_view condition, std::string_view column = {});

// A comment, value or constraint that holds an injection is left out. Such a name must stay, so it gets a warning.
Ddl to_ddl(const RelationDescription& relation, const Storable& storable = {});

}  // namespace copilot_guard::text
