#include "cli/compare/canaries.hpp"

#include "cli/compare/values.hpp"

namespace copilot_guard::cli {

void CanaryScanner::scan(const Table& table, std::set<std::string>& found) const {
  if (canaries_.empty()) return;
  const std::function<void(std::string_view)> visit = [&](std::string_view text) { scan(text, found); };
  for (const Row& row : table.rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      for_each_text(row[column], table.columns[column].type, visit);
    }
  }
}

void CanaryScanner::scan(std::string_view text, std::set<std::string>& found) const {
  for (const std::size_t index : matcher_.find_all(text)) found.insert(canaries_[index]);
}

}  // namespace copilot_guard::cli
