// `create` and `sync` are one procedure: `create` starts from a target that remembers nothing.
#include <fmt/core.h>

#include <random>

#include "cli/escape.hpp"
#include "cli/replica/backlog.hpp"
#include "cli/replica/checks.hpp"
#include "cli/replica/closing.hpp"
#include "cli/replica/commands.hpp"
#include "cli/replica/migration.hpp"
#include "cli/replica/progress.hpp"
#include "cli/replica/protection.hpp"
#include "cli/replica/removal.hpp"
#include "cli/replica/subscription.hpp"
#include "cli/replica/survey.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli::replica {
namespace {

[[noreturn]] void refuse(const std::vector<std::string>& problems) {
  for (const std::string& problem : problems) fmt::print(stderr, "problem: {}\n", terminal_text(problem));
  throw SetupError(fmt::format("{} problem{}; the schema and the data are as they were", problems.size(),
                               problems.size() == 1 ? "" : "s"));
}

class Update {
 public:
  Update(const Request& request, const Addresses& addresses, Replica replica, bool creating)
      : request_(request), addresses_(addresses), replica_(std::move(replica)), creating_(creating) {}

  int run() {
    if (!creating_) spare_tables_without_identity();
    const bool starts_over = creating_ || !can_resume(replica_);
    if (starts_over && !creating_) print_line("the slot, its WAL, the publication or the subscription is gone");
    Outcome outcome = attempt(starts_over);
    // The schema may have changed again meanwhile, or the source may have been away for a moment.
    if (outcome != Outcome::caught_up && can_resume(replica_)) outcome = attempt(false);
    if (outcome == Outcome::changes_fail && !starts_over) {
      print_line("the subscription still fails on the changes that it holds, and the target's log says why");
      outcome = attempt(true);
    }
    if (outcome == Outcome::changes_fail) throw SetupError("the subscription fails, and the target's log says why");
    if (outcome == Outcome::copy_fails) give_up_copies();
    const std::vector<std::string> failures = finish();
    for (const std::string& failure : failures) print_line("could not make " + failure);
    print_line("the replica is up to date");
    return failures.empty() ? exit_passed : exit_failed;
  }

 private:
  enum class Outcome { caught_up, changes_fail, copy_fails };

  // Their writes fail on the source for as long as they are published, so this waits for no check.
  void spare_tables_without_identity() {
    const Scope scope = read_scope(source_, target_, state_.skips);
    const Inventory inventory = read_inventory(source_, scope.roles);
    for (const Oid& oid : published_tables(replica_)) {
      const Relation* table = inventory.relation(oid);
      if (table == nullptr || table->has_identity()) continue;
      withdraw(replica_, {oid});
      if (const Relation* recorded = state_.inventory.relation(oid)) {
        target_.run("BEGIN");
        close_for_copy(target_, {recorded->place()}, state_);
        save_state(target_, state_);
        target_.run("COMMIT");
      }
      print_line(
          fmt::format("table {} has lost its replica identity; it is unpublished, so that the source can update "
                      "it again, and closed on the target",
                      shown(table->sql())));
    }
  }

  Outcome attempt(bool starts_over) {
    drop_sinks();
    survey_.emplace(replica_, skips());
    const Dump dump(check(), source_, survey_->scope);
    source_.run("COMMIT");
    if (!undo_) arm_undo();

    std::optional<Backlog> backlog;
    if (!starts_over) {
      pause(replica_);
      if (!drops_table_in_mid_copy()) backlog = read_backlog(replica_, schema(), survey_->lsn);
    }
    Oids& to_copy = survey_->changes.to_copy;
    if (backlog) to_copy.insert(backlog->tables.begin(), backlog->tables.end());
    if (!backlog) to_copy = schema().leaves();
    announce();
    change_target(dump, backlog, !state_.was_complete && starts_over);
    if (backlog) {
      resume(replica_);
    } else {
      clear_source(source_, state_);
      print_line("subscribing, which waits for the transactions that are under way on the source");
      subscribe(replica_);
    }
    return catch_up();
  }

  Skips skips() const {
    Skips skips = creating_ ? Skips() : state_.skips;
    skips.tables.insert(request_.skip.begin(), request_.skip.end());
    skips.extensions.insert(request_.skip_extensions.begin(), request_.skip_extensions.end());
    return skips;
  }

  // Returns the folder of pg_dump.
  Path check() {
    Findings findings;
    check_servers(replica_, findings);
    check_schema(replica_, survey_->scope, schema(), findings);
    std::vector<std::string>& problems = findings.problems;
    problems.insert(problems.end(), survey_->changes.problems.begin(), survey_->changes.problems.end());
    for (const std::string& name : survey_->scope.unmatched) {
      if (!includes(request_.skip, name) && !includes(request_.skip_extensions, name)) continue;
      problems.push_back(fmt::format("the source has no {} to skip; write a table as SCHEMA.TABLE or SCHEMA.*", name));
    }
    for (const Place& place :
         request_.allow_drop || !state_.was_complete ? std::vector<Place>() : survey_->changes.dropped) {
      problems.push_back(
          fmt::format("{} {} is dropped on the source or skipped, and the target still has its data; "
                      "drop it there, or pass --allow-drop",
                      place.column.empty() ? "table" : "column", shown(place.sql())));
    }
    const std::optional<Path> programs = find_dump_programs(source_.major_version());
    if (!programs) {
      problems.push_back(
          fmt::format("no pg_dump of version {0} or later was found; install postgresql-client-{0}, or "
                      "put one on PATH",
                      source_.major_version()));
    }
    try {
      policy_ = read_policy_file(request_.policy);
      check_roles(target_, *policy_, survey_->scope, problems);
    } catch (const SetupError& error) {
      problems.emplace_back(error.what());
    }
    if (!undo_) {
      for (const std::string& warning : findings.warnings) print_line("warning: " + warning);
    }
    if (!problems.empty()) refuse(problems);
    return *programs;
  }

  void arm_undo() {
    undo_.emplace([this, backends = Backends{source_.backend_id(), target_.backend_id()}, name = state_.name] {
      if (!is_finished_) (creating_ ? abandon_creation : abandon_sync)(addresses_, backends, name);
    });
  }

  // The server refuses that while the subscription has the table.
  bool drops_table_in_mid_copy() {
    const std::map<Place, bool> subscribed = subscribed_tables(target_, state_);
    return std::ranges::any_of(survey_->changes.dropped,
                               [&](const Place& place) { return subscribed.contains(place) && !subscribed.at(place); });
  }

  void announce() const {
    if (!creating_) {
      for (const std::string& line : survey_->changes.drift) print_line(line);
    }
    const Oids& to_copy = survey_->changes.to_copy;
    if (to_copy.size() == schema().leaves().size()) return print_line("copying the schema and all tables");
    for (const Oid& oid : to_copy) print_line("to be copied: " + shown(schema().relation(oid)->sql()));
  }

  // One transaction, so that nothing can be read before its policy is in place.
  void change_target(const Dump& dump, const std::optional<Backlog>& backlog, bool is_first_schema) {
    const Changes& changes = survey_->changes;
    // A new value cannot be used in the transaction that adds it.
    for (const std::string& statement : changes.enum_statements) target_.run(statement);
    target_.run("BEGIN");
    Protection protection(target_, *policy_, state_);
    prepare_schema(migration(), dump);
    std::set<Place> to_copy;
    for (const Oid& oid : changes.to_copy) to_copy.insert(schema().relation(oid)->place());
    protection.restore(changes, to_copy, {.closes_new = !is_first_schema, .may_loosen = request_.allow_loosening});
    // Only now are the roles' modes and memberships known.
    if (const auto exposures = password_exposures(target_); !exposures.empty() && !source_.password().empty()) {
      refuse(exposures);
    }
    if (backlog) state_.sinks = make_sinks(target_, schema(), *backlog);
    state_.source_id = source_id(source_);
    state_.skips = survey_->scope.skips;
    state_.inventory = schema();
    state_.to_copy = changes.to_copy;
    save_state(target_, state_);
    if (!backlog) drop_subscription(target_, state_);
    target_.run("COMMIT");
  }

  void drop_sinks() {
    if (state_.sinks.empty()) return;
    for (const std::string& statement : std::exchange(state_.sinks, {})) target_.run(statement);
    save_state(target_, state_);
  }

  Outcome catch_up() {
    const Progress copies = await_copies(target_, state_);
    source_ = Session(addresses_.source, Side::source);  // it may have been idle for hours
    if (await_lsn(target_, state_, current_lsn(source_)) == Progress::stalled) return Outcome::changes_fail;
    return copies == Progress::done ? Outcome::caught_up : Outcome::copy_fails;
  }

  // A copy that is tried again and again would load the source, and keep a slot there.
  [[noreturn]] void give_up_copies() {
    const auto places = schema().by_place();
    std::vector<std::string> names;
    Oids tables;
    for (const auto& [place, is_done] : subscribed_tables(target_, state_)) {
      if (is_done || !places.contains(place)) continue;
      names.push_back(shown(place.sql()));
      tables.insert(places.at(place)->oid);
    }
    if (!creating_) {
      withdraw(replica_, tables);
      target_.run(fmt::format("ALTER SUBSCRIPTION {} REFRESH PUBLICATION", state_.name));
    }
    throw SetupError(fmt::format("the copy fails, and the target's log says why; not copied: {}", join(names, ", ")));
  }

  std::vector<std::string> finish() {
    drop_sinks();
    Oids copied = survey_->changes.to_copy;
    copied.insert(survey_->unfinished.begin(), survey_->unfinished.end());
    std::vector<std::string> failures = complete_schema(migration(), source_, copied);
    const auto deferred = defer_interrupts();
    target_.run("BEGIN");
    open_copied_tables(target_, state_);
    state_.is_live = state_.was_complete = true;
    save_state(target_, state_);
    target_.run("COMMIT");
    is_finished_ = true;
    for (const std::string& line : what_does_not_replicate(source_, survey_->scope, schema())) print_line(line);
    for (const Place& place : unlisted_places(target_)) {
      print_line("closed until the policy file lists it: " + shown(place.sql()));
    }
    warn_of_roles_without_grants(target_, *policy_);
    return failures;
  }

  const Inventory& schema() const { return survey_->inventories.source; }
  Migration migration() { return {target_, survey_->scope, survey_->inventories, survey_->changes}; }

  const Request& request_;
  const Addresses& addresses_;
  Replica replica_;
  Session& source_ = replica_.source;
  Session& target_ = replica_.target;
  State& state_ = replica_.state;
  const bool creating_;
  std::optional<PolicyFile> policy_;
  std::optional<Survey> survey_;
  bool is_finished_ = false;
  std::optional<Cleanup> undo_;
};

}  // namespace

int create_command(const Request& request) {
  const Addresses addresses(request.source);
  Replica replica{Session(addresses.target, Side::target), Session(addresses.source, Side::source), {}};
  if (const auto reason = unfit_as_target(replica.target)) {
    Findings findings{{*reason}, {}};
    check_source(replica.source, replica.state, findings);
    Skips skips{{request.skip.begin(), request.skip.end()},
                {request.skip_extensions.begin(), request.skip_extensions.end()},
                {}};
    const Scope scope = read_scope(replica.source, replica.target, skips);
    check_schema(replica, scope, read_inventory(replica.source, scope.roles, scope.left_out), findings);
    refuse(findings.problems);
  }
  lock_replica(replica.target);
  State& state = replica.state = load_state(replica.target);
  if (state.is_live)
    throw SetupError("the target is a replica already; run `copilot-guard replica sync`, or `drop` first");
  if (state.name.empty()) {
    state.name = fmt::format("copilot_guard_{:08x}", std::random_device()());
  } else {
    require_own_source(replica.source, state);
  }
  return Update(request, addresses, std::move(replica), true).run();
}

int sync_command(const Request& request) {
  const Addresses addresses(request.source);
  Replica replica{open_target(addresses), Session(addresses.source, Side::source), {}};
  lock_replica(replica.target);
  replica.state = load_state(replica.target);
  require_own_source(replica.source, replica.state);
  if (!replica.state.is_live)
    throw SetupError("this replica was dropped or never finished; run `copilot-guard replica create`");
  return Update(request, addresses, std::move(replica), false).run();
}

}  // namespace copilot_guard::cli::replica
