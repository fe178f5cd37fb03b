#include "cli/database/script_order.hpp"

#include <fmt/core.h>

#include <fstream>
#include <map>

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
  static const RE2& by_name = text::compile(R"((?i)(?:^|\.)(?:down|rollback)\.sql$|^U\d[\d._]*__)");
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
    static const RE2& versioned = text::compile(R"((?i)^([VB])(\d+(?:[._]\d+)*)(?:__.*)?\.sql$)");
    static const RE2& repeatable = text::compile(R"((?i)^R__(.*)\.sql$)");
    static const RE2& callback = text::compile(
        R"(^((?:before|after)(?:Each)?(?:Migrate|Repeatables|Versioned|Undo|Clean|Info|Validate|Baseline|Repair|Connect))"
        R"([A-Za-z]*)(?:__.*)?\.sql$)");
    const std::string name = path.filename().string();
    if (text::Match<2> match; text::find<2>(versioned, name, 0, match)) {
      auto& files = ascii_lower(match[1]) == "v" ? versioned_ : baselines_;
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

// Tools such as dbmate keep a dump of the whole schema beside its migrations.
bool may_create_tables(const ScriptFile& script) {
  static const RE2& sign = text::compile(R"((?i)^\s*(?:create\s+(?:unlogged\s+)?table\b|\\i))");
  std::ifstream file(script.path);
  for (std::string line; std::getline(file, line);) {
    if (text::contains(line, sign)) return true;
  }
  return false;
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
      fs::exists(inside) ? scripts.push_back({inside, true}) : subfolders.push_back(entry);
    }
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
