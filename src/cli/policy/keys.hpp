// The keys of a role's policy: how each is written, and which way loosens it.
#pragma once

#include <array>
#include <string_view>

namespace copilot_guard::cli {

enum class KeyKind {
  choice,      // of two words
  safeguard,   // true is tighter
  limit,       // lower is tighter, and null is none
  allow_list,  // each entry loosens
  deny_list,   // each entry tightens
  pin_list,
  classes,
  readable,
};

struct PolicyKey {
  const char* name;
  KeyKind kind;
  std::string_view tighter_word = {};
  bool ignores_case = false;

  bool is_list() const {
    return kind == KeyKind::allow_list || kind == KeyKind::deny_list || kind == KeyKind::pin_list;
  }
};

// In the order of an export.
inline constexpr std::array<PolicyKey, 26> policy_keys{{
    {"mode", KeyKind::choice, "enforce"},
    {"record_reads", KeyKind::safeguard},
    {"on_restricted", KeyKind::choice, "refuse"},
    {"classes", KeyKind::classes},
    {"max_rows", KeyKind::limit},
    {"on_row_cap", KeyKind::choice, "error"},
    {"max_result_bytes", KeyKind::limit},
    {"max_runtime_ms", KeyKind::limit},
    {"max_memory_mb", KeyKind::limit},
    {"max_temp_mb", KeyKind::limit},
    {"notice_estimated_rows", KeyKind::limit},
    {"max_estimated_rows", KeyKind::limit},
    {"max_cost", KeyKind::limit},
    {"queries_per_minute", KeyKind::limit},
    {"role_queries_per_minute", KeyKind::limit},
    {"rows_per_hour", KeyKind::limit},
    {"questions_per_minute", KeyKind::limit},
    {"llm_calls_per_minute", KeyKind::limit},
    {"allow_functions", KeyKind::allow_list},
    {"deny_functions", KeyKind::deny_list},
    {"deny_relations", KeyKind::deny_list},
    {"allow_settings", KeyKind::allow_list, {}, true},
    {"pinned_settings", KeyKind::pin_list, {}, true},
    {"strict_pins", KeyKind::safeguard},
    {"blocked_categories", KeyKind::deny_list, {}, true},
    {"readable", KeyKind::readable},
}};

}  // namespace copilot_guard::cli
