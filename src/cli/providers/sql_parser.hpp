// What the reader of a chat reply needs to know from the database.
#pragma once

#include <cstddef>
#include <string_view>

namespace copilot_guard::cli {

class Connection;

// How far a text gets as SQL.
enum class Parsed {
  invalid,     // and so is any longer text that starts with it
  unfinished,  // invalid, but more text might mend it
  empty,       // only comments
  unresolved,  // grammatical, as much English is, but it names what does not exist
  resolved,
};

inline bool is_grammatical(Parsed parsed) {
  return parsed >= Parsed::unresolved;
}

class SqlParser {
 public:
  virtual ~SqlParser() = default;
  virtual Parsed parse(std::string_view text) = 0;
  // In any schema, whatever its case.
  virtual bool has_relation(std::string_view name) = 0;
};

// Asks check_query, which runs nothing. One serves one reply, and throws ProviderError if that needs too many calls.
class ServerParser final : public SqlParser {
 public:
  explicit ServerParser(Connection& connection) : connection_(connection) {}

  Parsed parse(std::string_view text) override;
  bool has_relation(std::string_view name) override;

 private:
  void count_call();

  Connection& connection_;
  std::size_t calls_ = 0;
};

}  // namespace copilot_guard::cli
