// What each function is, and what speaks against calling it.
#pragma once

#include <string>
#include <vector>

#include "pg/boundary.hpp"

namespace copilot_guard::analysis {

class Facts;

enum class Objection : std::uint8_t {
  none,
  dropped,
  denied,
  side_effects,
  unnamed_data,
  untrusted_language,
  // These two are about how an owner declared a body whose SQL the guard sees as it runs.
  declared_volatile,
  owners_rights,
};

// What the source of a function could refer to. Text is not resolved until it runs, so any word counts.
struct Mentions {
  std::vector<std::string> words;
  std::vector<Oid> functions;  // of a stored tree, and of the arguments' defaults
  std::vector<Oid> relations;  // of a stored tree
  bool complete = true;
};

struct FunctionProfile {
  enum class Role : std::uint8_t { ordinary, reads_setting, writes_setting, describes_catalog, replaces_column, pins };

  std::string name;  // schema.name
  Objection objection = Objection::none;
  // The function that the objection is to: this one, a step of this aggregate, or one that a default calls.
  std::string culprit;
  std::string culprit_in_schema;
  Role role = Role::ordinary;
  // Nothing below matters, as for most operators.
  bool is_ordinary_built_in = false;
  bool is_user_function = false;
  bool is_volatile = false;
  bool is_immutable = false;
  bool returns_set = false;
  bool security_definer = false;
  bool trusted = false;
  // Its body is SQL or another language that can run SQL.
  bool has_body = false;
  // The server may put its body in the place of a call.
  bool is_plain_sql = false;
  bool is_event_trigger = false;
  bool is_judged_as_written = false;
  // Set if one of its outputs is secret: the catalog view that offers the others.
  const char* use_instead = nullptr;
  std::vector<Oid> default_calls;
  Mentions mentions;  // only if it is plain SQL

  bool objects_to_declaration() const { return objection >= Objection::declared_volatile; }
};

FunctionProfile profile_function(Facts& facts, Oid function);
const FunctionProfile& missing_function();

// The name under which the server's own lists know the function, or nothing for a user's.
std::string built_in_name(Oid function);

inline constexpr const char* kCheckStatisticsFunction = "_check_statistics";
inline constexpr const char* kOpenLastValueFunction = "_open_last_value";

// A function of this extension's, or InvalidOid if this database lacks it.
Oid own_function(const char* name);

}  // namespace copilot_guard::analysis
