#include "cli/database/script_order.hpp"

#include <fmt/core.h>

#include <fstream>
#include <functional>
#include <map>
#include <set>

#include "cli/errors.hpp"
#include "cli/strings.hpp"
#include "text/pattern.hpp"

namespace copilot_guard::cli {
namespace {

namespace fs = std::filesystem;

// Sorts as text in the order of the numbers.
std::string sortable_number(std::string_view digits) {
  return fmt::format("{:0>40}", digits);
}

// Puts 2 before 10. A date and a timestamp are compared from the left, as Prisma and dbmate do.
std::string sortable_name(std::string_view name) {
  static const RE2& piece = text::compile(R"(0*(\d+)|\D+)");
  constexpr std::size_t digits_in_a_date = 8;
  std::string key;
  text::for_each_match<1>(piece, name, [&](const auto& match) {
    if (match[1].empty()) {
      key += match[0];
    } else {
      key += match[1].size() < digits_in_a_date ? sortable_number(match[1]) : fmt::format("1{:0<39}", match[1]);
    }
  });
  return key;
}

std::vector<Path> entries_of(const Path& folder) {
  std::error_code error;
  std::vector<Path> entries;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with('.')) entries.push_back(entry.path());
  }
  if (error) throw SetupError(fmt::format("cannot read the folder {}: {}", folder.string(), error.message()));
  std::ranges::sort(entries, {},
                    [](const Path& path) { return std::pair(sortable_name(path.filename().string()), path); });
  return entries;
}

bool is_sql_file(const Path& path) {
  return ascii_lower(path.extension().string()) == ".sql" && !fs::is_directory(path);
}

bool is_down_file(const Path& path) {
  static const RE2& by_name = text::compile(R"((?i)(?:^|\.)(?:down|undo|rollback)\.sql$|^U\d[\d._]*__)");
  static const RE2& by_twin = text::compile(R"(^(.*[_-])down\.sql$)");
  const std::string name = path.filename().string();
  text::Match<1> match;
  return text::contains(name, by_name) || (text::find<1>(by_twin, name, 0, match) &&
                                           fs::exists(path.parent_path() / (std::string(match[1]) + "up.sql")));
}

// Flyway orders its files by version, whatever subfolders they are in.
class FlywayFiles {
 public:
  // False if the name is not Flyway's.
  bool add(const Path& path) {
    static const RE2& versioned = text::compile(R"(^([VB])(\d+(?:[._]\d+)*)(?:__.*)?\.(?i:sql)$)");
    static const RE2& repeatable = text::compile(R"(^R__(.*)\.(?i:sql)$)");
    static const RE2& callback = text::compile(
        R"(^((?:before|after)(?:Each)?(?:Migrate|Repeatables|Versioned|Undo|Clean|Info|Validate|Baseline|Repair|Connect))"
        R"([A-Za-z]*)(?:__.*)?\.sql$)");
    const std::string name = path.filename().string();
    if (text::Match<2> match; text::find<2>(versioned, name, 0, match)) {
      // A baseline makes other files idle, so B1.sql is not taken for one.
      if (match[1] == "B" && name.find("__") == std::string::npos) return false;
      auto& files = match[1] == "V" ? versioned_ : baselines_;
      if (const auto [first, is_new] = files.emplace(sortable_version(match[2]), path); !is_new) {
        throw SetupError(fmt::format("{} and {} have the same version", first->second.string(), path.string()));
      }
    } else if (text::find<2>(repeatable, name, 0, match)) {
      repeatable_.emplace(join(split(match[1], '_'), " "), path);
    } else if (text::find<2>(callback, name, 0, match)) {
      callbacks_.emplace(match[1], path);
    } else {
      return false;
    }
    return true;
  }

  void add_below(const Path& folder) {
    for (const Path& entry : entries_of(folder)) {
      if (fs::is_directory(entry) && !fs::is_symlink(entry)) add_below(entry);
      if (is_sql_file(entry)) add(entry);
    }
  }

  bool has_versions() const { return !versioned_.empty() || !baselines_.empty(); }

  std::vector<ScriptFile> in_order() const {
    std::vector<ScriptFile> files;
    const auto call_back = [&](const char* event) {
      for (auto [file, end] = callbacks_.equal_range(event); file != end; ++file) files.push_back({file->second});
    };
    const auto migrate = [&](const Path& path) {
      call_back("beforeEachMigrate");
      files.push_back({path, true});
      call_back("afterEachMigrate");
    };
    call_back("beforeMigrate");
    // On an empty database, the latest baseline stands for every version up to its own.
    if (!baselines_.empty()) migrate(baselines_.rbegin()->second);
    for (const auto& [version, path] : versioned_) {
      if (baselines_.empty() || version > baselines_.rbegin()->first) migrate(path);
    }
    call_back("afterVersioned");
    call_back("beforeRepeatables");
    for (const auto& [description, path] : repeatable_) migrate(path);
    call_back("afterMigrateApplied");
    call_back("afterMigrate");
    return files;
  }

 private:
  static std::string sortable_version(std::string_view version) {
    static const RE2& number = text::compile(R"(\d+)");
    const std::string zero = sortable_number("0");
    std::vector<std::string> parts;
    text::for_each_match<0>(number, version, [&](const auto& match) { parts.push_back(sortable_number(match[0])); });
    while (parts.size() > 1 && parts.back() == zero) parts.pop_back();
    return join(parts, ".");
  }

  std::map<std::string, Path> versioned_;
  std::map<std::string, Path> baselines_;
  std::multimap<std::string, Path> repeatable_;
  std::multimap<std::string, Path> callbacks_;
};

bool has_line(const Path& path, const std::function<bool(const std::string&)>& fits) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (fits(line)) return true;
  }
  return false;
}

// Tools such as dbmate keep a dump of the whole schema beside its migrations.
bool may_create_tables(const ScriptFile& script) {
  static const RE2& sign = text::compile(R"((?i)^\s*(?:create\s+(?:unlogged\s+)?table\b|\\i))");
  return has_line(script.path, [](const std::string& line) { return text::contains(line, sign); });
}

// Plain files run in order of name, as in the PostgreSQL image, so 200 comes between 10 and 30. Their numbers only
// count as such if a tool wrote them, or if they go 1, 2, 3 and on to 10.
bool go_by_number(const std::vector<ScriptFile>& scripts) {
  std::set<std::string> numbers;
  for (const ScriptFile& script : scripts) {
    const std::string name = script.path.filename().string();
    const std::size_t start = std::min(name.find_first_of("0123456789"), name.size());
    numbers.insert(name.substr(start, name.find_first_not_of("0123456789", start) - start));
  }
  const std::set<std::string> counting = {"1", "2", "3", "4", "5", "6", "7", "8", "9", "10"};
  return std::ranges::includes(numbers, counting) || std::ranges::any_of(scripts, [](const ScriptFile& script) {
           return script.is_migration ||
                  has_line(script.path, [](const std::string& line) { return section_started_by(line).has_value(); });
         });
}

// Beside a script that makes the tables, a folder such as old/ is no part of the schema.
bool is_migration_folder(const Path& folder, const Path& script) {
  return fs::exists(script) && (std::isdigit(static_cast<unsigned char>(folder.filename().string()[0])) != 0 ||
                                std::ranges::none_of(entries_of(folder.parent_path()), [](const Path& entry) {
                                  return is_sql_file(entry) && may_create_tables({entry});
                                }));
}

std::vector<ScriptFile> scripts_in(const Path& folder) {
  std::vector<ScriptFile> scripts;
  std::vector<Path> subfolders;
  FlywayFiles flyway;
  for (const Path& entry : entries_of(folder)) {
    if (is_sql_file(entry)) {
      if (is_down_file(entry) || flyway.add(entry)) continue;
      scripts.push_back({entry, entry.filename().string().ends_with(".up.sql")});
    } else if (fs::is_directory(entry)) {
      const Path inside = entry / (fs::exists(entry / "up.sql") ? "up.sql" : "migration.sql");
      is_migration_folder(entry, inside) ? scripts.push_back({inside, true}) : subfolders.push_back(entry);
    }
  }
  if (!std::ranges::is_sorted(scripts, {}, &ScriptFile::path) && !go_by_number(scripts)) {
    std::ranges::sort(scripts, {}, &ScriptFile::path);
  }
  const auto nested = std::ranges::find_if(subfolders, [](const Path& path) {
    return is_one_of(path.filename().string(), {"migrations", "migration"});
  });
  const bool is_whole = flyway.has_versions() || std::ranges::any_of(scripts, may_create_tables);
  if (!is_whole && nested != subfolders.end()) {
    const std::vector<ScriptFile> migrations = scripts_in(*nested);
    scripts.insert(scripts.begin(), migrations.begin(), migrations.end());
  } else if (flyway.has_versions() || !is_whole) {
    for (const Path& subfolder : subfolders) flyway.add_below(subfolder);
  }
  const std::vector<ScriptFile> block = flyway.in_order();
  const auto place = std::ranges::find_if(scripts, [&](const ScriptFile& script) {
    return script.path.parent_path() / "" == folder / "" && script.path.filename().string() >= "V";
  });
  scripts.insert(place, block.begin(), block.end());
  return scripts;
}

}  // namespace

std::optional<Section> section_started_by(const std::string& line) {
  // Of dbmate, goose, sql-migrate, node-pg-migrate, tern and MyBatis.
  static const RE2& marker = text::compile(
      R"((?i)^\x{FEFF}?\s*--\s*(?:(?:migrate:\s*|\+goose\s+|\+migrate\s+)(up|down)\b|(up|down) migration\s*$|)"
      R"(-- create above / drop below ----|//\s*@undo\b))");
  text::Match<2> match;
  if (!text::find<2>(marker, line, 0, match)) return std::nullopt;
  return ascii_lower(match[1].empty() ? match[2] : match[1]) == "up" ? Section::up : Section::down;
}

std::string surprise_in_order(const std::vector<ScriptFile>& files) {
  const auto pair = std::ranges::adjacent_find(files, [](const ScriptFile& first, const ScriptFile& second) {
    return !first.is_migration && !second.is_migration && first.path.parent_path() == second.path.parent_path() &&
           first.path < second.path && sortable_name(first.path.string()) > sortable_name(second.path.string());
  });
  if (pair == files.end()) return "";
  return fmt::format("plain files run in order of name, so {} comes before {}; give the numbers one width",
                     pair[0].path.filename().string(), pair[1].path.filename().string());
}

std::vector<ScriptFile> list_scripts(const Path& source) {
  if (fs::is_regular_file(source)) {
    if (is_down_file(source)) throw SetupError(fmt::format("{} is a down migration", source.string()));
    return {{source}};
  }
  std::vector<ScriptFile> scripts = scripts_in(source);
  if (scripts.empty()) throw SetupError(fmt::format("the folder {} has no .sql file to load", source.string()));
  return scripts;
}

}  // namespace copilot_guard::cli
