#include "events/statement_text.hpp"

#include <cstring>

#include "pg/encoding.hpp"
#include "pg/tokens.hpp"

namespace copilot_guard::events {
namespace {

constexpr std::size_t kLongestStatement = 2000;

// SET takes a bare or double-quoted word as a value, so there the words after "=" or TO are values too.
class SettingValueFinder {
 public:
  bool is_value(const pg::Token& token) {
    if (token.text == ";") state_ = State::outside;
    if (state_ == State::in_value) return !token.word.empty();
    const bool keyword = token.kind == pg::Token::Kind::keyword;
    if (keyword && token.word == "update") state_ = State::in_update;
    if (keyword && token.word == "set" && state_ == State::outside) state_ = State::in_name;
    if (state_ == State::in_name && (token.text == "=" || (keyword && token.word == "to"))) state_ = State::in_value;
    return false;
  }

 private:
  enum class State { outside, in_update, in_name, in_value } state_ = State::outside;
};

}  // namespace

std::string without_values(const char* sql) {
  const std::string_view whole(sql, strnlen(sql, kStatementBytesRead + 1));
  const std::string start(pg::clip(whole, kStatementBytesRead));
  std::string text;
  SettingValueFinder settings;
  const bool finished = pg::for_each_token(start.c_str(), [&](const pg::Token& token) {
    if (token.follows_gap && !text.empty()) text += ' ';
    text += settings.is_value(token) || token.kind == pg::Token::Kind::constant ? "?" : token.text;
    return text.size() <= kLongestStatement;
  });
  return finished && start.size() == whole.size() ? text : std::string(pg::clip(text, kLongestStatement)) + " ...";
}

}  // namespace copilot_guard::events
