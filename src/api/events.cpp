// The SQL functions that read and check the two streams of the event store.
#include "api/events_rows.hpp"
#include "events/store/verify.hpp"
#include "pg/datum.hpp"
#include "pg/encoding.hpp"
#include "pg/result_rows.hpp"

extern "C" {
#include "utils/fmgrprotos.h"
}

namespace copilot_guard::api {
namespace {

// The worker's word is best. If it has not got to the files, the anchor and the files speak for themselves.
events::Ends known_ends(const events::Stream& stream) {
  if (auto ends = stream.shared->bulletin.ends()) return *ends;
  if (auto anchor = events::read_anchor(stream.folder().path)) return anchor->ends;
  const std::vector<events::EventFile> files = events::list_event_files(stream.folder());
  return {.first_seq = files.empty() ? 1 : files.front().first_seq, .head = {}};
}

Datum verify_stream(FunctionCallInfo fcinfo, const events::Stream& stream) {
  const events::Verification verdict = events::verify_chain(stream.folder(), [&] { return known_ends(stream); });
  return pg::single_row(fcinfo, {BoolGetDatum(verdict.problem.empty()), pg::bigint_field(verdict.events),
                                 pg::utf8_field(verdict.head), pg::utf8_field(verdict.problem)});
}

Datum status_of_stream(FunctionCallInfo fcinfo, const events::Stream& stream) {
  events::SharedStream& shared = *stream.shared;
  const int pid = events::shared_worker->pid;
  return pg::single_row(
      fcinfo, {pid != 0 ? pg::Field(Int32GetDatum(pid)) : std::nullopt, pg::bigint_field(shared.queue.used_bytes()),
               pg::bigint_field(shared.lost), pg::utf8_field(pg::to_utf8(shared.bulletin.problem()))});
}

void require_right_to_read_events() {
  const Datum function = pg::text_datum("copilot_guard.read_events(pg_catalog.timestamptz)");
  const Datum privilege = pg::text_datum("EXECUTE");
  if (DatumGetBool(pg::call([&] { return DirectFunctionCall2(has_function_privilege_name, function, privilege); })))
    return;
  throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for function read_events");
}

}  // namespace

COPILOT_GUARD_FUNCTION(copilot_guard_read_events) {
  return_lines(fcinfo, events::event_stream);
  return 0;
}

COPILOT_GUARD_FUNCTION(copilot_guard_read_whole_events) {
  require_right_to_read_events();
  return_lines(fcinfo, events::event_stream);
  return 0;
}

COPILOT_GUARD_FUNCTION(copilot_guard_read_reads) {
  return_lines(fcinfo, events::read_stream);
  return 0;
}

COPILOT_GUARD_FUNCTION(copilot_guard_verify_events) {
  return verify_stream(fcinfo, events::event_stream);
}

COPILOT_GUARD_FUNCTION(copilot_guard_verify_reads) {
  return verify_stream(fcinfo, events::read_stream);
}

COPILOT_GUARD_FUNCTION(copilot_guard_event_store_status) {
  return status_of_stream(fcinfo, events::event_stream);
}

COPILOT_GUARD_FUNCTION(copilot_guard_read_store_status) {
  return status_of_stream(fcinfo, events::read_stream);
}

}  // namespace copilot_guard::api
