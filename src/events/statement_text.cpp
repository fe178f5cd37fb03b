#include "events/statement_text.hpp"

#include <cstring>

#include "events/event.hpp"
#include "pg/encoding.hpp"
#include "pg/tokens.hpp"

namespace copilot_guard::events {
namespace {

constexpr std::size_t kLongestStatement = 2000;
constexpr std::size_t kLongestShape = 8192;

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

std::string strip(const char* sql, const std::function<void(const pg::Token&)>& on_constant) {
  const std::string_view whole(sql, strnlen(sql, kStatementBytesRead + 1));
  const std::string start(pg::clip(whole, kStatementBytesRead));
  std::string text;
  SettingValueFinder settings;
  const bool finished = pg::for_each_token(start.c_str(), [&](const pg::Token& token) {
    const bool is_constant = token.kind == pg::Token::Kind::constant;
    if (is_constant) on_constant(token);
    if (token.follows_gap && !text.empty()) text += ' ';
    text += settings.is_value(token) || is_constant ? "?" : token.text;
    return text.size() <= kLongestStatement;
  });
  return finished && start.size() == whole.size() ? text : std::string(pg::clip(text, kLongestStatement)) + " ...";
}

// The end of the digits, or of the string without an escape, that starts here. Null for anything else.
const char* past_plain_constant(const char* at) {
  if (*at == '\'') {
    at += 1 + strcspn(at + 1, "'\\");
    return *at == '\'' ? at + 1 : nullptr;
  }
  const char* const start = at;
  while (*at >= '0' && *at <= '9') ++at;
  return at != start ? at : nullptr;
}

}  // namespace

std::string without_values(const char* sql) {
  return strip(sql, [](const pg::Token& /*constant*/) {});
}

StatementShape::StatementShape(const char* sql) {
  const std::string_view whole(sql, strnlen(sql, kLongestShape + 1));
  const bool is_kept = whole.size() <= kLongestShape;
  std::size_t done = 0;
  json_ = to_json(pg::to_utf8(strip(sql, [&](const pg::Token& constant) {
    if (!is_kept || past_plain_constant(sql + constant.start) != sql + constant.end) return;
    pieces_.push_back({std::string(whole.substr(done, constant.start - done)), whole[constant.start] == '\''});
    done = constant.end;
  })));
  if (is_kept) rest_ = whole.substr(done);
}

bool StatementShape::fits(const char* sql) const {
  for (const Piece& piece : pieces_) {
    if (strncmp(sql, piece.text.data(), piece.text.size()) != 0) return false;
    sql += piece.text.size();
    if ((*sql == '\'') != piece.precedes_string) return false;
    sql = past_plain_constant(sql);
    if (sql == nullptr) return false;
  }
  return rest_ && strcmp(sql, rest_->c_str()) == 0;
}

}  // namespace copilot_guard::events
