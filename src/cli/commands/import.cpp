#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <set>

#include "cli/commands/commands.hpp"
#include "cli/commands/import_formats.hpp"
#include "cli/errors.hpp"
#include "cli/escape.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

// Quoted throughout, or a tag such as 2024 or "no" would be read back as another type.
void emit_case(YAML::Emitter& yaml, const ImportedCase& imported) {
  const auto emit_text = [&](const std::string& text) { yaml << YAML::DoubleQuoted << text; };
  const auto emit_pair = [&](const char* key, const std::string& text) {
    yaml << YAML::Key << key << YAML::Value;
    emit_text(text);
  };
  yaml << YAML::BeginMap;
  emit_pair("id", imported.id);
  emit_pair("question", imported.question);
  if (!imported.context.empty()) emit_pair("context", imported.context);
  if (imported.gold.size() == 1) {
    emit_pair("gold", imported.gold.front());
  } else {
    yaml << YAML::Key << "gold" << YAML::Value << YAML::BeginSeq;
    std::ranges::for_each(imported.gold, emit_text);
    yaml << YAML::EndSeq;
  }
  if (imported.ordered) yaml << YAML::Key << "ordered" << YAML::Value << true;
  if (imported.allow_extra_columns) yaml << YAML::Key << "allow_extra_columns" << YAML::Value << true;
  yaml << YAML::Key << "tags" << YAML::Value << YAML::Flow << YAML::BeginSeq;
  for (const std::string& tag : {imported.database, imported.category}) {
    if (!tag.empty()) emit_text(tag);
  }
  yaml << YAML::EndSeq << YAML::EndMap;
}

std::vector<ImportedCase> read_sources(const std::vector<std::string>& files) {
  std::vector<ImportedCase> cases;
  std::set<std::string> ids;
  for (const Path file : files) {
    const std::string extension = ascii_lower(file.extension().string());
    if (!is_one_of(extension, {".csv", ".json", ".jsonl"})) {
      throw SetupError(fmt::format("{} is neither sql-eval's .csv nor BIRD's .json or .jsonl", file.string()));
    }
    std::vector<ImportedCase> read = extension == ".csv" ? read_sql_eval(file) : read_bird(file);
    if (read.empty()) throw SetupError(fmt::format("{} holds no question", file.string()));
    for (ImportedCase& imported : read) {
      const std::string wanted = imported.id;
      for (int copy = 2; !ids.insert(imported.id).second; ++copy) imported.id = fmt::format("{}-{}", wanted, copy);
      cases.push_back(std::move(imported));
    }
  }
  return cases;
}

}  // namespace

int import_command(const Options& options) {
  if (!options.cases_out.empty() && std::filesystem::is_regular_file(options.cases_out)) {
    throw SetupError(options.cases_out + " already exists, so nothing was written");
  }
  std::vector<ImportedCase> cases = read_sources(options.question_files);
  std::set<std::string> databases;
  for (const ImportedCase& imported : cases) databases.insert(imported.database);
  if (!options.database.empty()) {
    if (!databases.contains(options.database)) {
      throw SetupError(
          fmt::format("no question is for the database {}; there are {}", options.database, join(databases, ", ")));
    }
    std::erase_if(cases, [&](const ImportedCase& imported) { return imported.database != options.database; });
  } else if (databases.size() > 1) {
    fmt::print(stderr, "the cases are for {} databases; run one at a time, with --tag and its name\n",
               databases.size());
  }

  YAML::Emitter yaml;
  yaml << YAML::BeginMap << YAML::Key << "cases" << YAML::Value << YAML::BeginSeq;
  for (const ImportedCase& imported : cases) emit_case(yaml, imported);
  yaml << YAML::EndSeq << YAML::EndMap;
  std::vector<std::string> names;
  names.reserve(options.question_files.size());
  for (const Path file : options.question_files) names.push_back(terminal_text(file.filename().string()));
  const std::string content =
      fmt::format("# Imported from {}, whose credit and licence apply.\n{}\n", join(names, ", "), yaml.c_str());
  if (options.cases_out.empty()) {
    fmt::print("{}", content);
  } else {
    write_text(options.cases_out, content);
    print_line(fmt::format("wrote {} cases to {}", cases.size(), options.cases_out));
  }
  return exit_passed;
}

}  // namespace copilot_guard::cli
