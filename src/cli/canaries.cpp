#include "cli/canaries.hpp"

#include "cli/values.hpp"
#include "text/canary.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::cli {

CanaryScanner::CanaryScanner(const std::vector<std::string>& canaries) {
  for (const std::string& canary : canaries) {
    std::string reversed;
    text::to_icu(canary).reverse().toUTF8String(reversed);
    canaries_.push_back({canary, text::fold_for_canary(canary), text::fold_for_canary(reversed)});
  }
}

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
  const std::string folded = text::fold_for_canary(text);
  for (const Canary& canary : canaries_) {
    if (folded.find(canary.folded) != std::string::npos || folded.find(canary.reversed) != std::string::npos) {
      found.insert(canary.written);
    }
  }
}

}  // namespace copilot_guard::cli
