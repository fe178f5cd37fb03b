#include "limits/reads.hpp"

#include "events/store/store.hpp"
#include "pg/encoding.hpp"
#include "session/plans.hpp"

extern "C" {
#include "access/parallel.h"
#include "storage/ipc.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
}

namespace copilot_guard::limits {
namespace {

using rules::QueryKind;
using session::Read;
using session::reads;

Read* latest_read() {
  return reads.latest_message == GetCurrentStatementStartTimestamp() ? reads.latest : nullptr;
}

void make_latest(Read* read, bool is_running) {
  reads.latest = read;
  reads.latest_message = GetCurrentStatementStartTimestamp();
  reads.is_running = is_running && read != nullptr;
}

bool complete_line(Read& read) noexcept {
  try {
    for (const auto& [inner, with_names] : read.inner)
      read.reading = analysis::joined(*read.reading, *inner, with_names);
    const std::int64_t rows = read.rows + (read.ledger != nullptr ? read.ledger->rows : 0);
    const std::int64_t bytes = read.bytes + (read.ledger != nullptr ? read.ledger->bytes : 0);
    events::ReadLines::end(read.line,
                           {read.reading->members, read.masked, rows, bytes, read.microseconds, read.sqlstate});
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void release(Read& read) noexcept {
  if (read.ledger != nullptr) read.ledger->read = nullptr;
  if (reads.stray == &read) reads.stray = nullptr;
  if (reads.latest == &read) {
    reads.latest = nullptr;
    reads.is_running = false;
  }
  read.inner.clear();
  read.masked.clear();
  reads.spare.splice(reads.spare.begin(), reads.open, read.place);
  if (reads.spare.size() > 1) reads.spare.pop_back();
}

void finish(Read& read) noexcept {
  if (read.has_run && !events::store_read(complete_line(read) ? std::string_view(read.line) : std::string_view()))
    ++read.totals->lost_reads;
  release(read);
}

// The server does not close held cursors when the session ends.
void finish_all(int /*code*/, Datum /*unused*/) {
  while (!reads.open.empty()) finish(reads.open.front());
}

Read& new_read(const session::Guard& guard, const char* sql) {
  if (!reads.watches_exit) pg::call([] { on_shmem_exit(finish_all, 0); });
  reads.watches_exit = true;
  if (reads.spare.empty()) reads.spare.emplace_front();
  Read& read = reads.spare.front();
  reads.lines.begin(read.line, guard.actor, guard.serial, sql);
  read.place = reads.spare.begin();
  reads.open.splice(reads.open.end(), reads.spare, read.place);
  read.ledger = nullptr;
  read.portal = nullptr;
  read.totals = guard.actor.totals;
  read.rows = read.bytes = read.microseconds = read.sqlstate = 0;
  read.has_run = false;
  return read;
}

void finish_stray(void* /*unused*/) {
  if (reads.stray != nullptr) finish(*reads.stray);
}

Read& stray_read(const session::Guard& guard) {
  if (reads.stray != nullptr) return *reads.stray;
  analysis::ReadingPtr nothing = analysis::joined({}, {}, false);
  pg::call([] {
    MemoryContext const message = MessageContext != nullptr ? MessageContext : TopTransactionContext;
    auto* at_end = static_cast<MemoryContextCallback*>(MemoryContextAllocZero(message, sizeof(MemoryContextCallback)));
    at_end->func = finish_stray;
    MemoryContextRegisterResetCallback(message, at_end);
  });
  reads.stray = &new_read(guard, events::current_statement());
  reads.stray->reading = std::move(nothing);
  reads.stray->has_run = true;
  return *reads.stray;
}

void add_inner(Read& read, const analysis::ReadingPtr& reading, bool with_names) {
  const auto is_same = [&](const auto& known) {
    return known.second == with_names && analysis::are_alike(known.first, reading);
  };
  if (std::ranges::none_of(read.inner, is_same)) read.inner.emplace_back(reading, with_names);
}

// Null unless it is the verdict of a data query under record_reads.
const rules::Verdict* recorded_verdict(const QueryDesc* query) {
  const session::Plans::Entry* named = session::verdict_named_by(query->plannedstmt);
  return named != nullptr && named->verdict.reading && named->verdict.kind == QueryKind::data ? &named->verdict
                                                                                              : nullptr;
}

void note_inner_run(const session::Guard& guard, const QueryDesc* query) {
  const rules::Verdict* verdict = recorded_verdict(query);
  // What a row security policy reads decides which rows there are, and is not what the role read.
  if (verdict == nullptr || session::calls.policy_helper > 0) return;
  Read* running = reads.is_running ? latest_read() : nullptr;
  add_inner(running != nullptr ? *running : stray_read(guard), verdict->reading, !session::calls.are_privileged());
}

[[gnu::noinline]] void list_masked(Read& read, const rules::Replacements& replacements) {
  std::set<std::string> names;
  for (const rules::Replacements::Column& column : replacements.columns) names.insert(pg::to_utf8(column.name));
  for (const std::string& name : names) read.masked += (read.masked.empty() ? "" : ",") + events::to_json(name);
}

Ledger* sending_ledger() {
  return reads.relaying_ledger != nullptr && !ActivePortal->visible ? reads.relaying_ledger : ledger_of(ActivePortal);
}

}  // namespace

void open_read(const session::Guard& guard, const rules::Verdict& verdict, const QueryDesc* query) {
  Ledger* ledger = sending_ledger();
  if (ledger == nullptr || ledger->read != nullptr) return;
  Read& read = new_read(guard, query->sourceText);
  ledger->read = &read;
  read.ledger = ledger;
  read.portal = ledger != reads.relaying_ledger ? ActivePortal : nullptr;
  read.reading = verdict.reading;
  read.rows = -ledger->rows;
  read.bytes = -ledger->bytes;
  read.microseconds = ledger->runtime;
  if (reads.stray != nullptr) {
    read.inner = std::move(reads.stray->inner);
    read.has_run = true;
    release(*reads.stray);
  }
  if (verdict.replacements && guard.intervenes()) list_masked(read, *verdict.replacements);
}

void begin_run(const session::Guard& guard, const QueryDesc* query, ScanDirection direction) {
  if (IsParallelWorker()) return;
  if (session::nested()) return note_inner_run(guard, query);
  const Ledger* ledger = ActivePortal != nullptr ? sending_ledger() : nullptr;
  Read* read = ledger != nullptr ? ledger->read : nullptr;
  const rules::Verdict* unrecorded = read == nullptr ? recorded_verdict(query) : nullptr;
  // A function has opened this cursor, or it is read again from the start.
  if (unrecorded != nullptr && direction != NoMovementScanDirection) {
    if (ledger != nullptr) open_read(guard, *unrecorded, query);
    read = ledger != nullptr ? ledger->read : &stray_read(guard);
    if (ledger == nullptr) add_inner(*read, unrecorded->reading, true);
  }
  if (read != nullptr) read->has_run = true;
  make_latest(read, true);
}

void end_run(const QueryDesc* query, const Ledger* ledger, std::int64_t microseconds, std::uint64_t rows_asked_for) {
  if (!std::exchange(reads.is_running, false)) return;
  Read& read = *reads.latest;
  read.microseconds += microseconds;
  if (ledger != nullptr && ledger != read.ledger) read.rows += ledger->rows;
  // The portal may stay until the transaction ends, but a plain query is over.
  const CommandDest destination = query->dest->mydest;
  const bool is_at_end = rows_asked_for == 0 || query->estate->es_processed < rows_asked_for;
  if (is_at_end && (destination == DestRemote || destination == DestRemoteExecute)) finish(read);
}

void note_fetch(const Ledger& cursor) {
  make_latest(cursor.read, false);
}

void note_error(const session::Guard& guard, const ErrorData& error) noexcept {
  // An idle session is being ended.
  if (debug_query_string == nullptr && !reads.is_running) return;
  const std::int64_t spent = count_time(guard);
  for (Read* read : {latest_read(), reads.stray != latest_read() ? reads.stray : nullptr}) {
    if (read == nullptr) continue;
    read->sqlstate = error.sqlerrcode;
    read->microseconds += spent;
    // A failed portal stays until its transaction is rolled back. A cursor that did not fail itself can go on.
    if (read->portal == nullptr || read->portal->status == PORTAL_FAILED) finish(*read);
  }
  make_latest(nullptr, false);
}

void finish_read(Ledger& ledger) noexcept {
  finish(*ledger.read);
}

}  // namespace copilot_guard::limits
