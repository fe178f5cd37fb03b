#include "cli/replica/subscription.hpp"

#include <fmt/core.h>

#include <thread>

#include "cli/process.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli::replica {
namespace {

constexpr Seconds max_stop_time{60};

constexpr const char* own_subscription =
    "pg_subscription WHERE subname = $1 AND subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())";

void wait_for(const char* what, const std::function<bool()>& is_done) {
  for (const auto deadline = deadline_after(max_stop_time); !is_done();) {
    if (Clock::now() > deadline) throw SetupError(fmt::format("{} within {:g} s", what, max_stop_time.count()));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

// The target's server logs in by itself, so it is given the password, wherever that came from.
void with_connection_clause(Replica& replica, const std::function<void(const std::string&)>& work) {
  Database address = replica.source.address();
  const std::string password = replica.source.password();
  if (!password.empty()) address.settings["password"] = password;
  replica.target.keep_secret(password, [&] { work("CONNECTION " + sql_literal(address.keywords())); });
}

std::string table_list(const Inventory& inventory, const Oids& tables) {
  std::vector<std::string> names;
  for (const Oid& oid : tables) names.push_back("ONLY " + inventory.relation(oid)->sql());
  return join(names, ", ");
}

std::string own_slots(const State& state) {
  return fmt::format(
      "FROM pg_replication_slots WHERE slot_name ~ {}",
      sql_literal(fmt::format("^({}{}{})$", state.name, state.copy_slots.empty() ? "" : "|", state.copy_slots)));
}

void note_copy_slots(Session& target, State& state) {
  state.copy_slots = target.value(
      fmt::format("SELECT format('pg_%s_sync_[0-9]+_%s', oid, system_identifier) FROM pg_control_system(), {}",
                  own_subscription),
      {state.name});
  save_state(target, state);
}

void refresh(Replica& replica) {
  replica.target.run(fmt::format("ALTER SUBSCRIPTION {} REFRESH PUBLICATION", replica.state.name));
}

}  // namespace

std::optional<std::string> probe_connection(Replica& replica) {
  std::optional<std::string> error;
  with_connection_clause(replica, [&](const std::string& clause) {
    replica.target.run("BEGIN");
    error = replica.target.attempt(fmt::format(
        "CREATE SUBSCRIPTION copilot_guard_probe {} PUBLICATION probe WITH (create_slot = false, enabled = false)",
        clause));
    replica.target.run("ROLLBACK");
  });
  return error;
}

bool is_subscribed(Session& target, const State& state) {
  return target.holds(fmt::format("SELECT true FROM {}", own_subscription), {state.name});
}

bool can_resume(Replica& replica) {
  const char* query = R"(SELECT true FROM pg_replication_slots s JOIN pg_publication ON pubname = slot_name
                         WHERE slot_name = $1 AND wal_status <> 'lost' AND to_jsonb(s) ->> 'invalidation_reason' IS NULL)";
  return is_subscribed(replica.target, replica.state) && replica.source.holds(query, {replica.state.name});
}

Oids published_tables(Replica& replica) {
  return replica.source.values(
      "SELECT prrelid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1",
      {replica.state.name});
}

std::map<Place, bool> subscribed_tables(Session& target, const State& state) {
  const std::string query = fmt::format(
      "SELECT nspname, relname, srsubstate IN ('s', 'r') FROM pg_subscription_rel JOIN pg_class c ON c.oid = srrelid "
      "JOIN pg_namespace n ON n.oid = relnamespace WHERE srsubid = (SELECT oid FROM {})",
      own_subscription);
  std::map<Place, bool> tables;
  for (const Row& row : target.rows(query, {state.name})) tables[{*row[0], *row[1], ""}] = row[2] == "t";
  return tables;
}

void pause(Replica& replica) {
  const std::string& name = replica.state.name;
  replica.target.run(fmt::format("ALTER SUBSCRIPTION {} DISABLE", name));
  wait_for("the subscription's workers did not stop", [&] {
    return replica.target
        .rows("SELECT pg_terminate_backend(pid) FROM pg_stat_subscription WHERE subname = $1 AND pid IS NOT NULL",
              {name})
        .empty();
  });
  wait_for("the source did not release the slot", [&] {
    return replica.source
        .rows("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1 AND active",
              {name})
        .empty();
  });
}

// Only tables that hold rows are named, never a parent: a partition that is added later then stays unpublished, and
// can be updated, until `sync` has seen its replica identity.
void subscribe(Replica& replica) {
  State& state = replica.state;
  const std::string tables = table_list(state.inventory, state.inventory.leaves());
  replica.source.run(fmt::format("CREATE PUBLICATION {}{}{}", state.name, tables.empty() ? "" : " FOR TABLE ", tables));
  // The server makes the slot and the subscription that reads it in one statement, which outlives this process.
  // Without streaming, changes are applied in the order of their LSNs, by which progress is judged. Without
  // run_as_owner, a table that forces row security on its owner would refuse them.
  with_connection_clause(replica, [&](const std::string& clause) {
    replica.target.run(fmt::format("CREATE SUBSCRIPTION {0} {1} PUBLICATION {0} WITH (streaming = off{2})", state.name,
                                   clause, replica.target.major_version() >= 16 ? ", run_as_owner = true" : ""));
  });
  state.to_copy.clear();
  note_copy_slots(replica.target, state);
}

// A table is copied when it joins the subscription, so one that is in it leaves first.
void resume(Replica& replica) {
  State& state = replica.state;
  const Oids leaves = state.inventory.leaves();
  Oids leaving = published_tables(replica);
  std::erase_if(leaving, [&](const Oid& oid) { return leaves.contains(oid) && !state.to_copy.contains(oid); });
  withdraw(replica, leaving);
  with_connection_clause(replica, [&](const std::string& clause) {
    replica.target.run(fmt::format("ALTER SUBSCRIPTION {0} {1}; ALTER SUBSCRIPTION {0} ENABLE", state.name, clause));
  });
  if (state.to_copy.empty()) return;
  refresh(replica);
  const std::string tables = table_list(state.inventory, state.to_copy);
  replica.target.run("TRUNCATE " + tables);  // changes may have reached them since they were emptied
  replica.source.run(fmt::format("ALTER PUBLICATION {} ADD TABLE {}", state.name, tables));
  refresh(replica);
  state.to_copy.clear();
  save_state(replica.target, state);
}

void withdraw(Replica& replica, const Oids& tables) {
  const char* query = R"(
      SELECT format('ALTER PUBLICATION %I DROP TABLE %s', pubname, string_agg('ONLY ' || prrelid::regclass, ', '))
      FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
      WHERE pubname = $1 AND prrelid::text IN (SELECT json_array_elements_text($2::json)) GROUP BY pubname)";
  replica.source.run(replica.source.value(query, {replica.state.name, as_parameter(tables)}));
}

void drop_subscription(Session& target, State& state) {
  if (!is_subscribed(target, state)) return;
  note_copy_slots(target, state);
  // It would still call the source about the slots of unfinished copies, and wait long for one that does not answer.
  target.run(
      fmt::format("ALTER SUBSCRIPTION {0} DISABLE; ALTER SUBSCRIPTION {0} SET (slot_name = NONE); "
                  "ALTER SUBSCRIPTION {0} CONNECTION 'host=/dev/null'; DROP SUBSCRIPTION {0}",
                  state.name));
}

std::vector<std::string> source_removal(const State& state) {
  return {fmt::format("SELECT pg_terminate_backend(active_pid, 5000) {} AND active;", own_slots(state)),
          fmt::format("SELECT pg_drop_replication_slot(slot_name) {};", own_slots(state)),
          fmt::format("DROP PUBLICATION IF EXISTS {};", state.name)};
}

void clear_source(Session& source, const State& state) {
  const std::vector<std::string> statements = source_removal(state);
  wait_for("the source did not release the slots", [&] {
    source.run(statements[0]);
    return !source.attempt(statements[1]);
  });
  source.run(statements[2]);
}

}  // namespace copilot_guard::cli::replica
