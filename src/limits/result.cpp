#include "limits/result.hpp"

#include <algorithm>
#include <new>

#include "events/report.hpp"
#include "limits/rates.hpp"
#include "limits/runtime.hpp"
#include "pg/catalog.hpp"

extern "C" {
#include "access/xact.h"
#include "executor/tuptable.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace copilot_guard::limits {
namespace {

using rules::QueryKind;
using rules::Rule;
using rules::Violation;

constexpr std::int64_t kCatalogRowCeiling = 200'000;

// Marks a ledger among the callbacks of its portal's memory, which is how it is found again.
void ledger_mark(void* ledger) {
  static_cast<Ledger*>(ledger)->role = InvalidOid;
}

bool first_report(bool& reported, const policy::Guard& guard) {
  return !std::exchange(reported, true) || !guard.policy->observe;
}

}  // namespace

Ledger& open_ledger(Portal portal, const policy::Guard& guard, QueryKind kind) {
  void* memory = MemoryContextAllocExtended(portal->portalContext, sizeof(Ledger), MCXT_ALLOC_NO_OOM);
  if (memory == nullptr) throw std::bad_alloc();
  auto* ledger = new (memory) Ledger{};
  ledger->anchor = {ledger_mark, ledger, nullptr};
  ledger->role = guard.role;
  ledger->kind = kind;
  MemoryContextRegisterResetCallback(portal->portalContext, &ledger->anchor);
  return *ledger;
}

Ledger* ledger_of(Portal portal) {
  if (portal == nullptr) return nullptr;
  for (MemoryContextCallback* callback = portal->portalContext->reset_cbs; callback != nullptr;
       callback = callback->next) {
    if (callback->func == ledger_mark) return static_cast<Ledger*>(callback->arg);
  }
  return nullptr;
}

policy::Limit row_cap(const policy::Policy& policy, QueryKind kind) {
  if (!policy.max_rows) return std::nullopt;
  // Even a cap of zero must let a pool's ping through.
  const std::int64_t least = kind == QueryKind::catalog ? kCatalogRowCeiling : kind == QueryKind::bookkeeping ? 1 : 0;
  return std::max(*policy.max_rows, least);
}

void resume_runtime(const Ledger& ledger) {
  if (ledger.runtime_as_of != GetCurrentStatementStartTimestamp()) carry_runtime(ledger.runtime);
}

void suspend_runtime(Ledger& ledger, TimestampTz now) {
  ledger.runtime = runtime_used(now);
  ledger.runtime_as_of = GetCurrentStatementStartTimestamp();
}

void count_sent_bytes(const policy::Guard& guard, Portal portal, std::size_t bytes) {
  // Only the protocol's Execute message reads a held cursor like this, and it reaches no other hook.
  if (portal != nullptr && portal->strategy == PORTAL_ONE_SELECT && portal->holdStore != nullptr) {
    events::report(guard, Violation{Rule::statement_not_allowed, portal->name, "read a held cursor with FETCH"});
  }
  Ledger* ledger = ledger_of(portal);
  if (ledger == nullptr) return;
  if (ledger->fetches_from != nullptr) {
    if (Ledger* cursor = ledger_of(GetPortalByName(ledger->fetches_from))) ledger = cursor;
  }
  ledger->bytes += static_cast<std::int64_t>(bytes);
  const policy::Limit& limit = guard.policy->max_result_bytes;
  if (limit && ledger->bytes > *limit && first_report(ledger->bytes_reported, guard)) {
    events::report(guard, Violation{Rule::result_too_large, "max_result_bytes",
                                    "the result is larger than " + std::to_string(*limit) +
                                        " bytes; select fewer rows or columns, or shorten long values with left()"});
  }
}

Violation canary_violation(const char* where) {
  return {Rule::canary, "", std::string(where) + " holds a protected value; answer from other columns"};
}

Violation cursor_from_before_guard(const char* name) {
  return {Rule::statement_not_allowed, name,
          "cursor " + rules::in_quotes(name) + " was opened before this role was guarded; send a SELECT query instead"};
}

CountingReceiver::CountingReceiver(DestReceiver* next, const policy::Guard& guard, Ledger& ledger)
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
      cap_(row_cap(*guard.policy, ledger.kind).value_or(PG_INT64_MAX)),
      charges_rows_(guard.policy->rows_per_hour &&
                    (ledger.kind == QueryKind::data || ledger.kind == QueryKind::computed)),
      only_counts_(!charges_rows_ && guard.canaries.empty()) {}

bool CountingReceiver::receive(TupleTableSlot* row, DestReceiver* receiver) {
  auto* self = static_cast<CountingReceiver*>(receiver);
  const bool plainly_fits = self->only_counts_ && self->ledger_.rows < self->cap_;
  if (!plainly_fits && !pg::enter([&] { return self->admit(row); })) return false;
  ++self->ledger_.rows;
  return self->next_->receiveSlot(row, self->next_);
}

bool CountingReceiver::admit(TupleTableSlot* row) {
  if (ledger_.rows >= cap_ && !at_row_cap()) return false;
  if (!guard_.canaries.empty()) look_for_canaries(row);
  if (charges_rows_) {
    const auto violation = charge_row(guard_, GetCurrentTimestamp());
    if (violation && first_report(ledger_.row_budget_reported, guard_)) events::report(guard_, *violation);
  }
  return true;
}

// Returns whether the row may pass all the same.
bool CountingReceiver::at_row_cap() {
  const policy::Policy& policy = *guard_.policy;
  const bool first = !std::exchange(ledger_.row_cap_reported, true);
  if (!first && (policy.observe || policy.truncate_at_row_cap)) return policy.observe;
  const std::string cap = std::to_string(cap_);
  const std::string advice = "aggregate, filter, or add LIMIT " + cap;
  if (policy.truncate_at_row_cap) {
    events::warn(guard_, events::Action::truncated, WARNING,
                 {Rule::row_cap, "max_rows", "the result was cut to " + cap + " rows and is incomplete; " + advice});
  } else {
    events::report(guard_,
                   Violation{Rule::row_cap, "max_rows", "the result has more than " + cap + " rows; " + advice});
  }
  return policy.observe;
}

// The text form is the same whichever format the client asked for, and spells out arrays, records and JSON.
void CountingReceiver::look_for_canaries(TupleTableSlot* row) {
  const pg::ScratchMemory scratch;
  for (int column = 0; column < row->tts_tupleDescriptor->natts; ++column) {
    const char* value = pg::call([&]() -> const char* {
      bool is_null = false;
      const Datum datum = slot_getattr(row, column + 1, &is_null);
      if (is_null) return nullptr;
      Oid output = InvalidOid;
      bool is_varlena = false;
      getTypeOutputInfo(TupleDescAttr(row->tts_tupleDescriptor, column)->atttypid, &output, &is_varlena);
      return OidOutputFunctionCall(output, datum);
    });
    if (value != nullptr && guard_.canaries.found_in(value))
      return events::report(guard_, canary_violation("the result"));
  }
}

}  // namespace copilot_guard::limits
