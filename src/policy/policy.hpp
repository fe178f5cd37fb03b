// A role's policy and its JSON form. Plain C++: no server headers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::policy {

// Empty when the limit is switched off.
using Limit = std::optional<std::int64_t>;

// An entry of a policy's list of functions or relations, written as in SQL.
struct ListedName {
  struct Part {
    std::string text;
    bool quoted = false;
    bool matches(std::string_view actual) const;
  };
  std::optional<Part> schema;
  Part name;
};

// An entry of `readable`.
struct Readable {
  ListedName::Part schema;
  ListedName::Part name;                                 // empty for all of the schema
  std::optional<std::vector<ListedName::Part>> columns;  // none for all

  bool covers(std::string_view column) const;
};

// What a role gets of a restricted column.
enum class Treatment : std::uint8_t { open, refuse, hide, pseudonym, mask };

const char* name_of(Treatment treatment);

// The label of a restricted object. Its text is UTF-8.
struct Restriction {
  std::string class_name;  // empty if it has none
  std::string mask;
  bool mask_is_free = false;     // the owner lets the masked value be used in any way
  bool ends_at_refresh = false;  // of the materialized view that has it

  bool operator==(const Restriction&) const = default;
};

// All text is UTF-8. Setting names and categories are in lower case.
struct Policy {
  bool observe = false;
  bool truncate_at_row_cap = false;
  bool strict_pins = false;
  bool record_reads = false;
  Limit max_rows;
  Limit max_result_bytes;
  Limit max_runtime_ms;
  Limit max_memory_mb;
  Limit max_temp_mb;
  Limit notice_estimated_rows;
  Limit max_estimated_rows;
  std::optional<double> max_cost;
  Limit queries_per_minute;
  Limit role_queries_per_minute;
  Limit rows_per_hour;
  Limit questions_per_minute;
  Limit llm_calls_per_minute;
  std::vector<ListedName> allow_functions;
  std::vector<ListedName> deny_functions;
  std::vector<ListedName> deny_relations;
  std::vector<std::string> allow_settings;
  std::vector<std::string> pinned_settings;
  std::vector<std::string> blocked_categories;

  Treatment on_restricted = Treatment::refuse;
  std::map<std::string, Treatment, std::less<>> classes;
  // By the relation's name in lower case.
  std::optional<std::multimap<std::string, Readable>> readable;

  // An empty name stands for no class.
  Treatment treatment_of(std::string_view class_name) const;

  bool allows_function(std::string_view schema, std::string_view name) const;
  bool denies_function(std::string_view schema, std::string_view name) const;
  bool denies_relation(std::string_view schema, std::string_view name) const;
  // Those for this very relation, or for the whole schema if the name is empty. Two spellings can give two.
  std::vector<const Readable*> readable_entries(std::string_view schema, std::string_view name) const;
};

// Its message names the key or the place at fault.
struct InvalidPolicy : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The policy that a label states, with defaults for the keys it leaves out.
Policy parse_policy(std::string_view json);

// The label as JSON with every key, defaults included.
std::string effective_policy_json(std::string_view json);

// The label with the keys of `changes` replaced, as ASCII JSON, which reads the same in every database encoding.
std::string merge_policy_json(std::string_view json, std::string_view changes);

// For a label that is JSON, in UTF-8. Throws InvalidPolicy.
Restriction parse_restriction(std::string_view json);

std::string ascii_lower(std::string_view text);

}  // namespace copilot_guard::policy
