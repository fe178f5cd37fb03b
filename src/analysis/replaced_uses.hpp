// Finds each use of a replaced column that the replacement would falsify. A use is right only if it is listed here.
// Nothing in this file keeps a value secret: rewrite/replacements does that.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/replaced_value.hpp"

namespace copilot_guard::analysis {

struct ReplacedUses {
  // By relation and column: the first wrong use, in words that can follow the column's name.
  std::map<std::pair<Oid, AttrNumber>, std::string> wrong;

  // A constant or parameter that is compared with a pseudonym, and so must be a token of its class.
  struct Token {
    const Node* literal;
    ReplacedValue::Column column;
  };
  std::vector<Token> tokens;

  std::vector<AttrNumber> replaced_outputs;
};

ReplacedUses uses_of_replacements(Facts& facts, const Query* query);

}  // namespace copilot_guard::analysis
