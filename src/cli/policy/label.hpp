#pragma once

#include <array>
#include <string>
#include <string_view>

namespace copilot_guard::cli {

// A label on a schema, relation, column or function.
struct Label {
  std::string word;  // empty for no label
  std::string class_name = {};
  std::string mask = {};
  bool mask_is_free = false;
  // The server has set it on a materialized view, and will lift it. It is in no file.
  bool until_refresh = false;

  bool is_plain() const { return class_name.empty() && mask.empty(); }
  // As SECURITY LABEL takes it.
  std::string text() const;
  bool operator==(const Label&) const = default;
};

// A policy file's mapping from names to labels.
struct LabelSection {
  const char* key;
  std::string_view kind;  // of its objects; empty for names that no object need have
};

inline constexpr std::array<LabelSection, 5> label_sections{{{"schemas", "schema"},
                                                             {"relations", "relation"},
                                                             {"columns", "column"},
                                                             {"functions", "function"},
                                                             {"remembered", ""}}};

}  // namespace copilot_guard::cli
