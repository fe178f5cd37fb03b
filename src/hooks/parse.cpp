// After parse analysis: the first moment at which a client's string can be judged as a whole.
#include "hooks/hooks.hpp"
#include "hooks/outermost.hpp"
#include "pg/catalog.hpp"
#include "pg/override.hpp"
#include "rules/statements.hpp"
#include "session/changes.hpp"
#include "session/decide.hpp"
#include "session/examine.hpp"
#include "session/guard.hpp"

extern "C" {
#include "parser/analyze.h"
#include "parser/parser.h"
#include "storage/ipc.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
}

namespace copilot_guard::hooks {
namespace {

using session::current;
using session::decide;
using session::Guard;

post_parse_analyze_hook_type next_parse_hook;
shmem_startup_hook_type next_startup_hook;

[[gnu::noinline]] void judge_statements_of_string(const Guard& guard, const Query* query, const char* text) {
  session::exchange.string.has_several_statements = true;
  const pg::ScratchMemory scratch;
  const List* statements = [&] {
    // The client has already had the parser's notices about this text.
    const pg::Override<CommandDest> quiet(whereToSendOutput, DestNone);
    return pg::call([&] { return raw_parser(text, RAW_PARSE_DEFAULT); });
  }();
  decide(guard, rules::judge_string(statements, query->stmt_location, !current.guard));
}

bool is_followed_by_more(const Query* query, const char* text, std::size_t length) {
  const std::size_t end = static_cast<std::size_t>(query->stmt_location) + query->stmt_len;
  if (query->stmt_len == 0 || end + 1 >= length) return false;
  return std::string_view(text, length).find_first_not_of("; \t\r\n", end) != std::string_view::npos;
}

[[gnu::always_inline]] inline void judge_string_once(const Guard& guard, const Query* query, const char* text) {
  session::Exchange::String& string = session::exchange.string;
  const TimestampTz arrived = GetCurrentStatementStartTimestamp();
  if (string.text == text && string.arrived == arrived) return;
  string = {text, arrived};
  const std::size_t length = strlen(text);
  if (length > rules::kMaxQueryBytes) decide(guard, rules::query_too_long());
  if (is_followed_by_more(query, text, length)) judge_statements_of_string(guard, query, text);
}

void judge_parsed(const ParseState* state, const Query* query) {
  const session::Guard* guard = session::active_guard();
  const bool from_client =
      !session::nested() && state->p_sourcetext == debug_query_string && debug_query_string != nullptr;
  if (!guard && from_client && current.lapsed_guard && IsAbortedTransactionBlockState()) {
    return judge_string_once(*current.lapsed_guard, query, state->p_sourcetext);
  }
  if (!guard) return;
  if (from_client) judge_string_once(*guard, query, state->p_sourcetext);
  if (query->commandType == CMD_UTILITY) return;
  // A rewrite rule can turn a write into something else before the planner sees it.
  if (query->commandType != CMD_SELECT) decide(*guard, rules::judge_kind(reinterpret_cast<const Node*>(query)));
  // The planner judges every query, but PREPARE and the protocol's Parse should not seem to succeed.
  if (state->p_coerce_param_hook != nullptr && !session::nested() && guard->intervenes()) {
    decide(*guard, session::judge(*guard, query, session::place()).violations);
  }
}

// The usual string, in which there is nothing to judge before the planner does.
bool is_lone_select(const ParseState* state, const Query* query) {
  const char* text = debug_query_string;
  if (text == nullptr || text != state->p_sourcetext || query->commandType != CMD_SELECT || query->stmt_location != 0 ||
      state->p_coerce_param_hook != nullptr) {
    return false;
  }
  std::size_t length = query->stmt_len > 0 ? query->stmt_len : strlen(text);
  if (text[length] == ';') ++length;
  return length <= rules::kMaxQueryBytes && text[length] == '\0';
}

void after_parse(ParseState* state, Query* query, JumbleState* jumble) {
  session::notice_changes();
  if (!session::guard_is_current() || (current.guard && !is_lone_select(state, query)))
    pg::enter<judge_parsed>(state, query);
  if (next_parse_hook != nullptr) next_parse_hook(state, query, jumble);
  // Other roles pay only at utility statements, which includes any that they prepare before they take a guarded role.
  if (!current.guard && query->commandType != CMD_UTILITY) return;
  if (ActivePortal == nullptr && state->p_sourcetext == debug_query_string && !move_hooks_in_front() && current.guard) {
    ereport(FATAL, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("copilot_guard: another extension keeps putting its hooks in front of the guard's"));
  }
}

// All preloaded libraries have installed their hooks by now.
void after_preloading() {
  if (next_startup_hook != nullptr) next_startup_hook();
  move_hooks_in_front();
}

}  // namespace

void install_parse_hook() {
  Outermost<post_parse_analyze_hook, next_parse_hook, after_parse>::install();
  next_startup_hook = std::exchange(shmem_startup_hook, after_preloading);
}

}  // namespace copilot_guard::hooks
