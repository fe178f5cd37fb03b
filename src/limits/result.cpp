#include "limits/result.hpp"

#include <algorithm>
#include <new>

#include "limits/memory.hpp"
#include "limits/rates.hpp"
#include "limits/reads.hpp"
#include "limits/runtime.hpp"
#include "pg/catalog.hpp"
#include "pg/override.hpp"
#include "session/decide.hpp"

extern "C" {
#include "access/xact.h"
#include "executor/tuptable.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::limits {
namespace {

using rules::Rule;
using rules::Violation;

[[gnu::cold]] void refuse_bytes(const session::Guard& guard, Ledger& ledger) {
  session::decide(guard, Violation{Rule::result_too_large, "max_result_bytes",
                                   "the result is larger than " + std::to_string(*guard.policy().max_result_bytes) +
                                       " bytes; select fewer rows or columns, or shorten long values with left()"});
  ledger.bytes_reported = true;
}

void add_to_totals(const Ledger& ledger) {
  ledger.totals->rows += ledger.rows - ledger.rows_totalled;
  ledger.totals->bytes += ledger.bytes - ledger.bytes_totalled;
}

[[gnu::noinline]] void close_rest_of(Ledger& ledger) {
  if (ledger.read != nullptr) finish_read(ledger);
  Ledger* cursor = ledger.fetches_from != nullptr ? ledger_of(GetPortalByName(ledger.fetches_from)) : nullptr;
  if (cursor == nullptr) return;
  add_to_totals(*cursor);
  cursor->rows_totalled = cursor->rows;
  cursor->bytes_totalled = cursor->bytes;
}

}  // namespace

Ledger& internal::allocate_ledger(Portal portal) {
  void* memory = MemoryContextAllocExtended(portal->portalContext, sizeof(Ledger), MCXT_ALLOC_NO_OOM);
  if (memory == nullptr) throw std::bad_alloc();
  return *new (memory) Ledger;
}

void internal::ledger_mark(void* closed) {
  Ledger& ledger = *static_cast<Ledger*>(closed);
  add_to_totals(ledger);
  ledger.role = InvalidOid;
  if (ledger.read != nullptr || ledger.fetches_from != nullptr) close_rest_of(ledger);
}

void check_cursor_is_open_to_role(const session::Guard& guard, Portal cursor) {
  const Ledger* ledger = ledger_of(cursor);
  const char* origin = nullptr;
  if (ledger == nullptr || ledger->role != guard.role) {
    origin = "before this role was guarded";
  } else if (ledger->opened_with_privilege && !session::calls.are_privileged()) {
    origin = "by a function that may read more than this role";
  }
  if (origin == nullptr) return;
  session::decide(guard, Violation{Rule::statement_not_allowed, cursor->name,
                                   "cursor " + rules::in_quotes(cursor->name) + " was opened " + origin +
                                       "; send a SELECT query instead"});
}

void count_sent_bytes(const session::Guard& guard, Portal portal, std::size_t bytes) {
  Ledger* ledger = ledger_of(portal);
  // Only the protocol's Execute message reads a held cursor like this, and it reaches no other hook.
  if (portal != nullptr && portal->strategy == PORTAL_ONE_SELECT && portal->holdStore != nullptr) {
    session::decide(guard, Violation{Rule::statement_not_allowed, portal->name, "read a held cursor with FETCH"});
  }
  if (ledger == nullptr) return;
  if (ledger->fetches_from != nullptr) {
    if (Ledger* cursor = ledger_of(GetPortalByName(ledger->fetches_from))) ledger = cursor;
  }
  ledger->bytes += static_cast<std::int64_t>(bytes);
  const policy::Limit& limit = guard.policy().max_result_bytes;
  if (limit && ledger->bytes > *limit && !ledger->bytes_reported) refuse_bytes(guard, *ledger);
}

Violation canary_violation(const char* where) {
  return {Rule::canary, "", std::string(where) + " holds a protected value; answer from other columns"};
}

EVERY_STATEMENT bool CountingReceiver::receive(TupleTableSlot* row, DestReceiver* receiver) {
  auto* self = static_cast<CountingReceiver*>(receiver);
  note_failed_allocation();
  if (!self->only_counts_ || self->ledger_.rows >= self->cap_)
    return pg::enter([=] { return self->admit_and_send(row); });
  ++self->ledger_.rows;
  return self->next_->receiveSlot(row, self->next_);
}

bool CountingReceiver::admit_and_send(TupleTableSlot* row) {
  if (ledger_.rows >= cap_ && !at_row_cap()) return false;
  if (charges_rows_) {
    const auto violation = charge_row(guard_, monotonic_now());
    if (violation && !ledger_.row_budget_reported) {
      session::decide(guard_, *violation);
      ledger_.row_budget_reported = true;
    }
  }
  ++ledger_.rows;
  if (!guard_.canaries->empty()) return send_unless_canary(row);
  return pg::call([&] { return next_->receiveSlot(row, next_); });
}

// Returns whether the row may pass all the same.
bool CountingReceiver::at_row_cap() {
  if (ledger_.row_cap_reported) return !ledger_.stops_at_row_cap;
  const std::string cap = std::to_string(cap_);
  const std::string advice = "aggregate, filter, or add LIMIT " + cap;
  // What reads COPY would take a cut result for the whole.
  if (guard_.policy().truncate_at_row_cap && mydest != DestCopyOut) {
    ledger_.stops_at_row_cap = session::decide_to_truncate(
        guard_, {Rule::row_cap, "max_rows", "the result was cut to " + cap + " rows and is incomplete; " + advice});
  } else {
    session::decide(guard_,
                    Violation{Rule::row_cap, "max_rows", "the result has more than " + cap + " rows; " + advice});
  }
  ledger_.row_cap_reported = true;
  return !ledger_.stops_at_row_cap;
}

// The text form is the same whichever format the client asked for, and spells out arrays, records and JSON.
std::string_view CountingReceiver::text_of(TupleTableSlot* row, int column, MemoryContext lasting) {
  return pg::call([&]() -> std::string_view {
    FmgrInfo& output = output_functions_[column];
    if (!OidIsValid(output.fn_oid)) {
      Oid function = InvalidOid;
      bool is_varlena = false;
      getTypeOutputInfo(TupleDescAttr(row->tts_tupleDescriptor, column)->atttypid, &function, &is_varlena);
      fmgr_info_cxt(function, &output, lasting);
    }
    Datum& value = row->tts_values[column];
    if (output.fn_oid != F_TEXTOUT && output.fn_oid != F_VARCHAROUT) return OutputFunctionCall(&output, value);
    // It stays in the row, or the next receiver would decompress it again.
    const varlena* unpacked = PG_DETOAST_DATUM_PACKED(value);
    value = PointerGetDatum(unpacked);
    return {VARDATA_ANY(unpacked), VARSIZE_ANY_EXHDR(unpacked)};
  });
}

bool CountingReceiver::send_unless_canary(TupleTableSlot* row) {
  const int columns = row->tts_tupleDescriptor->natts;
  output_functions_.resize(columns);
  pg::call([&] { slot_getallattrs(row); });
  // The executor may use the row's values again, when the unpacked ones are gone.
  std::vector<Datum> values(row->tts_values, row->tts_values + columns);
  const pg::Override<Datum*> borrowed(row->tts_values, values.data());
  MemoryContext const lasting = CurrentMemoryContext;
  const pg::ScratchMemory scratch;
  for (int column = 0; column < columns; ++column) {
    if (row->tts_isnull[column] || !guard_.canaries->found_in(text_of(row, column, lasting))) continue;
    session::decide(guard_, canary_violation("the result"));
    break;
  }
  const pg::Override<MemoryContext> own_memory(CurrentMemoryContext, lasting);
  return pg::call([&] { return next_->receiveSlot(row, next_); });
}

}  // namespace copilot_guard::limits
