// Tokens for a guarded role's plans, and for the app.
#include "policy/tokens.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "pg/datum.hpp"
#include "pg/encoding.hpp"
#include "session/decide.hpp"
#include "session/guard.hpp"

namespace copilot_guard::api {
namespace {

using policy::Tokens;

// What a call site used last. The name of the class follows it in memory.
struct Remembered {
  Oid role;
  std::size_t class_length;
  Tokens tokens;

  std::string_view class_name() const { return {reinterpret_cast<const char*>(this + 1), class_length}; }
};

// This runs for every row, so the server is called only for a value that is compressed or stored apart.
[[gnu::always_inline]] inline std::string_view bytes_of_argument(FunctionCallInfo fcinfo, int number) {
  auto* value = reinterpret_cast<varlena*>(PG_GETARG_POINTER(number));
  if (VARATT_IS_COMPRESSED(value) || VARATT_IS_EXTERNAL(value)) {
    value = pg::call([&] { return pg_detoast_datum_packed(value); });
  }
  return {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

[[gnu::cold]] const Remembered* remember(FmgrInfo* call_site, Oid role, std::string_view class_name) {
  const session::GuardPtr& guard = session::current.guard;
  // The guard's name for its role is the one that tokens in the statement were checked with.
  const Tokens tokens(guard ? guard->actor.role : pg::call([&] { return GetUserNameFromId(role, false); }),
                      pg::to_utf8(std::string(class_name)));
  void* memory = pg::call([&] {
    void* fresh = MemoryContextAlloc(call_site->fn_mcxt, sizeof(Remembered) + class_name.size());
    if (call_site->fn_extra != nullptr) pfree(call_site->fn_extra);
    return call_site->fn_extra = fresh;
  });
  auto* remembered = new (memory) Remembered{role, class_name.size(), tokens};
  class_name.copy(reinterpret_cast<char*>(remembered + 1), class_name.size());
  return remembered;
}

// A join makes the same token again for each side when it checks a match.
void write_token(const Tokens& tokens, std::string_view value, char* out) {
  static struct {
    std::optional<Tokens> tokens;
    std::size_t length = 0;
    std::array<char, 128> value{};
    std::array<char, Tokens::kLength> token{};
  } last;
  if (value.size() > last.value.size()) return tokens.write(value, out);
  if (value != std::string_view(last.value.data(), last.length) || last.tokens != tokens) {
    last.tokens = tokens;
    last.length = value.copy(last.value.data(), value.size());
    tokens.write(value, last.token.data());
  }
  std::ranges::copy(last.token, out);
}

// Of the arguments (value, class).
Datum token_for(FunctionCallInfo fcinfo, Oid role) {
  const std::string_view class_name = bytes_of_argument(fcinfo, 1);
  const auto* last = static_cast<const Remembered*>(fcinfo->flinfo->fn_extra);
  if (last == nullptr || last->role != role || last->class_name() != class_name) {
    last = remember(fcinfo->flinfo, role, class_name);
  }
  constexpr std::size_t kSize = VARHDRSZ + Tokens::kLength;
  // This way of allocating raises nothing, which saves a pg::call for each row.
  auto* token = static_cast<varlena*>(palloc_extended(kSize, MCXT_ALLOC_NO_OOM));
  if (token == nullptr) throw std::bad_alloc();
  SET_VARSIZE(token, kSize);
  write_token(last->tokens, bytes_of_argument(fcinfo, 0), VARDATA(token));
  return PointerGetDatum(token);
}

// Whoever can turn a guess into a token can confirm it. So no grant, label or mode lifts this.
[[noreturn]] void refuse_pseudonym() {
  const rules::Violation violation{rules::Rule::function_not_allowed, "copilot_guard.pseudonym",
                                   "function copilot_guard.pseudonym is only for the app; use a token from an earlier "
                                   "result or from the question"};
  const session::GuardPtr guard = session::current.guard;
  session::decide(*guard, violation);
  throw session::Refusal(violation);
}

}  // namespace
}  // namespace copilot_guard::api

COPILOT_GUARD_FUNCTION(copilot_guard_token) {
  using namespace copilot_guard;
  const session::Guard* guard = session::current.guard.get();
  if (guard == nullptr || session::statement.depth == 0 || session::calls.count != session::statement.calls_before) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "copilot_guard: only the guard itself may call _token",
                    "The app gets a token from copilot_guard.pseudonym(value, class, role).");
  }
  return api::token_for(fcinfo, guard->role);
}

COPILOT_GUARD_FUNCTION(copilot_guard_pseudonym) {
  using namespace copilot_guard;
  session::refresh_guard();
  if (session::current.guard) api::refuse_pseudonym();
  return api::token_for(fcinfo, PG_GETARG_OID(2));
}
