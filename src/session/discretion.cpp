#include "session/discretion.hpp"

extern "C" {
#include "lib/stringinfo.h"
}

namespace copilot_guard::session {
namespace {

bool comes_from(const ErrorData* error, std::string_view file) {
  return error->filename != nullptr && file == error->filename;
}

// RAISE can give any SQLSTATE and any text, so only the place in the server's source tells what an error is.
bool cannot_hold_value(const ErrorData* error) {
  if (error->message == nullptr) return false;
  if (comes_from(error, pg::kFileOfOwnErrors)) {
    return std::string_view(error->message).starts_with(text::kMessagePrefix) ||
           error->sqlerrcode == kDryRunStopsAtCall;
  }
  return comes_from(error, "aclchk.c") || (error->message_id != nullptr && strchr(error->message_id, '%') == nullptr);
}

// The server's format string still says what went wrong.
char* with_gaps(const char* format) {
  StringInfoData text;
  initStringInfo(&text);
  appendStringInfoString(&text, "copilot_guard: ");
  if (format == nullptr || strcmp(format, "%s") == 0) format = "an error was raised";
  for (const char* at = format; *at != '\0'; ++at) {
    if (*at != '%') {
      appendStringInfoChar(&text, *at);
      continue;
    }
    at += strspn(at + 1, "0123456789$.*+-#lhz");
    if (at[1] != '\0') ++at;
    appendStringInfoChar(&text, *at == '%' ? '%' : '?');
  }
  appendStringInfoString(&text, " (values are left out, because the query handles restricted data)");
  return text.data;
}

}  // namespace

void rethrow_without_values() {
  // The copy of the file's name must outlast the frames that the error will unwind.
  MemoryContextSwitchTo(CurTransactionContext);
  ErrorData* error = CopyErrorData();
  FlushErrorState();
  if (!cannot_hold_value(error)) error->message = with_gaps(error->message_id);
  for (char** field :
       {&error->detail, &error->detail_log, &error->hint, &error->context, &error->internalquery, &error->schema_name,
        &error->table_name, &error->column_name, &error->datatype_name, &error->constraint_name}) {
    *field = nullptr;
  }
  error->cursorpos = error->internalpos = 0;
  ReThrowError(error);
}

}  // namespace copilot_guard::session
