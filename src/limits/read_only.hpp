// The layer under the rules: guarded statements run read-only, and one that writes all the same cannot commit.
#pragma once

#include "pg/override.hpp"
#include "policy/session.hpp"

namespace copilot_guard::limits {

// While this lives, the server refuses writes and keeps to max_temp_mb.
class ReadOnlyScope {
 public:
  explicit ReadOnlyScope(const policy::Guard& guard);

 private:
  pg::Override<bool> read_only_;
  pg::Override<int> temp_file_limit_;
};

// Notes what the transaction had written when guarded SQL first ran in it. Later calls do nothing.
void note_earlier_writes();
void forget_earlier_writes();
void accept_writes_so_far();

// Some functions, such as lo_create, write even in a read-only transaction. These refuse if that has happened.
void check_statement_did_not_write(const policy::Guard& guard);
void check_transaction_may_commit(const policy::Guard& guard);

}  // namespace copilot_guard::limits
