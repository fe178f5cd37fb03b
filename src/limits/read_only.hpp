// The layer under the rules: guarded statements run read-only, and one that writes all the same cannot commit.
#pragma once

#include <algorithm>

#include "session/state.hpp"

extern "C" {
#include "utils/guc.h"
}

namespace copilot_guard::limits {

namespace internal {
void note_writes();
void refuse_new_writes(const session::Guard& guard);
}  // namespace internal

// Notes what the transaction had written when guarded SQL first ran in it. Later calls do nothing.
inline void note_earlier_writes() {
  if (!session::transaction.writes.noted) internal::note_writes();
}

// While this lives, the server refuses writes and keeps to max_temp_mb.
class ReadOnlyScope {
 public:
  explicit ReadOnlyScope(const session::Guard& guard) : read_only_(XactReadOnly), temp_file_limit_(temp_file_limit) {
    note_earlier_writes();
    if (!guard.intervenes()) return;
    XactReadOnly = true;
    // No limit is -1, which compares as the largest.
    temp_file_limit = static_cast<int>(std::min<unsigned>(temp_file_limit, guard.temp_file_kilobytes));
  }
  ~ReadOnlyScope() {
    XactReadOnly = read_only_;
    temp_file_limit = temp_file_limit_;
  }
  ReadOnlyScope(const ReadOnlyScope&) = delete;
  ReadOnlyScope& operator=(const ReadOnlyScope&) = delete;

 private:
  const bool read_only_;
  const int temp_file_limit_;
};

void accept_writes_so_far();

// Some functions, such as lo_create, write even in a read-only transaction. These refuse if that has happened.
inline void check_statement_did_not_write(const session::Guard& guard) {
  if (TransactionIdIsValid(GetTopTransactionIdIfAny())) internal::refuse_new_writes(guard);
}
void check_transaction_may_commit(const session::Guard& guard);

}  // namespace copilot_guard::limits
