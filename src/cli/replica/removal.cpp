#include "cli/replica/removal.hpp"

#include <fmt/core.h>

#include <thread>

#include "cli/escape.hpp"
#include "cli/process.hpp"
#include "cli/replica/commands.hpp"
#include "cli/replica/subscription.hpp"

namespace copilot_guard::cli::replica {
namespace {

constexpr Seconds max_restart_time{10};

Session take_over(const Database& database, Side side, const std::string& backend) {
  for (const auto deadline = deadline_after(max_restart_time);;
       std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
    try {
      Session session(database, side);
      const char* query =
          "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity "
          "WHERE pid = $1 AND application_name = $2 AND pid <> pg_backend_pid()";
      session.rows(query, {backend, application_name});
      return session;
    } catch (const SetupError&) {
      if (Clock::now() > deadline) throw;
    }
  }
}

void print_source_removal(const State& state, const std::exception& error) {
  print_line(fmt::format("-- {}", error.what()));
  print_line("-- The source holds WAL for this replica until you run this there, or `copilot-guard replica drop`:");
  for (const std::string& statement : source_removal(state)) print_line(statement);
}

}  // namespace

void abandon_creation(const Addresses& addresses, const Backends& backends, const std::string& name) {
  State state;
  state.name = name;
  try {
    Session target = take_over(addresses.target, Side::target, backends.target);
    if (State saved = load_state(target); saved.name == name) state = saved;
    drop_subscription(target, state);
  } catch (const std::exception& error) {
    print_line(fmt::format("the subscription may remain, which the next `create` replaces: {}", error.what()));
  }
  try {
    Session source = take_over(addresses.source, Side::source, backends.source);
    clear_source(source, state);
    print_line("no slot or publication is left on the source; `create` can be run again");
  } catch (const std::exception& error) {
    print_source_removal(state, error);
  }
}

void abandon_sync(const Addresses& addresses, const Backends& backends, const std::string& name) {
  try {
    Session target = take_over(addresses.target, Side::target, backends.target);
    const State state = load_state(target);
    if (is_subscribed(target, state)) {
      target.run(fmt::format("ALTER SUBSCRIPTION {} ENABLE", name));
    } else {
      Session source = take_over(addresses.source, Side::source, backends.source);
      clear_source(source, state);
    }
  } catch (const std::exception& error) {
    print_line(fmt::format("the subscription may be stopped until the next `sync`: {}", error.what()));
  }
}

int drop_command(const Request& request) {
  const Addresses addresses(request.source);
  Session target = open_target(addresses);
  lock_replica(target);
  State state = load_state(target);
  std::optional<Session> source;
  std::optional<SetupError> failure;
  try {
    source.emplace(addresses.source, Side::source);
  } catch (const SetupError& error) {
    failure = error;
  }
  if (source) require_own_source(*source, state);

  const auto deferred = defer_interrupts();
  state.is_live = false;
  save_state(target, state);
  drop_subscription(target, state);
  try {
    if (source) clear_source(*source, state);
  } catch (const SetupError& error) {
    failure = error;
  }
  if (failure) {
    print_line("-- The subscription is removed.");
    print_source_removal(state, *failure);
    return exit_failed;
  }
  print_line("removed the subscription, its slots and the publication; the target's tables stay as they are now");
  return exit_passed;
}

}  // namespace copilot_guard::cli::replica
