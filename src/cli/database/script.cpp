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
    } else if (const std::optional<Section> section = section_started_by(line)) {
      in_down = section == Section::down;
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
      R"((?i)(?:\b(?:grant|(?:create|alter)\s+policy)\b(?:"[^"\n]*"|[^;"])*?\sto|\brevoke\b(?:"[^"\n]*"|[^;"])*?\sfrom|)"
      R"(\bowner\s+to|\bauthorization|\balter\s+(?:role|user))\s+'?()" +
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

// Turns CREATE ROLE into ALTER ROLE for the roles that exist, a line at a time.
class RoleRewriter {
 public:
  explicit RoleRewriter(const std::set<std::string>& made_roles) : made_roles_(made_roles) {}

  std::string rewrite(const std::string& line) {
    static const RE2& part = text::compile(role_creation().pattern() + R"(|\bin\s+(?:role|group)\s+()" + sql_name +
                                           R"((?:\s*,\s*)" + sql_name + ")*)|;");
    std::string rewritten;
    std::size_t copied = 0;
    text::for_each_match<3>(part, line, [&](const auto& match) {
      const auto& [whole, kind, name, groups] = match;
      if (groups.empty()) role_ = !name.empty() && made_roles_.contains(unquoted(name)) ? name : "";
      if (role_.empty()) return;
      rewritten.append(line, copied, text::start_of(whole, line) - copied);
      // ALTER ROLE has no such clause.
      if (!groups.empty()) rewritten += fmt::format("; GRANT {} TO {}; ", groups, role_);
      if (ascii_lower(kind) == "user") rewritten += fmt::format("ALTER ROLE {} LOGIN; ", role_);
      rewritten += "ALTER ROLE " + role_;
      copied = text::end_of(whole, line);
    });
    return rewritten.append(line, copied);
  }

 private:
  const std::set<std::string>& made_roles_;
  std::string role_;  // whose statement is being rewritten
};

}  // namespace

Script::Script(const ScriptFile& file) : path(file.path), in_one_transaction(file.is_migration) {
  static const RE2& names_database =
      text::compile(R"((?im)^[^-'\n]*?\b(create|alter|on)\s+database\s+()" + sql_name + ")");
  static const RE2& extension =
      text::compile(R"re((?im)^[^-'\n]*\bcreate\s+(?:extension|schema)\s+"?copilot_guard\b)re");
  static const RE2& hides_roles = text::compile(R"((?im)^\s*\\(?:i|ir|include\w*)\s|\bcreate\s+(?:role|user)\s+[%':]|)"
                                                R"(\balter\s+(?:role|user)\s+\S+\s+rename\b)");
  static const RE2& needs_own_transactions = text::compile(
      R"((?im)transaction:false|no ?transaction|\bconcurrently\b|\bvacuum\b|\breindex\b|\badd\s+value\b|^\s*\\|)"
      R"(\b(?:commit|rollback)(?:\s+work|\s+transaction)?\s*;|^\s*(?:call|cluster|discard|set\s+transaction)\b|)"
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
  RoleRewriter roles(made_roles);
  for_each_line(path, [&](const std::string& line, LineKind kind) {
    // The last statement of an up section needs no semicolon of its own.
    adapted.append(kind == LineKind::dropped ? ";" : kind == LineKind::sql ? roles.rewrite(line) : line).append("\n");
  });
  return adapted;
}

}  // namespace copilot_guard::cli
