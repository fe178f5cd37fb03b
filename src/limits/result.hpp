// The row cap, the row budget, max_result_bytes and canaries: what is counted where rows leave the server.
#pragma once

#include "policy/session.hpp"
#include "rules/judge.hpp"

extern "C" {
#include "tcop/dest.h"
#include "utils/portal.h"
}

namespace copilot_guard::limits {

// What one result has used over its whole life. It lives in its portal's memory and goes with it.
struct Ledger {
  MemoryContextCallback anchor;
  Oid role;
  rules::QueryKind kind;
  bool row_cap_reported;
  bool row_budget_reported;
  bool bytes_reported;
  std::int64_t rows;
  std::int64_t bytes;
  std::int64_t runtime;
  TimestampTz runtime_as_of;    // the message in which `runtime` was last brought up to date
  std::size_t held_under_pins;  // for a held cursor, which outlives the pins that chose its rows
  const char* fetches_from;     // for the portal of a FETCH, the cursor whose bytes it sends
};

Ledger& open_ledger(Portal portal, const policy::Guard& guard, rules::QueryKind kind);

// Null for a portal that was opened before the guard.
Ledger* ledger_of(Portal portal);

policy::Limit row_cap(const policy::Policy& policy, rules::QueryKind kind);

// Call it before and after a portal is run, so that its time adds up over fetches.
void resume_runtime(const Ledger& ledger);
void suspend_runtime(Ledger& ledger, TimestampTz now);

// Counts a row of this size that the portal is about to send.
void count_sent_bytes(const policy::Guard& guard, Portal portal, std::size_t bytes);

rules::Violation canary_violation(const char* where);
rules::Violation cursor_from_before_guard(const char* name);

// Passes rows on to another receiver for as long as the limits allow.
class CountingReceiver : public DestReceiver {
 public:
  CountingReceiver(DestReceiver* next, const policy::Guard& guard, Ledger& ledger);

 private:
  static bool receive(TupleTableSlot* row, DestReceiver* receiver);
  bool admit(TupleTableSlot* row);
  bool at_row_cap();
  void look_for_canaries(TupleTableSlot* row);

  DestReceiver* next_;
  const policy::Guard& guard_;
  Ledger& ledger_;
  std::int64_t cap_;
  bool charges_rows_;
  bool only_counts_;
};

}  // namespace copilot_guard::limits
