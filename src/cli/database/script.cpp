#include "cli/database/script.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <functional>

#include "cli/errors.hpp"
#include "cli/strings.hpp"
#include "text/pattern.hpp"

namespace copilot_guard::cli {
namespace {

const std::string sql_name = R"((?:"(?:[^"]|"")+"|[\pL_][\pL\w$]*))";

std::string unquoted(std::string_view name) {
  if (!name.starts_with('"')) return ascii_lower(name);
  std::string bare(name.substr(1, name.size() - 2));
  RE2::GlobalReplace(&bare, "\"\"", "\"");
  return bare;
}

enum class LineKind { sql, data, dropped, up_marker };

// Reads bytes, as a dump names its own encoding.
void for_each_line(const Path& path, const std::function<void(const std::string&, LineKind)>& visit) {
  // Of dbmate, goose, sql-migrate and node-pg-migrate.
  static const RE2& marker = text::compile(
      R"((?i)^\x{FEFF}?\s*--\s*(?:(?:migrate:\s*|\+goose\s+|\+migrate\s+)(up|down)\b|(up|down) migration\s*$))");
  static const RE2& starts_data = text::compile(R"((?i)^\\?copy\b.*\bfrom stdin\b)");
  // pg_dump 17 writes this, and older servers refuse it.
  constexpr std::string_view newer_setting = "SET transaction_timeout = 0;";
  std::ifstream file(path, std::ios::binary);
  if (!file) throw SetupError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  bool in_data = false;
  bool in_down = false;
  int number = 1;
  for (std::string line; std::getline(file, line); ++number) {
    if (line.find('\0') != std::string::npos) {
      throw SetupError(fmt::format("{}:{}: this is not SQL text; save it as UTF-8, or dump with --format=plain",
                                   path.string(), number));
    }
    if (in_data) {
      in_data = strip(line) != "\\.";
      visit(line, LineKind::data);
    } else if (text::Match<2> match; text::find<2>(marker, line, 0, match)) {
      in_down = ascii_lower(match[1].empty() ? match[2] : match[1]) == "down";
      visit(line, in_down ? LineKind::dropped : LineKind::up_marker);
    } else if (in_down || strip(line) == newer_setting) {
      visit(line, LineKind::dropped);
    } else {
      in_data = text::contains(line, starts_data);
      visit(line, LineKind::sql);
    }
  }
}

const RE2& role_creation() {
  static const RE2& pattern = text::compile(R"((?i)\bcreate\s+(role|user|group)\s+()" + sql_name + ")");
  return pattern;
}

// A name too many costs nothing but an unused role.
void find_needed_roles(std::string_view statements, std::set<std::string>& roles) {
  static const RE2& mention = text::compile(
      R"((?i)(?:\b(?:grant|create\s+policy)\b[^;]*?\sto|\brevoke\b[^;]*?\sfrom|\bowner\s+to|\bauthorization)\s+'?()" +
      sql_name + R"((?:\s*,\s*)" + sql_name + ")*)");
  static const RE2& grantor =
      text::compile(R"((?i)\b(?:privileges\s+for\s+(?:role|user)|granted\s+by)\s+()" + sql_name + ")");
  static const RE2& one_name = text::compile(sql_name);
  for (const RE2* pattern : {&mention, &grantor}) {
    text::for_each_match<1>(*pattern, statements, [&](const auto& list) {
      text::for_each_match<0>(one_name, list[1], [&](const auto& name) { roles.insert(unquoted(name[0])); });
    });
  }
  std::erase_if(roles, [](const std::string& role) {
    return role.starts_with("pg_") ||
           is_one_of(role, {"public", "none", "default", "group", "current_user", "current_role", "session_user"});
  });
}

}  // namespace

Script::Script(const ScriptFile& file) : path(file.path), in_one_transaction(file.is_migration) {
  static const RE2& names_database =
      text::compile(R"((?im)^[^-'\n]*?\b(create|alter|on)\s+database\s+()" + sql_name + ")");
  static const RE2& extension =
      text::compile(R"re((?im)^[^-'\n]*\bcreate\s+(?:extension|schema)\s+"?copilot_guard\b)re");
  static const RE2& hides_roles = text::compile(R"((?im)^\s*\\(?:i|ir|include\w*)\s|\bcreate\s+(?:role|user)\s+[%':]|)"
                                                R"(\balter\s+(?:role|user)\s+\S+\s+rename\b)");
  static const RE2& needs_own_transactions = text::compile(
      R"((?im)transaction:false|no ?transaction|\bconcurrently\b|\bvacuum\b|\breindex\b|\badd\s+value\b|\bcommit\s*;|^\s*\\|)"
      R"(\b(?:create|drop|alter)\s+(?:database|tablespace|system|subscription)\b)");
  std::string statements;
  for_each_line(path, [&](const std::string& line, LineKind kind) {
    has_lines_to_drop_ |= kind == LineKind::dropped;
    in_one_transaction |= kind == LineKind::up_marker;
    const bool is_statement = kind == LineKind::sql && !strip(line).starts_with("--") && !line.starts_with("INSERT ");
    if (is_statement || kind == LineKind::up_marker || line.starts_with("-- +")) statements.append(line).append("\n");
  });
  in_one_transaction = in_one_transaction && !text::contains(statements, needs_own_transactions);
  creates_extension = text::contains(statements, extension);
  if (text::Match<2> match; text::find<2>(names_database, statements, 0, match)) {
    creates_database = ascii_lower(match[1]) == "create";
    database_name = unquoted(match[2]);
  }
  text::for_each_match<2>(role_creation(), statements,
                          [&](const auto& match) { created_roles.insert(unquoted(match[2])); });
  if (!text::contains(statements, hides_roles)) find_needed_roles(statements, needed_roles);
  for (const std::string& role : created_roles) needed_roles.erase(role);
}

std::optional<std::string> Script::adapted_text(const std::set<std::string>& made_roles) const {
  if (!has_lines_to_drop_ && std::ranges::find_first_of(created_roles, made_roles) == created_roles.end()) {
    return std::nullopt;
  }
  std::string adapted;
  for_each_line(path, [&](const std::string& line, LineKind kind) {
    std::size_t copied = 0;
    if (kind == LineKind::sql) {
      text::for_each_match<2>(role_creation(), line, [&](const auto& match) {
        if (!made_roles.contains(unquoted(match[2]))) return;
        adapted.append(line, copied, text::start_of(match[0], line) - copied);
        if (ascii_lower(match[1]) == "user") adapted += fmt::format("ALTER ROLE {} LOGIN; ", match[2]);
        adapted += fmt::format("ALTER ROLE {}", match[2]);
        copied = text::end_of(match[0], line);
      });
    }
    // The last statement of an up section needs no semicolon of its own.
    adapted.append(kind == LineKind::dropped ? ";" : line.substr(copied)).append("\n");
  });
  return adapted;
}

}  // namespace copilot_guard::cli
