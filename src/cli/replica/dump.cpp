#include "cli/replica/dump.hpp"

#include <fmt/core.h>
#include <re2/re2.h>
#include <unistd.h>

#include <system_error>

#include "cli/process.hpp"
#include "cli/strings.hpp"
#include "text/redact.hpp"

namespace copilot_guard::cli::replica {
namespace {

constexpr Seconds max_dump_time{3600};
constexpr std::size_t max_dump_output = 2'000'000'000;
constexpr int versions_to_try = 10;

std::string program_output(const Command& command, std::string_view input = "", const std::string& password = "") {
  Finished finished = run_to_end(command, input, max_dump_time, max_dump_output);
  if (finished.end == Finished::End::exited && finished.status == 0) return std::move(finished.output);
  const std::string errors = text::redact(join(split(strip(finished.errors), '\n'), " "), {password});
  throw SetupError(fmt::format("{} failed: {}", Path(command.argv[0]).filename().string(),
                               finished.end == Finished::End::exited ? errors : "it ran too long or printed too much"));
}

// Nothing for a program that is not there.
std::string answer_of(const std::string& program, const char* option) {
  try {
    return std::string(strip(program_output({{program, option}})));
  } catch (const std::runtime_error&) {
    return "";
  }
}

void remove_line(std::string& script, std::size_t start) {
  if (start != std::string::npos) script.erase(start, script.find('\n', start + 1) - start);
}

// Only psql knows \restrict, and a pg_dump that is newer than the target sets what the target does not know.
std::string for_the_server(std::string script) {
  const auto in_header = [&](const char* line) {
    const std::size_t found = script.find(line);
    return found < script.find("\nSET row_security") ? found : std::string::npos;
  };
  if (const std::size_t opening = in_header("\n\\restrict "); opening != std::string::npos) {
    remove_line(script, opening);
    remove_line(script, script.rfind("\n\\unrestrict "));
  }
  remove_line(script, in_header("\nSET transaction_timeout"));
  return script;
}

}  // namespace

std::optional<Path> find_dump_programs(int major_version) {
  std::vector<Path> folders;
  if (const std::string pg_config = environment("PG_CONFIG"); !pg_config.empty()) {
    folders.emplace_back(answer_of(pg_config, "--bindir"));
  }
  for (int version = major_version; version < major_version + versions_to_try; ++version) {
    const Path folder = fmt::format("/usr/lib/postgresql/{}/bin", version);
    if (std::filesystem::exists(folder / "pg_dump")) folders.push_back(folder);
  }
  folders.emplace_back();  // PATH
  for (const Path& folder : folders) {
    int version = 0;
    if (RE2::PartialMatch(answer_of(folder / "pg_dump", "--version"), R"(\) (\d+))", &version) &&
        version >= major_version) {
      return folder;
    }
  }
  return std::nullopt;
}

Dump::Dump(Path programs, Session& source, const Scope& scope) : programs_(std::move(programs)) {
  {
    const auto deferred = defer_interrupts();
    archive_ = std::filesystem::temp_directory_path() / "copilot-guard-schema.XXXXXX";
    if (Descriptor(mkstemp(archive_.data())).number() < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot create " + archive_);
    }
    remover_.emplace([this] { unlink(archive_.c_str()); });
  }
  Command dump{{programs_ / "pg_dump", "--format=custom", "--schema-only", "--no-sync", "--no-password",
                "--encoding=UTF8", "--quote-all-identifiers", "--no-privileges", "--no-security-labels",
                "--no-publications", "--no-subscriptions", "--lock-wait-timeout=30s", "--file=" + archive_,
                "--snapshot=" + source.value("SELECT pg_export_snapshot()"),
                "--dbname=" + source.address().connection_string()}};
  // It would lock them, which takes a privilege.
  for (const Omission& omission : scope.omissions) dump.argv.push_back("--exclude-table=" + omission.sql);
  dump.environment = {"PGPASSWORD=" + source.password()};
  program_output(dump, "", source.password());

  static const RE2 listed(R"((\d+); (\d+ \d+) .*)", RE2::Latin1);
  for (const std::string& line : split(program_output({{programs_ / "pg_restore", "--list", archive_}}), '\n')) {
    std::string number;
    std::string entry;
    if (RE2::FullMatch(line, listed, &number, &entry) && numbers_.emplace(entry, number).second)
      entries_.push_back(entry);
  }
}

std::string Dump::script(const std::vector<std::string>& chosen, const std::string& section) const {
  std::string list;
  for (const std::string& entry : chosen) list += numbers_.at(entry) + ";\n";
  return for_the_server(program_output({{programs_ / "pg_restore", "--no-owner", "--no-tablespaces", "--file=-",
                                         "--section=" + section, "--use-list=/dev/stdin", archive_}},
                                       list));
}

}  // namespace copilot_guard::cli::replica
