// The one place where C++ exceptions and the server's longjmp errors meet.
//
// The server enters C++ through pg::enter, and C++ calls anything that can raise through pg::call. Between a
// pg::call and the server function that fails, the stack must hold only plain data, as no destructor runs there.
#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "pg/server.hpp"

// For a function that every statement passes. It must have no array on its stack, as its frame goes unchecked.
#define EVERY_STATEMENT __attribute__((no_stack_protector))

namespace copilot_guard::pg {

// A server error on its way to pg::enter. The error itself stays on the server's error stack, whole, so carrying it
// takes no memory. Only pg::attempt and pg::best_effort may stop it.
struct ServerError {};

// An error of our own. pg::enter raises it as a server ERROR.
class Error : public std::runtime_error {
 public:
  Error(int sqlstate, const std::string& message, std::string hint = {}, std::string detail = {})
      : std::runtime_error(message), sqlstate(sqlstate), hint(std::move(hint)), detail(std::move(detail)) {}

  int sqlstate;
  std::string hint;
  std::string detail;
};

// The server notes it in each error that pg::enter raises.
inline constexpr const char* kFileOfOwnErrors = "boundary.cpp";

namespace internal {
using Thunk = void (*)(void*);
void trap_server_errors(Thunk thunk, void* closure);

// What is left of an exception once its handler has ended.
struct Failure {
  bool pending_in_server;
  int sqlstate;
  const char* message;
  const char* hint;
  const char* detail;
};
[[gnu::cold]] const Failure& describe_current_exception() noexcept;
[[noreturn, gnu::cold]] void raise(const Failure& failure);

ErrorData* roll_back_after(Thunk thunk, void* closure);
bool discard_errors(Thunk thunk, void* closure) noexcept;

template <typename Body>
void invoke(void* closure) {
  (*static_cast<Body*>(closure))();
}

}  // namespace internal

// Calls the server from C++. A server error becomes ServerError.
template <typename Body>
auto call(Body body) {
  using Result = decltype(body());
  if constexpr (std::is_void_v<Result>) {
    internal::trap_server_errors(internal::invoke<Body>, &body);
  } else {
    static_assert(std::is_trivially_destructible_v<Result>, "only plain data may cross the boundary");
    Result result{};
    call([&] { result = body(); });
    return result;
  }
}

// Runs C++ for the server. Any exception becomes a server ERROR, raised after every destructor has run.
// It is never inlined, so a hook that seldom needs it pays nothing for its frame.
template <typename Body>
[[gnu::noinline]] auto enter(Body body) {
  static_assert(std::is_trivially_destructible_v<Body>, "the error will jump over this closure");
  const internal::Failure* failure = nullptr;
  try {
    return body();
  } catch (...) {
    failure = &internal::describe_current_exception();
  }
  internal::raise(*failure);
}

// The same for a function and its arguments, which need no closure. A hook can jump to it.
template <auto function, typename... Arguments>
[[gnu::noinline]] EVERY_STATEMENT auto enter(Arguments... arguments) {
  const internal::Failure* failure = nullptr;
  try {
    return function(arguments...);
  } catch (...) {
    failure = &internal::describe_current_exception();
  }
  internal::raise(*failure);
}

// Runs C++ in a subtransaction that is always rolled back. Returns its error, or null. A cancel is passed on.
template <typename Body>
ErrorData* attempt(Body body) {
  return internal::roll_back_after(internal::invoke<Body>, &body);
}

// Runs C++ that takes no lock or other server resource, so that its error needs no rollback and can be dropped.
// Returns whether it finished. Not for use while another error is in flight, which would be dropped too.
template <typename Body>
bool best_effort(Body body) noexcept {
  return internal::discard_errors(internal::invoke<Body>, &body);
}

// For loops and recursions whose length the user decides: honours a cancel and the stack limit.
void check_interrupts_and_stack();

}  // namespace copilot_guard::pg

// Defines a SQL-callable function whose body is C++: COPILOT_GUARD_FUNCTION(name) { return some_datum; }
#define COPILOT_GUARD_FUNCTION(name)                                      \
  static Datum name##_body(FunctionCallInfo fcinfo);                      \
  extern "C" {                                                            \
  PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                               \
  PG_FUNCTION_INFO_V1(name);                                              \
  Datum name(PG_FUNCTION_ARGS) {                                          \
    return copilot_guard::pg::enter([&] { return name##_body(fcinfo); }); \
  }                                                                       \
  }                                                                       \
  static Datum name##_body([[maybe_unused]] FunctionCallInfo fcinfo)
