// Decides what goes into the schema prompt. text/schema writes it.
#include "api/schema_prompt.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/reach.hpp"
#include "analysis/replacements.hpp"
#include "api/as_role.hpp"
#include "api/column_access.hpp"
#include "api/prompt_constraints.hpp"
#include "api/prompt_samples.hpp"
#include "api/suggestions.hpp"
#include "api/text_values.hpp"
#include "limits/pins.hpp"
#include "pg/catalog_scan.hpp"
#include "pg/transcode.hpp"
#include "session/guard.hpp"
#include "text/schema_budget.hpp"
#include "text/unicode.hpp"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::api {
namespace {

using policy::Treatment;

const char* keyword_for(char kind) {
  if (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) return "TABLE";
  if (kind == RELKIND_VIEW) return "VIEW";
  if (kind == RELKIND_MATVIEW) return "MATERIALIZED VIEW";
  return kind == RELKIND_FOREIGN_TABLE ? "FOREIGN TABLE" : nullptr;
}

text::Reading reading_of(const analysis::Replacement& replacement) {
  using text::Reading;
  if (replacement.treatment == Treatment::pseudonym) return Reading::pseudonym;
  if (replacement.treatment == Treatment::mask) return replacement.mask_is_free ? Reading::free_mask : Reading::mask;
  return replacement.is_string ? Reading::hidden_string : Reading::hidden_as_null;
}

bool is_json_type(Oid type) {
  const Oid base = pg::base_type_of(type);
  return base == JSONOID || base == JSONBOID;
}

class Describer {
 public:
  explicit Describer(Oid role) : guard_(session::guard_for(role)), facts_(guard_->knowledge) {}

  // It has no columns if the role may not read it.
  const Readable& readable(Oid relation) {
    const auto known = readable_.find(relation);
    return known != readable_.end() ? known->second : readable_[relation] = find_readable(relation);
  }

  text::RelationDescription describe(const Readable& relation, bool with_samples) {
    text::RelationDescription description{
        keyword_for(relation.kind), pg::transcode_to_utf8(relation.name), comment(relation.oid, 0), {}, {}};
    for (const auto& [number, name] : relation.columns)
      description.columns.push_back(describe_column(relation, number));
    const Surroundings surroundings{[&](Oid other) -> const Readable& { return readable(other); },
                                    [&](Oid function) { return is_inert(function); }, *guard_->canaries};
    add_constraints(relation, surroundings, description);
    // Without its pins the role could read nothing, and row security might show every tenant.
    if (with_samples && !limits::missing_pin(*guard_)) add_samples(relation, description);
    return description;
  }

 private:
  text::ColumnDescription describe_column(const Readable& relation, AttrNumber number) const {
    const pg::ColumnFacts& stated = relation.stated.at(number - 1);
    const char* type_name = pg::call([&] {
      return format_type_extended(stated.type, stated.type_modifier,
                                  FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_ALLOW_INVALID);
    });
    text::ColumnDescription column{pg::transcode_to_utf8(relation.columns.at(number)),
                                   pg::transcode_to_utf8(type_name),
                                   comment(relation.oid, number),
                                   {}};
    if (const auto replaced = relation.replaced.find(number); replaced != relation.replaced.end()) {
      column.reading = reading_of(replaced->second);
      column.detail = detail_of(replaced->second);
    }
    return column;
  }

  void add_samples(const Readable& relation, text::RelationDescription& description) {
    SampleRequest request{guard_->role, relation.oid, relation.kind, relation.name, {}};
    std::vector<std::vector<std::string>*> targets;
    auto described = description.columns.begin();
    for (const auto& [number, name] : relation.columns) {
      text::ColumnDescription& column = *described++;
      const Oid type = relation.stated.at(number - 1).type;
      const bool is_json = is_json_type(type);
      const bool has_categories = column.labels.empty() && column.has_all_labels && pg::is_text_or_enum(type);
      if (!(is_json || has_categories) || !relation.is_open(number) || !is_safe_to_sample(relation.oid, number) ||
          is_suspect(relation.oid, number, type)) {
        continue;
      }
      request.columns.push_back({name, is_json});
      targets.push_back(is_json ? &column.json_keys : &column.samples);
    }
    auto samples = sample_columns(request, *guard_->canaries);
    for (std::size_t index = 0; index < samples.size(); ++index) *targets[index] = std::move(samples[index]);
  }

  // By its own name, or by that of a column behind it: a view may call an ssn a code.
  bool is_suspect(Oid relation, AttrNumber number, Oid type) {
    const analysis::RelationLineage& lineage = facts_.relation(relation);
    const auto is_suspect_path = [&](std::string_view path) {
      const std::string_view table = path.substr(0, path.rfind('.'));
      return suspect_column(table.substr(table.rfind('.') + 1), path.substr(table.size() + 1), type).has_value();
    };
    bool found = false;
    lineage.for_columns(number, [&](const analysis::ColumnLineage& column) {
      found = suspect_column(lineage.name, column.name, type) ||
              std::ranges::any_of(column.origins.base_columns, is_suspect_path) ||
              std::ranges::any_of(column.origins.derived_columns, is_suspect_path);
    });
    return found;
  }

  Readable find_readable(Oid relation) {
    pg::check_interrupts_and_stack();
    const pg::ScratchMemory scratch;
    const auto facts = pg::relation_facts(relation);
    if (!facts || keyword_for(facts->kind) == nullptr || !pg::may_use_schema(guard_->role, facts->schema_oid))
      return {};
    Readable found{relation,
                   facts->kind,
                   pg::quoted_identifier(facts->schema) + "." + pg::quoted_identifier(facts->name),
                   facts->schema + "." + facts->name,
                   facts->columns,
                   {},
                   {}};
    bool has_a_grant = false;
    for (AttrNumber number = 1; number <= static_cast<AttrNumber>(facts->columns.size()); ++number) {
      const std::string& name = facts->columns[number - 1].name;
      if (name.empty()) continue;
      const ColumnReading reading = read_column(facts_, relation, number);
      const bool granted = is_granted(guard_->role, relation, number);
      has_a_grant |= granted;
      if (!reading.is_allowed || !(granted || reading.treatment() == Treatment::hide)) continue;
      found.columns[number] = pg::quoted_identifier(name);
      if (reading.replacement != nullptr) found.replaced[number] = *reading.replacement;
    }
    // A hidden column needs no grant, but its relation needs one on some column.
    return has_a_grant ? found : Readable{};
  }

  std::string detail_of(const analysis::Replacement& replacement) const {
    const std::string& detail = replacement.treatment == Treatment::mask ? replacement.mask : replacement.class_name;
    const bool is_shown =
        replacement.treatment != Treatment::hide && !guard_->canaries->found_in(pg::transcode_from_utf8(detail));
    return is_shown ? detail : "";
  }

  bool is_inert(Oid function) {
    const analysis::FunctionProfile& profile = facts_.function(function);
    return !profile.is_volatile &&
           !(profile.is_user_function && (profile.has_body || analysis::tables_read_by(facts_, function).any()));
  }

  // Reading it runs nothing that could reach other data, whether or not the caller is guarded.
  bool is_safe_to_sample(Oid relation, AttrNumber column) {
    const analysis::RelationLineage& lineage = facts_.relation(relation);
    const auto are_inert = [&](const std::vector<Oid>& functions) {
      return std::ranges::all_of(functions, [&](Oid function) { return is_inert(function); });
    };
    bool safe = !lineage.is_catalog && are_inert(lineage.row_choice.functions);
    lineage.for_columns(column,
                        [&](const analysis::ColumnLineage& each) { safe = safe && are_inert(each.origins.functions); });
    return safe;
  }

  std::string comment(Oid relation, AttrNumber column) const {
    const char* stored = pg::call([&] { return GetComment(relation, RelationRelationId, column); });
    return stored == nullptr || guard_->canaries->found_in(stored) ? "" : pg::transcode_to_utf8(stored);
  }

  const session::GuardPtr guard_;
  analysis::Facts facts_;
  std::map<Oid, Readable> readable_;
};

std::vector<Oid> users_relations(Describer& describer) {
  std::vector<Oid> relations;
  pg::scan_catalog(RelationRelationId, InvalidOid, {}, [&](const pg::CatalogRow& row) {
    const auto* relation = row.form<Form_pg_class>();
    if (keyword_for(relation->relkind) != nullptr && !pg::is_built_in(relation->oid) &&
        relation->relpersistence != RELPERSISTENCE_TEMP) {
      relations.push_back(relation->oid);
    }
  });
  std::erase_if(relations, [&](Oid relation) {
    if (OidIsValid(pg::call([&] { return getExtensionOfObject(RelationRelationId, relation); }))) return true;
    if (!pg::call([&] { return get_rel_relispartition(relation); })) return false;
    for (auto parents = pg::parents_of(relation); !parents.empty(); parents = pg::parents_of(parents[0])) {
      if (!describer.readable(parents[0]).columns.empty()) return true;
    }
    return false;
  });
  return relations;
}

// If the columns alone overflow, nothing that is read from a table would be shown.
bool has_room_for_samples(const std::map<std::string, const Readable*>& relations, std::size_t max_length) {
  constexpr std::size_t least_around_a_name = 6;
  std::size_t length = 0;
  for (const auto& [name, relation] : relations) {
    for (const auto& [number, column] : relation->columns) {
      length += text::count_characters(pg::transcode_to_utf8(column)) + least_around_a_name;
    }
  }
  return length <= max_length;
}

}  // namespace

std::string schema_prompt(Oid role, const std::optional<std::vector<Oid>>& chosen, std::size_t max_length) {
  require_right_to_become(role);
  Describer describer(role);
  std::map<std::string, const Readable*> by_name;
  for (const Oid oid : chosen ? *chosen : users_relations(describer)) {
    const Readable& relation = describer.readable(oid);
    if (!relation.columns.empty()) by_name[relation.name] = &relation;
    if (by_name.size() > max_prompt_relations) {
      throw pg::Error(
          ERRCODE_PROGRAM_LIMIT_EXCEEDED,
          "copilot_guard: the role may read more than " + std::to_string(max_prompt_relations) + " relations",
          "Choose some with the argument \"relations\".");
    }
  }
  const text::Storable storable = storable_in_database();
  const bool with_samples = has_room_for_samples(by_name, max_length);
  text::SchemaBudget prompt;
  for (const auto& [name, relation] : by_name) {
    pg::check_interrupts_and_stack();
    const pg::ScratchMemory scratch;
    const text::RelationDescription description = describer.describe(*relation, with_samples);
    text::Ddl ddl = text::to_ddl(description, storable);
    if (ddl.is_suspicious) record_suspicious_text(relation->plain_name);
    prompt.add(description, std::move(ddl));
  }
  return prompt.within(max_length);
}

}  // namespace copilot_guard::api
