// All that a backend remembers, by how long it lasts.
#pragma once

#include <sys/resource.h>

#include <array>
#include <atomic>
#include <ctime>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/facts.hpp"
#include "events/record.hpp"
#include "policy/canaries.hpp"
#include "policy/pin_keys.hpp"
#include "rules/verdict.hpp"
#include "session/reads.hpp"

extern "C" {
#include "access/xact.h"
}

namespace copilot_guard::session {

enum class Mode : std::uint8_t { enforce, observe, dry_run };

struct DryRunLog {
  struct Call {
    Oid function;
    bool by_policy;
    bool by_owner;
  };
  rules::Violations violations;
  std::vector<Call> calls;  // of the plan
};

// What binds one role. It never changes; a new policy makes a new one.
struct Guard {
  Oid role = InvalidOid;
  Mode mode = Mode::enforce;
  bool by_login = false;
  events::Actor actor;
  std::shared_ptr<analysis::Knowledge> knowledge;
  std::shared_ptr<const policy::Canaries> canaries;
  // Tells the verdicts of this role and policy from all others.
  std::uint64_t serial = 0;
  int temp_file_kilobytes = -1;  // max_temp_mb, as the server's setting has it
  DryRunLog* dry_run = nullptr;
  policy::PinKeys pin_keys;

  const policy::Policy& policy() const { return knowledge->policy; }
  // Whether the guard may change what a statement does, rather than only watch it.
  bool intervenes() const { return mode != Mode::observe; }
};
using GuardPtr = std::shared_ptr<const Guard>;

// Microseconds on the monotonic clock.
using Instant = std::int64_t;

// ---- For the session. What rests on labels is dropped when one changes.

struct Roles {
  struct Role {
    std::uint32_t hash = 0;
    bool is_guarded = false;
    GuardPtr guard;  // for an unguarded role, the default one if anybody has asked for it
  };
  struct Policy {
    std::optional<std::string> label;  // empty once outdated; a running statement may still be using it
    std::weak_ptr<analysis::Knowledge> knowledge;
  };
  std::unordered_map<Oid, Role> by_oid;
  std::vector<Policy> policies;
  std::shared_ptr<const policy::Canaries> canaries;
  std::uint64_t guards_made = 0;
};

struct Plans {
  struct Entry {
    std::uint64_t guard_serial;
    rules::Verdict verdict;
  };
  // A plan names one by its number. They are dropped between transactions, once there are many.
  std::vector<std::unique_ptr<const Entry>> verdicts;
  std::uint32_t first_number = 1;
  std::size_t latest = 0;  // most plans get the same as the one before
  // The backend has both a guarded and an unguarded user, so each plan is tied to the one that made it.
  bool are_shared = false;
  bool need_reset = true;
  unsigned revocable = 0;  // which kinds of plan exist, as bits
  bool is_revoking = false;
  std::uint64_t last_guard_serial = 0;
  std::unordered_map<Oid, std::uint64_t> last_serial_of;  // by role
  // An index expression may have been cached with a function that the guard kept from being inlined.
  bool relation_cache_differs = false;
};

// Shared with a signal handler.
struct Deadline {
  std::optional<timer_t> timer;
  std::atomic<Instant> armed_for;   // 0 if not armed
  std::atomic<std::int64_t> limit;  // 0 when off
  std::atomic<bool> cancels, expired, ends_session;
  std::atomic<int> cancels_sent;
  std::atomic<Instant> guarded_since, last_look, message_began;
  std::atomic<std::int64_t> wall_clock_ahead, carried;
  std::atomic<TimestampTz> message_seen, carried_into;
};

struct MemoryLimit {
  std::int64_t data_at_entry = 0;
  std::int64_t observed_peak = 0;
  std::int64_t observed_temp_blocks = 0;
  rlimit unguarded{};
  std::optional<rlimit> guarded;
  bool lifted = false;
  bool watches_allocators = false;
};

struct Session {
  GuardPtr guard;
  // The guard that an error took away with its SET LOCAL ROLE, kept until the failed transaction ends.
  GuardPtr lapsed_guard;
  // `guard` holds for as long as these two do. A change of session user changes the outer user too.
  bool guard_is_current = false;
  Oid outer_user = InvalidOid;
  std::uint64_t role_changes = 0;
  bool functions_changed = false;  // since the client's statement began to be planned

  Roles roles;
  Plans plans;
  analysis::Readings readings;
  Deadline deadline;
  MemoryLimit memory;
  std::unique_ptr<analysis::Usage> spare_usage;  // kept for its memory

  // What the guard has done to the server's settings, which is undone when it ends.
  std::vector<std::pair<std::string, int>> added_setting_flags;
  std::optional<int> quieter_log_level;
  std::array<int, 4> timeouts_at_entry{};

  // An unguarded query is about to call set_config, and so may take a guarded role. Reset once it has run.
  bool calls_set_config = false;

  // With both, a statement that the app prepared may have been replaced by one of the model's.
  bool has_prepared_by_sql = false;
  bool has_deallocated = false;
};

// ---- Until the transaction ends, or a guarded role is taken.

struct Transaction {
  // A rollback could take the guard away again.
  bool role_taken_here = false;
  // It was taken in this transaction, rather than labelled during it.
  bool role_is_local = false;
  // Left in place, one of these could stand in for a statement of the app's, and run unguarded.
  std::vector<std::string> prepared_under_local_role;
  // Made under the guard, oldest first.
  std::vector<std::string> savepoints;

  // With their values, once known.
  std::map<std::string, std::optional<std::string>> pins;
  bool pins_disturbed = false;
  bool is_pinned_by_key = false;

  // What had been written when guarded SQL first ran.
  struct Writes {
    bool noted = false;
    bool by_app = false;
    CommandId command = 0;
    bool by_guarded_sql = false;
  } writes;

  // Server and user. Emptied when any subtransaction ends, too.
  std::set<std::pair<Oid, Oid>> read_only_remotes;

  // Set by whoever fills anything but `writes`, so that most transactions have little to reset.
  bool is_more_than_writes = false;
};

// ---- Until the transaction ends, for guarded and unguarded roles alike.

struct Block {
  // The server does not tell BEGIN from the implicit block around a string of several statements.
  bool is_explicit = false;
  std::vector<std::pair<SubTransactionId, events::Event>> policy_changes;
};

// ---- Until the server is ready for the client's next query.

struct Exchange {
  // The text of one client message.
  struct String {
    const char* text = nullptr;
    TimestampTz arrived = 0;
    bool has_several_statements = false;
    int data_queries = 0;
  } string;

  // A hook further up may still be using one.
  std::vector<GuardPtr> replaced_guards;

  // A statement passes several hooks, and in observe mode more than one of them sees the same violation.
  std::uint32_t observed_rules = 0;
  std::size_t notice_bytes = 0;
  bool allocation_failed = false;

  // Some refusals begin as the server's own errors. Their events wait until the error has been dealt with.
  struct Postponed {
    events::Event event;
    std::string statement;
  };
  std::unique_ptr<Postponed> postponed;
};

// ---- While one statement is planned, started or run. Each statement inside it has its own.

// It is copied three times for each query, so it is kept to 32 bytes.
struct Statement {
  int depth = 0;  // of guarded planner and executor calls
  int calls_before = 0;
  const rules::Verdict* verdict = nullptr;
  Oid announced_call = InvalidOid;  // the server is about to look it up for calling, not for inlining
  Oid being_inlined = InvalidOid;
  int settings_level = 0;  // at which another extension's changes would be stacked, until they are judged

  bool withholds_messages = false;  // also if one around it does
  bool warns_client = false;
  bool is_being_planned : 1 = false;
  bool folded_a_call : 1 = false;
  bool stands_for_client : 1 = false;  // as a dry run does

  // Of the utility statement that is about to start a plan.
  static constexpr std::uint8_t kExplainTellsRows = 1;
  static constexpr std::uint8_t kArgumentsReadData = 2;
  static constexpr std::uint8_t kWrapsTheQuery = 4;
  std::uint8_t prelude = 0;
};

// ---- While user functions run.

struct Calls {
  // Their number, and the number at which each state began, or 0 outside it.
  int count = 0;
  int guarded = 0;
  int trusted = 0;
  int policy_helper = 0;
  int owners_helper = 0;
  int event_trigger = 0;
  // What is dropped when the privilege ends, as no hook would see it being used.
  std::vector<std::string> prepared_under_trust;
  std::vector<std::string> stores_filled_under_trust;

  bool are_privileged() const { return trusted > 0 || policy_helper > 0 || owners_helper > 0; }
};

inline Session current;
inline Transaction transaction;
inline Block block;
inline Exchange exchange;
inline Statement statement;
inline Calls calls;
inline Reads reads;

// SQL that starts now is run by a function, not sent by the client.
inline bool nested() {
  return (statement.depth | calls.guarded) != 0;
}

inline bool in_explicit_transaction() {
  return block.is_explicit && IsTransactionBlock();
}

inline rules::QueryPlace place() {
  return {.top_level = !nested(),
          .in_function_body = calls.guarded > 0,
          .role_is_local = transaction.role_is_local,
          .may_replace = !nested() || (statement.stands_for_client && calls.guarded == 0)};
}

// The state of a statement, for as long as the server is working on it.
class Inside {
 public:
  explicit Inside(const rules::Verdict* verdict) : outer_(statement) {
    statement = {.depth = outer_.depth + 1,
                 .calls_before = calls.count,
                 .verdict = verdict,
                 .withholds_messages = outer_.withholds_messages};
  }
  void begin_planning() const {
    statement.is_being_planned = true;
    if (outer_.depth == 0) current.functions_changed = false;
  }
  ~Inside() { statement = outer_; }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

 private:
  const Statement outer_;
};

}  // namespace copilot_guard::session
