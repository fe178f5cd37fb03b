// Catalog facts as plain values. Nothing here locks a user's relation, so the guard never waits behind DDL.
// Names are in the database's encoding.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pg/boundary.hpp"

namespace copilot_guard::pg {

// Created by initdb: catalogs, information_schema, and their functions.
bool is_built_in(Oid object);

inline constexpr bool dumps_public_schema_labels = PG_VERSION_NUM >= 150000;

struct ColumnFacts {
  std::string name;  // empty if dropped
  Oid type = InvalidOid;
  int32 type_modifier = -1;
  Oid collation = InvalidOid;
  bool generated = false;
  bool computed_on_read = false;  // a virtual generated column
};

struct RelationFacts {
  Oid schema_oid = InvalidOid;
  std::string schema;
  std::string name;
  char kind = 0;
  bool may_have_children = false;
  bool has_row_security = false;
  std::vector<ColumnFacts> columns;
};

struct FunctionFacts {
  Oid schema_oid = InvalidOid;
  std::string schema;
  std::string name;
  Oid language = InvalidOid;
  bool is_compiled = false;
  bool trusted_language = false;
  bool is_volatile = false;
  bool is_immutable = false;
  bool security_definer = false;
  bool returns_set = false;
  bool takes_internal = false;  // so SQL cannot call it, only the server
  Oid result_type = InvalidOid;
  Oid alias_of = InvalidOid;  // the built-in behind a user's LANGUAGE internal function
  std::vector<Oid> aggregate_steps;
};

// Empty if the object has been dropped.
std::optional<RelationFacts> relation_facts(Oid relation);
std::optional<FunctionFacts> function_facts(Oid function);

std::vector<Oid> parents_of(Oid relation);

// Each of these reads a whole catalog, or all its rows about one schema. The lists may hold repeats.
std::vector<Oid> relations_with_several_parents();
std::vector<Oid> relations_with_generated_columns();
std::vector<Oid> relations_in_schema(Oid schema);

// Changes when a generated column of the table gets another expression. Empty if there is none.
std::string generation_digest(Oid table);

// InvalidOid if there is none.
Oid relation_named(const std::string& schema, const std::string& name);

// What an invalidation message holds in the place of the object's OID.
std::uint32_t function_hash(Oid function);
std::uint32_t schema_hash(Oid schema);

// These trees are allocated in the current memory context, and are null if there is none.
const Query* view_definition(Oid relation);
const Node* generation_expression(Oid relation, AttrNumber column);
const Node* function_tree(Oid function);  // the body of a BEGIN ATOMIC or RETURN function

const Node* argument_defaults(Oid function);
std::vector<const Node*> domain_checks(Oid domain);  // and those of the domains beneath it

bool is_sql_or_plpgsql(Oid language);
std::string function_source(Oid function);
// In any schema.
std::vector<Oid> user_relations_named(const std::string& name);
// Those of this name, and those behind the operators of this name.
std::vector<Oid> user_functions_named(const std::string& name);
std::vector<Oid> user_cast_functions();

bool may_use_schema(Oid role, Oid schema);
Oid base_type_of(Oid type);
bool is_string_type(Oid type);
bool is_text_or_enum(Oid type);
bool may_set_role(Oid member, Oid role);

std::string quoted_identifier(const std::string& name);

// Makes a new memory context current, and frees it at the end of the scope.
class ScratchMemory {
 public:
  ScratchMemory();
  ~ScratchMemory();
  ScratchMemory(const ScratchMemory&) = delete;
  ScratchMemory& operator=(const ScratchMemory&) = delete;

 private:
  MemoryContext outer_;
  MemoryContext scratch_;
};

}  // namespace copilot_guard::pg
