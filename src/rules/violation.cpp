#include "rules/violation.hpp"

#include "pg/server.hpp"

namespace copilot_guard::rules {

int sqlstate_code(Rule rule) {
  const char* code = sqlstate_of(rule);
  return MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4]);
}

std::string Violation::full_message() const {
  return std::string(text::kMessagePrefix) + name_of(rule) + "]: " + message;
}

std::string in_quotes(std::string_view name) {
  return '"' + std::string(name) + '"';
}

std::string listing(const std::vector<std::string>& items, std::size_t longest) {
  std::string text;
  for (std::size_t shown = 0; shown < items.size(); ++shown) {
    if (shown > 0 && text.size() + items[shown].size() > longest) {
      return text + " and " + std::to_string(items.size() - shown) + " more";
    }
    text += (shown > 0 ? ", " : "") + items[shown];
  }
  return text;
}

}  // namespace copilot_guard::rules
