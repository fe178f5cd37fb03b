#include "cli/database/ephemeral.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <libpq-fe.h>
#include <pwd.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <system_error>
#include <thread>

#include "cli/database/connection.hpp"
#include "cli/database/script.hpp"
#include "cli/database/sql.hpp"
#include "cli/errors.hpp"
#include "cli/json.hpp"
#include "cli/strings.hpp"
#include "text/redact.hpp"

namespace copilot_guard::cli {
namespace {

constexpr Seconds max_start_time{120};
constexpr Seconds max_program_time{3600};
constexpr std::size_t max_program_output = 10'000'000;
constexpr const char* administrator = "postgres";
constexpr const char* create_extension = "CREATE EXTENSION IF NOT EXISTS copilot_guard";

std::string output_of(const Command& command, std::string_view input = {}) {
  const Finished finished = run_to_end(command, input, max_program_time, max_program_output);
  if (finished.end == Finished::End::exited && finished.status == 0) return std::string(strip(finished.output));
  throw SetupError(fmt::format("{} failed: {}", Path(command.argv[0]).filename().string(),
                               finished.end == Finished::End::exited ? text::redact(strip(finished.errors))
                                                                     : "it ran too long or printed too much"));
}

Path find_server_programs() {
  const std::string named = environment("PG_CONFIG");
  const std::string pg_config = named.empty() ? "pg_config" : named;
  Path programs;
  try {
    programs = output_of({{pg_config, "--bindir"}});
  } catch (const std::system_error& error) {
    throw SetupError(fmt::format("--ephemeral needs PostgreSQL: {}; install it, or set PG_CONFIG", error.what()));
  }
  if (!std::filesystem::exists(programs / "postgres")) {
    throw SetupError(fmt::format("--ephemeral needs PostgreSQL's server, and {} has none", programs.string()));
  }
  if (!std::filesystem::exists(Path(output_of({{pg_config, "--sharedir"}})) / "extension/copilot_guard.control")) {
    throw SetupError(fmt::format(
        "the server in {} lacks the copilot_guard extension; run `make install` in its source, or set PG_CONFIG",
        programs.string()));
  }
  return programs;
}

// The server refuses to run as root.
std::optional<Account> server_account() {
  if (geteuid() != 0) return std::nullopt;
  for (const char* name : {"nobody", "postgres"}) {
    if (const passwd* entry = getpwnam(name)) return Account{entry->pw_uid, entry->pw_gid};
  }
  throw SetupError("--ephemeral cannot run a server as root, and there is no user nobody or postgres");
}

// TMPDIR will not do if it is closed to the server's user, or too long for the address of a socket.
Path temporary_folder(bool for_another_user) {
  namespace fs = std::filesystem;
  constexpr std::size_t max_length = 60;
  const Path preferred = fs::canonical(fs::temp_directory_path());
  for (Path folder = preferred; for_another_user && folder.has_relative_path(); folder = folder.parent_path()) {
    if ((fs::status(folder).permissions() & fs::perms::others_exec) == fs::perms::none) return "/tmp";
  }
  return preferred.string().size() <= max_length ? preferred : "/tmp";
}

// libpq, psql and the server all read these, and each release reads more of them.
std::vector<std::string> withhold_postgres_variables() {
  std::vector<std::string> withheld;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (variable.starts_with("PG") && !variable.starts_with("PG_CONFIG=")) withheld.emplace_back(variable);
  }
  for (const std::string& variable : withheld) unsetenv(variable.substr(0, variable.find('=')).c_str());
  return withheld;
}

// The roles that could run the SQL, with the best kind first. $1 lists those that were made for the scripts, and $2
// those of the policy file.
constexpr const char* readers_sql = R"sql(
SELECT r.rolname FROM pg_roles r
LEFT JOIN pg_shseclabel l ON l.objoid = r.oid AND l.provider = 'copilot_guard'
WHERE NOT r.rolsuper AND (r.rolcanlogin OR $2::jsonb ? r.rolname OR $1::jsonb ? r.rolname AND (
    SELECT bool_or(has_any_column_privilege(r.oid, c.oid, 'SELECT') AND
                   NOT has_any_column_privilege('public', c.oid, 'SELECT'))
           AND NOT bool_or(has_any_column_privilege(r.oid, c.oid, 'INSERT, UPDATE'))
    FROM pg_class c WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relnamespace <> 'pg_catalog'::regnamespace))
ORDER BY l.label IS NULL, NOT (r.rolcanlogin OR $2::jsonb ? r.rolname) FETCH FIRST 1 ROW WITH TIES
)sql";

constexpr const char* has_own_grant_sql = R"sql(
SELECT FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND has_any_column_privilege($1::name, oid, 'SELECT')
                       AND NOT has_any_column_privilege('public', oid, 'SELECT') LIMIT 1
)sql";

constexpr const char* grant_reading_script = R"sql(
SELECT format('GRANT USAGE ON SCHEMA %I TO %I', nspname, :'role'),
       format('GRANT SELECT (%s) ON %s TO %I', string_agg(quote_ident(column_name), ', '), relation, :'role')
FROM copilot_guard.column_treatments(quote_ident(:'role')::regrole)
JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
WHERE NOT :'forbidden'::jsonb ? concat_ws('.', nspname, relname)
  AND (NOT :'forbidden'::jsonb ? concat_ws('.', nspname, relname, column_name) OR treatment NOT IN ('open', 'refuse'))
GROUP BY nspname, relation \gexec
)sql";

}  // namespace

EphemeralServer::EphemeralServer(const std::vector<std::string>& sources, const std::string& database_name)
    : withheld_variables_(withhold_postgres_variables()) {
  std::vector<Script> scripts;
  std::string hint;
  for (const std::string& source : sources) {
    const std::vector<ScriptFile> files = list_scripts(source);
    for (const ScriptFile& file : files) scripts.emplace_back(file);
    if (hint.empty()) hint = surprise_in_order(files);
  }
  programs_ = find_server_programs();
  owner_ = server_account();
  make_home();
  start();
  try {
    load(scripts, database_name);
  } catch (const SetupError& error) {
    throw SetupError(hint.empty() ? error.what() : fmt::format("{} ({})", error.what(), hint));
  }
}

void EphemeralServer::make_home() {
  std::string pattern = temporary_folder(owner_.has_value()) / "copilot-guard.XXXXXX";
  const auto deferred = defer_interrupts();
  if (mkdtemp(pattern.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot create " + pattern);
  home_ = pattern;
  remove_home_.emplace([home = home_] {
    std::error_code ignored;
    std::filesystem::remove_all(home, ignored);
  });
  if (owner_ && chown(home_.c_str(), owner_->user, owner_->group) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot hand " + pattern + " to the server's user");
  }
}

void EphemeralServer::start() {
  const Path data = home_ / "data";
  const Path log_path = home_ / "server.log";
  output_of({{programs_ / "initdb", "-D", data, "--no-sync", "--auth=trust", "-U", administrator, "--encoding=UTF8",
              "--locale=C.UTF-8"},
             owner_,
             SIGTERM});
  const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const Descriptor log(open(log_path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  // SIGQUIT is the server's immediate shutdown, which still frees its shared memory.
  const Command command{{programs_ / "postgres", "-D", data, "-k", home_, "-p", "5432", "--listen_addresses=",
                         "--fsync=off", "--shared_preload_libraries=copilot_guard", "--TimeZone=UTC"},
                        owner_,
                        SIGQUIT};
  const Child& server = server_.emplace(command, nothing.number(), log.number(), log.number());
  database_name_ = "postgres";
  const auto deadline = deadline_after(max_start_time);
  while (PQping(as_administrator().connection_string().c_str()) != PQPING_OK) {
    if (server.status() || Clock::now() > deadline) {
      throw SetupError(fmt::format("the throwaway server did not start: {}", strip(read_text(log_path))));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void EphemeralServer::load(const std::vector<Script>& scripts, const std::string& database_name) {
  const auto naming = std::ranges::find_if(scripts, [](const Script& script) { return !script.database_name.empty(); });
  const std::string mentioned = naming == scripts.end() ? "postgres" : naming->database_name;
  const std::string name = database_name.empty() ? mentioned : database_name;
  const bool scripts_create_it = naming != scripts.end() && naming->creates_database && name == mentioned;
  const auto exists = [&] {
    const char* sql = "SELECT FROM pg_database WHERE datname = $1";
    return !Connection(as_administrator()).rows("look for the database", sql, {name}).empty();
  };
  const auto enter = [&] {
    database_name_ = name;
    if (std::ranges::none_of(scripts, &Script::creates_extension)) psql({"-c", create_extension});
  };

  if (!exists() && !scripts_create_it) {
    psql({"-c", "CREATE DATABASE " + identifier(name)});
  }
  if (exists()) enter();
  made_roles_ = {administrator};
  for (const Script& script : scripts) {
    make_missing_roles(script.needed_roles);
    run_script(script);
    if (database_name_ != name && exists()) enter();
  }
  database_name_ = name;
  // Everyone has TEMP by default, which fails the role check, and the scripts need not know the database's name.
  psql({"-c", create_extension, "-c", fmt::format("REVOKE TEMP ON DATABASE {} FROM PUBLIC", identifier(name))});
}

// A dump names its owners and grantees, and leaves it to the server to have them.
void EphemeralServer::make_missing_roles(const std::set<std::string>& roles) {
  if (roles.empty()) return;
  const char* sql = "SELECT name FROM jsonb_array_elements_text($1) name WHERE to_regrole(quote_ident(name)) IS NULL";
  const std::string names = Json(roles).dump();
  std::string commands;
  for (const Row& row : Connection(as_administrator()).rows("look for the roles", sql, {names})) {
    commands += fmt::format("CREATE ROLE {};\n", identifier(*made_roles_.insert(row[0].value_or("")).first));
  }
  if (!commands.empty()) psql({"-f", "-"}, commands);
}

void EphemeralServer::add_policy_roles(const std::set<std::string>& roles) {
  make_missing_roles(roles);
  policy_roles_ = roles;
}

std::vector<std::string> EphemeralServer::grant_to_policy_roles(const std::vector<std::string>& forbidden) const {
  std::vector<std::string> granted;
  for (const std::string& role : policy_roles_) {
    if (!made_roles_.contains(role)) continue;
    if (!Connection(as_administrator()).rows("look for the role's grants", has_own_grant_sql, {role}).empty()) continue;
    psql({"-v", "role=" + role, "-v", "forbidden=" + Json(forbidden).dump(), "-f", "-"}, grant_reading_script);
    granted.push_back(role);
  }
  return granted;
}

void EphemeralServer::run_script(const Script& script) const {
  constexpr std::string_view piped = "psql:<stdin>:";
  const std::optional<std::string> adapted = script.adapted_text(made_roles_);
  std::vector<std::string> arguments = {"-f", adapted ? "-" : script.path};
  if (script.in_one_transaction) arguments.emplace_back("--single-transaction");
  try {
    psql(arguments, adapted.value_or(""));
  } catch (const SetupError& error) {
    std::string message = error.what();
    if (const std::size_t at = message.find(piped); at != std::string::npos) {
      message.replace(at, piped.size(), fmt::format("psql:{}:", script.path.string()));
    }
    // A deferred constraint fails at the commit, which is on no line.
    const bool names_it = message.find(script.path.filename().string()) != std::string::npos;
    throw SetupError(names_it ? message : fmt::format("{}: {}", script.path.string(), message));
  }
}

void EphemeralServer::psql(const std::vector<std::string>& arguments, std::string_view input) const {
  Database quiet = as_administrator();
  quiet.settings["options"] = "-c client_min_messages=error";
  Command command{{programs_ / "psql", "-X", "-q", "-o", "/dev/null", "-v", "ON_ERROR_STOP=1", "-v", "VERBOSITY=terse",
                   "-d", quiet.connection_string()}};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  output_of(command, input);
}

Database EphemeralServer::as_administrator() const {
  return {{{"host", home_}, {"port", "5432"}, {"user", administrator}, {"dbname", database_name_}}};
}

Database EphemeralServer::as_reader(const std::string& role) const {
  Database database = as_administrator();
  std::vector<std::string> candidates;
  if (role.empty()) {
    const Connection::Parameters lists = {Json(made_roles_).dump(), Json(policy_roles_).dump()};
    for (const Row& row : Connection(database).rows("list the roles", readers_sql, lists)) {
      candidates.push_back(row[0].value_or(""));
    }
    std::ranges::sort(candidates);
    if (candidates.empty()) {
      throw SetupError(
          "the scripts create no role to run the SQL as; add CREATE ROLE reader LOGIN, and grant it SELECT on what "
          "the model may read");
    }
    if (candidates.size() > 1) {
      throw SetupError(
          fmt::format("the server has several roles ({}); choose one with --role", join(candidates, ", ")));
    }
  }
  const std::string& reader = role.empty() ? candidates.front() : role;
  if (made_roles_.contains(reader) || policy_roles_.contains(reader)) {
    psql({"-c", fmt::format("ALTER ROLE {} LOGIN", identifier(reader))});
  }
  database.settings["user"] = reader;
  return database;
}

}  // namespace copilot_guard::cli
