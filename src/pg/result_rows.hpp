// Rows as the result of a SQL-callable function.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pg/server.hpp"

struct ReturnSetInfo;

namespace copilot_guard::pg {

using Field = std::optional<Datum>;  // nothing is NULL
using Row = std::vector<Field>;

Field bigint_field(std::int64_t number);

// NULL for empty text. A character that the database's encoding lacks becomes "?".
Field utf8_field(const std::string& utf8);

// The result of a function that returns one row.
Datum single_row(FunctionCallInfo fcinfo, const Row& row);

// The result of a function that returns a table. It spills to disk past work_mem.
class ResultRows {
 public:
  explicit ResultRows(FunctionCallInfo fcinfo);

  // What `make_row` allocates from the server is freed once the row is added.
  void add(const std::function<Row()>& make_row);

 private:
  ReturnSetInfo* result_;
  MemoryContext row_memory_;
};

}  // namespace copilot_guard::pg
