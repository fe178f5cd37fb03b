// What a database's schema consists of. The same queries describe both sides.
#pragma once

#include <compare>

#include "cli/replica/session.hpp"

namespace copilot_guard::cli::replica {

using Oid = std::string;
using Oids = std::set<Oid>;

// What an index holds for the key, or null.
template <typename Key, typename Value>
const Value* look_up(const std::map<Key, const Value*>& index, const Key& key) {
  const auto found = index.find(key);
  return found == index.end() ? nullptr : found->second;
}

// A relation or, with `column`, one of its columns. Nothing is quoted.
struct Place {
  std::string schema;
  std::string relation;
  std::string column;

  Place whole() const { return {schema, relation, ""}; }
  std::string sql() const;
  auto operator<=>(const Place&) const = default;
};

struct Attribute {
  int number = 0;  // outlives a rename, and is never used again after a drop
  std::string name;
  std::string type;           // as in a column's definition, with the collation
  std::string type_id;        // the same by OIDs
  std::string version;        // changes with every ALTER of the column
  std::string generated;      // STORED, VIRTUAL or nothing
  std::string expression;     // the default, or what generates it
  std::string expression_id;  // changes with it, and with the body of a function that generates it
  bool not_null = false;
  bool inherited = false;
  std::string fill;  // SQL for its value in the rows that are older than it; a datum, so it is not saved
};

struct Relation {
  Oid oid;
  std::string schema;
  std::string name;
  std::string kind;      // pg_class.relkind
  std::string file;      // changes when the table is rewritten
  std::string identity;  // pg_class.relreplident, "n" if its index is missing, or "g" if it has a generated column
  std::vector<int> key;  // the columns of that index
  int last_number = 0;   // of its columns, dropped ones included
  std::vector<Oid> parents;
  bool is_partition = false;
  bool is_default_partition = false;
  bool is_populated = false;
  std::vector<Attribute> columns;

  Place place() const { return {schema, name, ""}; }
  std::string sql() const { return place().sql(); }
  bool holds_rows() const { return kind == "r"; }
  bool has_identity() const { return identity != "n" && identity != "g"; }
  bool is_table() const { return kind == "r" || kind == "p"; }
  const Attribute* column(int number) const;
  const Attribute* column(const std::string& wanted) const;
};

// Anything that can be made and removed as a whole: a view or a type, but also a grant or a comment.
struct Object {
  std::string kind;
  std::string name;    // with `kind`, the same on both sides
  std::string handle;  // on one side, the same after its table is renamed
  std::string digest;  // changes with its definition
  Oid relation;        // the one that it is or belongs to, if any
  std::string schema;  // these two only for what may be renamed in place
  std::string short_name;
  std::vector<std::pair<Oid, std::string>> values;  // an enum's, in order

  // These are not saved.
  std::vector<std::string> entries;  // pg_dump's, each as "catalog oid"; none for what `create` makes
  std::string create;
  std::string drop;
  bool is_key = false;             // replication needs it to find a row
  bool needs_search_path = false;  // a function that `create` gives one, and pg_dump would not

  std::string title() const { return kind + " " + name; }
};

struct Inventory {
  std::map<Oid, Relation> relations;
  std::vector<Object> objects;  // those that `create` makes are in an order that works

  const Relation* relation(const Oid& oid) const;
  std::map<Place, const Relation*> by_place() const;
  std::map<std::string, const Object*> by_title() const;
  std::map<std::string, const Object*> by_handle() const;
  Oids leaves() const;
  // The relation and all that it descends from, nearest first.
  std::vector<const Relation*> ancestry(const Relation& relation) const;
};

// For each role of the source that matters, its name on the target.
using RoleNames = std::map<std::string, std::string>;

// `left_out` has objects as "catalog oid".
Inventory read_inventory(Session& session, const RoleNames& roles, const std::set<std::string>& left_out = {});

// A JSON array, which SQL reads with json_array_elements_text.
std::string as_parameter(const std::set<std::string>& texts);

}  // namespace copilot_guard::cli::replica
