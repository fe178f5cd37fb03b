#include "cli/replica/replica.hpp"

#include "cli/config.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli::replica {

Addresses::Addresses(const std::string& source_url) {
  const std::string url(strip(source_url.empty() ? environment("COPILOT_GUARD_SOURCE_URL") : source_url));
  if (url.empty()) throw SetupError("no source: pass --source with its URL, or set COPILOT_GUARD_SOURCE_URL");
  if (strip(environment("COPILOT_GUARD_DATABASE_URL")).empty()) {
    throw SetupError("no target: set COPILOT_GUARD_DATABASE_URL to a superuser's URL on the server that has the guard");
  }
  source = Database::from_url(url, true);
  target = Database::from_url(database_url(""), true);
}

std::optional<std::string> unfit_as_target(Session& target) {
  if (!target.holds("SELECT current_setting('is_superuser')::bool")) {
    return "the target's user is no superuser; name one in COPILOT_GUARD_DATABASE_URL";
  }
  if (target.holds("SELECT pg_is_in_recovery()")) return "the target is a standby; name a primary";
  if (!target.holds("SELECT true FROM pg_extension WHERE extname = 'copilot_guard'")) {
    return "the target lacks the guard; preload copilot_guard there, and run CREATE EXTENSION copilot_guard";
  }
  if (target.holds("SELECT to_regclass('copilot_guard._replica') IS NULL")) {
    return "the target's extension is too old; run ALTER EXTENSION copilot_guard UPDATE there";
  }
  return std::nullopt;
}

Session open_target(const Addresses& addresses) {
  Session target(addresses.target, Side::target);
  if (const auto reason = unfit_as_target(target)) throw SetupError(*reason);
  if (!target.holds("SELECT true FROM copilot_guard._replica")) {
    throw SetupError("the target is no replica; make it one with `copilot-guard replica create`");
  }
  return target;
}

void lock_replica(Session& target) {
  // The backend of a command that was killed may take a moment to notice.
  if (target.attempt(
          "SET LOCAL lock_timeout = '3s'; SELECT pg_advisory_lock('copilot_guard._replica'::regclass::int, 0)")) {
    throw SetupError("another `copilot-guard replica` is at work on the target; wait for it to end");
  }
}

std::string source_id(Session& source) {
  return source.value(
      "SELECT system_identifier || ' ' || oid FROM pg_control_system(), pg_database WHERE datname = "
      "current_database()");
}

void require_own_source(Session& source, const State& state) {
  // pg_upgrade gives the server another identifier, and keeps the publication.
  if (source.holds("SELECT true FROM pg_publication WHERE pubname = $1", {state.name})) return;
  if (source_id(source) != state.source_id) {
    throw SetupError("the target is a replica of another database than this source; name that one, or another target");
  }
}

}  // namespace copilot_guard::cli::replica
