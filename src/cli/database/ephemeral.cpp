#include "cli/database/ephemeral.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <libpq-fe.h>
#include <pwd.h>
#include <unistd.h>

#include <fstream>
#include <system_error>
#include <thread>

#include "cli/database/connection.hpp"
#include "cli/errors.hpp"
#include "cli/strings.hpp"
#include "text/pattern.hpp"
#include "text/redact.hpp"

namespace copilot_guard::cli {
namespace {

constexpr Seconds max_start_time{120};
constexpr Seconds max_program_time{3600};
constexpr std::size_t max_program_output = 10'000'000;
constexpr const char* administrator = "postgres";
constexpr const char* create_extension = "CREATE EXTENSION IF NOT EXISTS copilot_guard";

std::string quote_name(const std::string& name) {
  return '"' + join(split(name, '"'), "\"\"") + '"';
}

std::string output_of(const Command& command) {
  const Finished finished = run_to_end(command, "", max_program_time, max_program_output);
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

std::vector<Path> list_scripts(const Path& folder) {
  std::error_code error;
  std::vector<Path> scripts;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    if (ascii_lower(name).ends_with(".sql") && !name.starts_with('.')) scripts.push_back(entry.path());
  }
  if (error) throw SetupError(fmt::format("cannot read the folder {}: {}", folder.string(), error.message()));
  if (scripts.empty()) throw SetupError(fmt::format("the folder {} has no .sql file", folder.string()));
  std::ranges::sort(scripts);
  return scripts;
}

// Scripts are often written for a container that has made their database, and name it in a GRANT.
struct ScriptHints {
  std::string database_name;
  bool creates_database = false;
  bool creates_extension = false;
};

ScriptHints read_hints(const std::vector<Path>& scripts) {
  static const RE2& names_database =
      text::compile(R"re((?i)^[^-']*?\b(create|alter|on)\s+database\s+(?:"([^"]+)"|([\pL_][\pL\w$]*)))re");
  static const RE2& creates_extension = text::compile(R"re((?i)^[^-']*\bcreate\s+extension\s+"?copilot_guard\b)re");
  ScriptHints hints;
  for (const Path& script : scripts) {
    std::ifstream file(script);
    for (std::string line; std::getline(file, line);) {
      hints.creates_extension |= text::contains(line, creates_extension);
      if (text::Match<3> match; hints.database_name.empty() && text::find<3>(names_database, line, 0, match)) {
        hints.creates_database = ascii_lower(match[1]) == "create";
        hints.database_name = match[2].empty() ? ascii_lower(match[3]) : std::string(match[2]);
      }
    }
  }
  return hints;
}

}  // namespace

EphemeralServer::EphemeralServer(const Path& scripts, const std::string& database_name) {
  const std::vector<Path> files = list_scripts(scripts);
  programs_ = find_server_programs();
  owner_ = server_account();
  make_home();
  start();
  load(files, database_name);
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

void EphemeralServer::load(const std::vector<Path>& scripts, const std::string& database_name) {
  const ScriptHints hints = read_hints(scripts);
  std::string name = database_name.empty() ? hints.database_name : database_name;
  if (name.empty()) name = "postgres";
  const auto exists = [&] {
    const char* sql = "SELECT FROM pg_database WHERE datname = $1";
    return !Connection(as_administrator()).rows("look for the database", sql, {name}).empty();
  };
  const auto enter = [&] {
    database_name_ = name;
    if (!hints.creates_extension) psql({"-c", create_extension});
  };

  if (!exists() && !(hints.creates_database && name == hints.database_name)) {
    psql({"-c", "CREATE DATABASE " + quote_name(name)});
  }
  if (exists()) enter();
  for (const Path& script : scripts) {
    psql({"-f", script});
    if (database_name_ != name && exists()) enter();
  }
  database_name_ = name;
  // Everyone has TEMP by default, which fails the role check, and the scripts need not know the database's name.
  psql({"-c", create_extension, "-c", fmt::format("REVOKE TEMP ON DATABASE {} FROM PUBLIC", quote_name(name))});
}

void EphemeralServer::psql(const std::vector<std::string>& arguments) const {
  Database quiet = as_administrator();
  quiet.settings["options"] = "-c client_min_messages=error";
  Command command{{programs_ / "psql", "-X", "-q", "-o", "/dev/null", "-v", "ON_ERROR_STOP=1", "-v", "VERBOSITY=terse",
                   "-d", quiet.connection_string()}};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  output_of(command);
}

// The empty values keep libpq's variables from leading anywhere else.
Database EphemeralServer::as_administrator() const {
  return {{{"host", home_},
           {"hostaddr", ""},
           {"port", "5432"},
           {"user", administrator},
           {"dbname", database_name_},
           {"options", ""},
           {"channel_binding", "disable"},
           {"target_session_attrs", "any"}}};
}

Database EphemeralServer::as_reader(const std::string& role) const {
  Database database = as_administrator();
  std::vector<std::string> candidates;
  if (role.empty()) {
    const char* sql = R"(
        SELECT r.rolname FROM pg_roles r
        LEFT JOIN pg_shseclabel l ON l.objoid = r.oid AND l.provider = 'copilot_guard'
        WHERE r.rolcanlogin AND NOT r.rolsuper ORDER BY l.label IS NULL FETCH FIRST 1 ROW WITH TIES)";
    for (const Row& row : Connection(database).rows("list the roles", sql)) candidates.push_back(row[0].value_or(""));
    if (candidates.empty()) {
      throw SetupError(
          "the scripts create no role to run the SQL as; add CREATE ROLE reader LOGIN, and grant it SELECT on what "
          "the model may read");
    }
    if (candidates.size() > 1) {
      throw SetupError(
          fmt::format("the scripts create several roles ({}); choose one with --role", join(candidates, ", ")));
    }
  }
  database.settings["user"] = role.empty() ? candidates.front() : role;
  return database;
}

}  // namespace copilot_guard::cli
