// What the catalogs say about the user's relations. The server enforces it; this copy only makes rows likely to fit.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/vary/writer.hpp"

namespace copilot_guard::cli::vary {

using Positions = std::vector<std::size_t>;

enum class Kind { integer, decimal, text, date, timestamp, time, interval, boolean, uuid, array, json, other };

struct Field {
  std::string name;
  std::string quoted;
  std::string type;
  Kind kind = Kind::other;
  int scale = 2;  // the digits behind a decimal's point
  bool not_null = false;
  bool generated = false;
  bool entangled = false;  // a constraint ties it to other columns or rows, in a way that only the server can judge
  std::string checks;      // a condition on this column alone
  std::string hints;       // SQL whose constants suit it: its constraints, bounds, default and labels
};

struct ForeignKey {
  Positions fields;
  std::size_t parent = 0;
  Positions parent_fields;
};

// A partitioned table stands for its partitions.
struct Relation {
  enum class Form { table, view, materialized_view };

  std::string name;  // as check_query gives it
  std::string quoted;
  std::string own_rows;  // for FROM: without the rows of tables that inherit from it
  Form form = Form::table;
  std::string why_fixed;  // set if it keeps its seed data
  bool has_triggers = false;
  std::vector<Field> fields;
  std::vector<Positions> keys;
  std::vector<ForeignKey> foreign_keys;
  std::set<std::size_t> needs;       // its parents, and what its definition, policies and triggers read
  std::vector<std::string> repairs;  // each deletes the rows that break a foreign key or an assumption
  std::vector<Row> seed;             // a sample

  bool is_varied() const { return form == Form::table && why_fixed.empty(); }
  std::optional<std::size_t> find_field(std::string_view field_name) const;
};

struct FieldId {
  std::size_t relation = 0;
  std::size_t field = 0;

  auto operator<=>(const FieldId&) const = default;
};

struct Schema {
  std::vector<Relation> relations;
  std::map<std::string, std::size_t> by_name;  // partitions too

  const Field& at(FieldId id) const { return relations[id.relation].fields[id.field]; }
  std::set<std::size_t> find_all(const std::vector<std::string>& names) const;

  // With all that they need, and parents before their children as far as cycles allow.
  Positions in_load_order(const std::set<std::size_t>& wanted) const;

  // Keeps a table's seed data, and hence its parents'.
  void fix(std::size_t relation, const std::string& reason);
};

Schema read_schema(Writer& writer);

}  // namespace copilot_guard::cli::vary
