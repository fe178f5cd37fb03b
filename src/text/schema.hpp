// A schema as DDL for a prompt. All text is UTF-8, as it is stored.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "text/sanitize.hpp"

namespace copilot_guard::text {

// Tallies a column's sampled values, for as long as they look like a short list of categories.
class Sample {
 public:
  // True for a value not seen before.
  bool add(std::string value);

  // False once more rows cannot change the outcome.
  bool is_open() const;

  // The commonest first. Empty if the column is no list of categories.
  std::vector<std::string> values() const;

 private:
  std::map<std::string, std::size_t> counts_;
  std::size_t rows_ = 0;
};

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
};

struct RelationDescription {
  std::string kind;  // TABLE, VIEW and so on
  std::string name;
  std::string comment;
  std::vector<ColumnDescription> columns;
  std::vector<std::string> keys;
};

struct Ddl {
  std::string text;
  bool is_suspicious = false;
};

// A comment or value that holds an injection is left out. Such a name must stay, so it gets a warning.
Ddl to_ddl(const RelationDescription& relation, const Storable& storable = {});

}  // namespace copilot_guard::text
