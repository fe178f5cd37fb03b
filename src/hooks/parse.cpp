// After parse analysis: the first moment at which a client's string can be judged as a whole.
#include "events/report.hpp"
#include "hooks/statement.hpp"
#include "pg/catalog.hpp"
#include "rules/statements.hpp"

extern "C" {
#include "parser/analyze.h"
#include "parser/parser.h"
#include "tcop/tcopprot.h"
}

namespace copilot_guard::hooks {
namespace {

using policy::session;

post_parse_analyze_hook_type previous_hook;

bool is_followed_by_more(const Query* query, std::string_view text) {
  const std::size_t end = static_cast<std::size_t>(query->stmt_location) + query->stmt_len;
  return query->stmt_len > 0 && text.find_first_not_of("; \t\r\n", end) != std::string_view::npos;
}

void judge_string_once(const policy::Guard& guard, const Query* query, const char* text) {
  const TimestampTz arrived = GetCurrentStatementStartTimestamp();
  if (current_string.text == text && current_string.arrived == arrived) return;
  current_string = {text, arrived};
  const std::size_t length = strlen(text);
  if (length > rules::kMaxQueryBytes) events::report(guard, rules::query_too_long());
  if (!is_followed_by_more(query, {text, length})) return;

  current_string.has_several_statements = true;
  const pg::ScratchMemory scratch;
  const List* statements = [&] {
    // The client has already had the parser's notices about this text.
    const pg::Override<CommandDest> quiet(whereToSendOutput, DestNone);
    return pg::call([&] { return raw_parser(text, RAW_PARSE_DEFAULT); });
  }();
  report_all(guard, rules::judge_string(statements, query->stmt_location, !session.guard));
}

void judge_parsed(const ParseState* state, const Query* query) {
  policy::GuardPtr guard = policy::active_guard();
  const bool from_client =
      !session.nested() && state->p_sourcetext == debug_query_string && debug_query_string != nullptr;
  if (!guard && from_client && session.lapsed_guard && IsAbortedTransactionBlockState()) {
    guard = session.lapsed_guard;
    return judge_string_once(*guard, query, state->p_sourcetext);
  }
  if (!guard) return;
  if (from_client) judge_string_once(*guard, query, state->p_sourcetext);
  if (query->commandType == CMD_UTILITY) return;
  // A rewrite rule can turn a write into something else before the planner sees it.
  if (query->commandType != CMD_SELECT) events::report(*guard, rules::judge_kind(reinterpret_cast<const Node*>(query)));
  // The planner judges every query, but PREPARE and the protocol's Parse should not seem to succeed.
  if (!session.nested() && state->p_coerce_param_hook != nullptr && !guard->policy->observe) {
    report_all(*guard, rules::Judge::of(guard->policy).judge(query, current_place()).violations);
  }
}

void after_parse(ParseState* state, Query* query, JumbleState* jumble) {
  notice_policy_changes();
  if (!policy::plainly_unguarded()) pg::enter([=] { judge_parsed(state, query); });
  if (previous_hook != nullptr) previous_hook(state, query, jumble);
}

}  // namespace

void install_parse_hook() {
  previous_hook = std::exchange(post_parse_analyze_hook, after_parse);
}

}  // namespace copilot_guard::hooks
