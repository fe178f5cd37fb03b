#pragma once

#include <optional>
#include <string>
#include <vector>

namespace copilot_guard::events {

// The start of the SQL, with each constant replaced by "?" and comments removed. It needs no transaction.
std::string without_values(const char* sql);

// More than this is never looked at.
inline constexpr std::size_t kStatementBytesRead = 64 * 1024;

// What without_values made of one statement. Running the lexer again would add a twentieth to a short query, so it also
// stands for those that differ only in whole numbers and plain strings. Nothing of theirs can get into it.
class StatementShape {
 public:
  explicit StatementShape(const char* sql);

  bool fits(const char* sql) const;
  const std::string& json() const { return json_; }

 private:
  struct Piece {
    std::string text;
    bool precedes_string;  // or else a number
  };

  std::vector<Piece> pieces_;
  std::optional<std::string> rest_;  // nothing if the statement is too long to keep
  std::string json_;
};

}  // namespace copilot_guard::events
