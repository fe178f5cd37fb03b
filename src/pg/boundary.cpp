#include "pg/boundary.hpp"

#include <new>

extern "C" {
#include "access/xact.h"
#include "utils/resowner.h"
}

namespace copilot_guard::pg {
namespace {

using internal::Failure;

// Copies without raising, since a longjmp must not leave a catch block.
const char* copy_text(const char* text) {
  const size_t size = strnlen(text, MaxAllocSize - 1) + 1;
  auto* copy = static_cast<char*>(size > 1 ? palloc_extended(size, MCXT_ALLOC_NO_OOM | MCXT_ALLOC_ZERO) : nullptr);
  return copy != nullptr ? static_cast<char*>(memcpy(copy, text, size - 1)) : nullptr;
}

Failure failure_in_flight() noexcept {
  try {
    throw;
  } catch (const ServerError&) {
    return {true, 0, nullptr, nullptr, nullptr};
  } catch (const Error& error) {
    return {false, error.sqlstate, copy_text(error.what()), copy_text(error.hint.c_str()),
            copy_text(error.detail.c_str())};
  } catch (const std::bad_alloc&) {
    return {false, ERRCODE_OUT_OF_MEMORY, "out of memory", nullptr, nullptr};
  } catch (const std::exception& error) {
    return {false, ERRCODE_INTERNAL_ERROR, "copilot_guard: internal error", nullptr, copy_text(error.what())};
  } catch (...) {
    return {false, ERRCODE_INTERNAL_ERROR, "copilot_guard: unknown internal error", nullptr, nullptr};
  }
}

// Puts the server's error handling back however the trapped call ends.
struct ErrorStackKeeper {
  sigjmp_buf* const handler = PG_exception_stack;
  ~ErrorStackKeeper() { PG_exception_stack = handler; }
};

}  // namespace

void internal::trap_server_errors(Thunk thunk, void* closure) {
  const ErrorStackKeeper keeper;
  ErrorContextCallback* const callbacks = error_context_stack;
  MemoryContext const memory = CurrentMemoryContext;
  sigjmp_buf handler;
  if (sigsetjmp(handler, 0) != 0) {
    error_context_stack = callbacks;
    MemoryContextSwitchTo(memory);
    throw ServerError{};
  }
  PG_exception_stack = &handler;
  thunk(closure);
}

const Failure& internal::describe_current_exception() noexcept {
  static Failure latest;
  return latest = failure_in_flight();
}

void internal::raise(const Failure& failure) {
  if (failure.pending_in_server) PG_RE_THROW();
  ereport(ERROR, errcode(failure.sqlstate),
          errmsg_internal("%s", failure.message != nullptr ? failure.message : "out of memory"),
          failure.detail != nullptr ? errdetail_internal("%s", failure.detail) : 0,
          failure.hint != nullptr ? errhint("%s", failure.hint) : 0);
  pg_unreachable();
}

ErrorData* internal::roll_back_after(Thunk thunk, void* closure) {
  MemoryContext const memory = CurrentMemoryContext;
  ResourceOwner const owner = CurrentResourceOwner;
  call([] { BeginInternalSubTransaction(nullptr); });
  MemoryContextSwitchTo(memory);
  ErrorData* error = nullptr;
  try {
    call([&] { enter([&] { thunk(closure); }); });
  } catch (const ServerError&) {
    error = call(CopyErrorData);
    FlushErrorState();
  }
  call(RollbackAndReleaseCurrentSubTransaction);
  MemoryContextSwitchTo(memory);
  CurrentResourceOwner = owner;
  if (error != nullptr && error->sqlerrcode == ERRCODE_QUERY_CANCELED) call([&] { ReThrowError(error); });
  return error;
}

bool internal::discard_errors(Thunk thunk, void* closure) noexcept {
  // A cancel must wait rather than be dropped. Raising an error zeroes the count, so it is restored, not decremented.
  const uint32 holdoffs = InterruptHoldoffCount;
  InterruptHoldoffCount = holdoffs + 1;
  bool finished = false;
  try {
    thunk(closure);
    finished = true;
  } catch (const ServerError&) {
    FlushErrorState();
  } catch (...) {
    finished = false;
  }
  InterruptHoldoffCount = holdoffs;
  return finished;
}

void check_interrupts_and_stack() {
  if (INTERRUPTS_PENDING_CONDITION()) call(ProcessInterrupts);
  if (stack_is_too_deep()) {
    throw Error(ERRCODE_STATEMENT_TOO_COMPLEX, "stack depth limit exceeded", "Write the query with less nesting.");
  }
}

}  // namespace copilot_guard::pg
