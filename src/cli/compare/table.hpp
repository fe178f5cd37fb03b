#pragma once

#include <optional>
#include <string>
#include <vector>

namespace copilot_guard::cli {

using TypeOid = unsigned int;

struct Column {
  std::string name;
  TypeOid type = 0;
};

// A value in the server's text format, or NULL.
using Cell = std::optional<std::string>;
using Row = std::vector<Cell>;

struct Table {
  std::vector<Column> columns;
  std::vector<Row> rows;
  bool truncated = false;
};

}  // namespace copilot_guard::cli
