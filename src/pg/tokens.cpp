#include "pg/tokens.hpp"

#include "pg/catalog.hpp"
#include "pg/override.hpp"

extern "C" {
#include "common/keywords.h"
#include "parser/scanner.h"
#include "tcop/tcopprot.h"
}

namespace copilot_guard::pg {
namespace {

// parser/scanner.h promises these numbers, but the header that names them is not installed.
constexpr int kIdentifier = 258;
constexpr int kUnicodeIdentifier = 259;
constexpr int kOperator = 265;
constexpr int kIntegerConstant = 266;
constexpr int kLastSymbol = 274;

Token::Kind kind_of(int code) {
  if (code == kIdentifier || code == kUnicodeIdentifier) return Token::Kind::identifier;
  if (code > kLastSymbol) return Token::Kind::keyword;
  const bool constant = code > kUnicodeIdentifier && code <= kIntegerConstant && code != kOperator;
  return constant ? Token::Kind::constant : Token::Kind::symbol;
}

}  // namespace

bool for_each_token(const char* sql, const std::function<bool(const Token&)>& visit) {
  // The client has already had the lexer's notices about this text.
  const Override<CommandDest> quiet(whereToSendOutput, DestNone);
  bool reached_end = false;
  best_effort([&] {
    const ScratchMemory scratch;
    core_yy_extra_type state;
    core_yyscan_t scanner = call([&] { return scanner_init(sql, &state, &ScanKeywords, ScanKeywordTokens); });
    state.escape_string_warning = false;
    for (int previous_end = 0;;) {
      core_YYSTYPE value;
      int start = 0;
      const int code = call([&] { return core_yylex(&value, &start, scanner); });
      reached_end = code == 0;
      if (reached_end) return;
      // The lexer has put a zero byte after the token.
      const std::string_view text = state.scanbuf + start;
      Token token{kind_of(code), {}, {}, start > previous_end, static_cast<std::size_t>(start), start + text.size()};
      if (token.kind != Token::Kind::constant) token.text = text;
      if (code == kIdentifier) token.word = value.str;
      if (code == kUnicodeIdentifier) token.word = Token::kEscapedWord;
      if (token.kind == Token::Kind::keyword) token.word = value.keyword;
      previous_end = start + static_cast<int>(text.size());
      if (!visit(token)) return;
    }
  });
  return reached_end;
}

}  // namespace copilot_guard::pg
