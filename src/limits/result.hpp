// The row cap, the row budget, max_result_bytes and canaries: what is counted where rows leave the server.
#pragma once

#include "limits/runtime.hpp"

extern "C" {
#include "tcop/dest.h"
#include "utils/portal.h"
}

namespace copilot_guard::limits {

// What one result has used over its whole life. It goes with its portal's memory. open_ledger sets each member.
struct Ledger {
  MemoryContextCallback anchor;
  Oid role;
  rules::QueryKind kind;
  bool opened_with_privilege;  // by a function that may read more than the role
  bool row_cap_reported;
  bool stops_at_row_cap;
  bool row_budget_reported;
  bool bytes_reported;
  std::int64_t rows;
  std::int64_t bytes;
  std::int64_t rows_totalled;  // of a cursor, which is added to the totals as it goes
  std::int64_t bytes_totalled;
  std::int64_t runtime;
  TimestampTz runtime_as_of;    // the message in which `runtime` was last brought up to date
  std::size_t held_under_pins;  // for a held cursor, which outlives the pins that chose its rows
  const char* fetches_from;     // for the portal of a FETCH, the cursor whose bytes it sends
  events::Totals* totals;
  session::Read* read;  // the record that is being kept of it
};

namespace internal {
// Marks a ledger among the callbacks of its portal's memory, which is how it is found again.
void ledger_mark(void* ledger);
Ledger& allocate_ledger(Portal portal);

inline constexpr std::int64_t kCatalogRowCeiling = 200'000;

inline std::int64_t row_cap(const policy::Policy& policy, rules::QueryKind kind) {
  // Even a cap of zero must let a pool's ping through.
  const std::int64_t least = kind == rules::QueryKind::catalog       ? kCatalogRowCeiling
                             : kind == rules::QueryKind::bookkeeping ? 1
                                                                     : 0;
  return std::max(policy.max_rows.value_or(PG_INT64_MAX), least);
}
}  // namespace internal

[[gnu::always_inline]] inline Ledger& open_ledger(Portal portal, const session::Guard& guard, rules::QueryKind kind) {
  // Most sessions have one result at a time. A ledger without a role is free.
  static Ledger first;
  Ledger& ledger = OidIsValid(first.role) ? internal::allocate_ledger(portal) : first;
  ledger.anchor = {internal::ledger_mark, &ledger, nullptr};
  ledger.role = guard.role;
  ledger.kind = kind;
  ledger.opened_with_privilege = session::calls.are_privileged();
  // One by one, as the compiler would clear the whole with a slow string instruction.
  ledger.row_cap_reported = ledger.stops_at_row_cap = ledger.row_budget_reported = ledger.bytes_reported = false;
  ledger.rows = ledger.bytes = ledger.rows_totalled = ledger.bytes_totalled = ledger.runtime = ledger.runtime_as_of = 0;
  ledger.held_under_pins = 0;
  ledger.fetches_from = nullptr;
  ledger.read = nullptr;
  ledger.totals = guard.actor.totals;
  MemoryContextRegisterResetCallback(portal->portalContext, &ledger.anchor);
  return ledger;
}

// Null for a portal that was opened before the guard.
inline Ledger* ledger_of(Portal portal) {
  if (portal == nullptr) return nullptr;
  for (MemoryContextCallback* callback = portal->portalContext->reset_cbs; callback != nullptr;
       callback = callback->next) {
    if (callback->func == internal::ledger_mark) return static_cast<Ledger*>(callback->arg);
  }
  return nullptr;
}

// Refuses a cursor that the role could not have opened itself.
void check_cursor_is_open_to_role(const session::Guard& guard, Portal cursor);

// Call it before and after a portal is run, so that its time adds up over fetches.
inline void resume_runtime(const Ledger& ledger) {
  if (ledger.runtime != 0 && ledger.runtime_as_of != GetCurrentStatementStartTimestamp()) carry_runtime(ledger.runtime);
}
inline void suspend_runtime(Ledger& ledger, Instant now) {
  ledger.runtime_as_of = GetCurrentStatementStartTimestamp();
  ledger.runtime = runtime_used(ledger.runtime_as_of, now);
}

// Counts a row of this size that the portal is about to send.
void count_sent_bytes(const session::Guard& guard, Portal portal, std::size_t bytes);

// The same for the usual row, which needs nothing that could fail. Returns false, having done nothing, for any other.
inline bool sent_bytes_plainly_fit(const session::Guard& guard, Portal portal, std::size_t bytes) {
  Ledger* ledger = ledger_of(portal);
  if (ledger == nullptr || portal->holdStore != nullptr) return false;
  const std::int64_t total = ledger->bytes + static_cast<std::int64_t>(bytes);
  if (total > guard.policy().max_result_bytes.value_or(total)) return false;
  ledger->bytes = total;
  return true;
}

rules::Violation canary_violation(const char* where);

// Passes rows on to another receiver for as long as the limits allow.
class CountingReceiver : public DestReceiver {
 public:
  CountingReceiver(DestReceiver* next, const session::Guard& guard, Ledger& ledger);

  std::int64_t cap() const { return cap_; }

 private:
  static bool receive(TupleTableSlot* row, DestReceiver* receiver);
  bool admit_and_send(TupleTableSlot* row);
  bool at_row_cap();
  std::string_view text_of(TupleTableSlot* row, int column, MemoryContext lasting);
  bool send_unless_canary(TupleTableSlot* row);

  DestReceiver* next_;
  const session::Guard& guard_;
  Ledger& ledger_;
  std::int64_t cap_;
  bool charges_rows_;
  bool only_counts_;
  std::vector<FmgrInfo> output_functions_;  // by column, once a row has been searched for canaries
};

[[gnu::always_inline]] inline CountingReceiver::CountingReceiver(DestReceiver* next, const session::Guard& guard,
                                                                 Ledger& ledger)
    : DestReceiver{receive,
                   [](DestReceiver* self, int operation, TupleDesc layout) {
                     DestReceiver* inner = static_cast<CountingReceiver*>(self)->next_;
                     inner->rStartup(inner, operation, layout);
                   },
                   [](DestReceiver* self) {
                     DestReceiver* inner = static_cast<CountingReceiver*>(self)->next_;
                     inner->rShutdown(inner);
                   },
                   [](DestReceiver* /*self*/) {}, next->mydest},
      next_(next),
      guard_(guard),
      ledger_(ledger),
      cap_(internal::row_cap(guard.policy(), ledger.kind)),
      charges_rows_(guard.policy().rows_per_hour &&
                    (ledger.kind == rules::QueryKind::data || ledger.kind == rules::QueryKind::computed)),
      only_counts_(!charges_rows_ && guard.canaries->empty()) {}

}  // namespace copilot_guard::limits
