// Decides what goes into the schema prompt. text/schema writes it.
#include "api/schema_prompt.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/reach.hpp"
#include "analysis/replacements.hpp"
#include "api/as_role.hpp"
#include "api/prompt_samples.hpp"
#include "api/text_values.hpp"
#include "pg/catalog_scan.hpp"
#include "pg/transcode.hpp"
#include "rules/queries.hpp"
#include "session/guard.hpp"
#include "text/schema.hpp"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "commands/comment.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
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

// The part of a relation that the role may read. Names are quoted, in the database's encoding.
struct Readable {
  Oid oid = InvalidOid;
  char kind = 0;
  std::string name;
  std::string plain_name;
  std::vector<pg::ColumnFacts> stated;
  std::map<AttrNumber, std::string> columns;
  // Reading these runs nothing that could reach other data, whether or not the caller is guarded.
  std::set<AttrNumber> safe_to_sample;
  std::map<AttrNumber, analysis::Replacement> replaced;
};

// The columns of a key. It is empty unless the role may read each, as itself or as a pseudonym.
struct Key {
  std::string columns;               // "(a, b)"
  std::vector<std::string> classes;  // by column, and empty for an open one
};

class Describer {
 public:
  explicit Describer(Oid role) : guard_(session::guard_for(role)), facts_(guard_->knowledge) {}

  // It has no columns if the role may not read it.
  const Readable& readable(Oid relation) {
    const auto known = readable_.find(relation);
    return known != readable_.end() ? known->second : readable_[relation] = find_readable(relation);
  }

  text::RelationDescription describe(const Readable& relation) {
    text::RelationDescription description{
        keyword_for(relation.kind), pg::transcode_to_utf8(relation.name), comment(relation.oid, 0), {}, keys(relation)};
    std::vector<std::string> sampled_names;
    std::vector<std::size_t> sampled_positions;
    for (const auto& column : relation.columns) {
      const AttrNumber number = column.first;
      const pg::ColumnFacts& stated = relation.stated.at(number - 1);
      const Oid type = stated.type;
      const char* type_name = pg::call([&] {
        return format_type_extended(type, stated.type_modifier, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_ALLOW_INVALID);
      });
      if (relation.safe_to_sample.contains(number) && pg::is_text_or_enum(type)) {
        sampled_names.push_back(column.second);
        sampled_positions.push_back(description.columns.size());
      }
      description.columns.push_back(
          {pg::transcode_to_utf8(column.second), pg::transcode_to_utf8(type_name), comment(relation.oid, number), {}});
      if (const auto replaced = relation.replaced.find(number); replaced != relation.replaced.end()) {
        description.columns.back().reading = reading_of(replaced->second);
        description.columns.back().detail = detail_of(replaced->second);
      }
    }
    auto samples =
        sample_columns({guard_->role, relation.oid, relation.kind, relation.name, sampled_names}, *guard_->canaries);
    for (std::size_t index = 0; index < samples.size(); ++index) {
      description.columns[sampled_positions[index]].samples = std::move(samples[index]);
    }
    return description;
  }

 private:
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
                   {},
                   {}};
    bool has_a_grant = false;
    for (AttrNumber number = 1; number <= static_cast<AttrNumber>(facts->columns.size()); ++number) {
      const std::string& name = facts->columns[number - 1].name;
      if (name.empty()) continue;
      const analysis::Replacement* replacement = replacement_of(relation, number);
      const bool granted = is_granted(relation, number);
      has_a_grant |= granted;
      const bool is_hidden = replacement != nullptr && replacement->treatment == Treatment::hide;
      if (!(granted || is_hidden) || !is_allowed(relation, number, replacement)) continue;
      found.columns[number] = pg::quoted_identifier(name);
      if (replacement != nullptr) {
        found.replaced[number] = *replacement;
      } else if (is_safe_to_sample(relation, number)) {
        found.safe_to_sample.insert(number);
      }
    }
    // A hidden column needs no grant, but its relation needs one on some column.
    return has_a_grant ? found : Readable{};
  }

  // Null if the column is open or refused.
  const analysis::Replacement* replacement_of(Oid relation, AttrNumber column) {
    if (!facts_.relation(relation).traits.has_replacements) return nullptr;
    const std::vector<analysis::Replacement>& all = analysis::replacements_of(facts_, relation);
    const std::size_t index = column - 1;
    return index < all.size() && all[index].replaces() ? &all[index] : nullptr;
  }

  std::string detail_of(const analysis::Replacement& replacement) const {
    const std::string& detail = replacement.treatment == Treatment::mask ? replacement.mask : replacement.class_name;
    const bool is_shown =
        replacement.treatment != Treatment::hide && !guard_->canaries->found_in(pg::transcode_from_utf8(detail));
    return is_shown ? detail : "";
  }

  bool is_granted(Oid relation, AttrNumber column) const {
    return pg::call([&] {
      bool is_missing = false;
      return pg_class_aclcheck_ext(relation, guard_->role, ACL_SELECT, &is_missing) == ACLCHECK_OK ||
             pg_attribute_aclcheck_ext(relation, column, guard_->role, ACL_SELECT, &is_missing) == ACLCHECK_OK;
    });
  }

  // The verdict on SELECT column FROM relation, but for what a replacement settles.
  bool is_allowed(Oid relation, AttrNumber column, const analysis::Replacement* replacement) {
    analysis::Usage usage;
    usage.relations = {relation};
    usage.columns = {{relation, column}};
    Query select{};
    select.type = T_Query;
    select.commandType = CMD_SELECT;
    const rules::Verdict verdict = rules::judge_query(facts_, &select, usage, {}, guard_->actor.role);
    return std::ranges::all_of(verdict.violations, [&](const rules::Violation& violation) {
      return replacement != nullptr && violation.rule == rules::Rule::restricted_column &&
             violation.object == facts_.relation(relation).qualified_name + "." + replacement->column.name;
    });
  }

  bool is_safe_to_sample(Oid relation, AttrNumber column) {
    const analysis::RelationLineage& lineage = facts_.relation(relation);
    const auto is_inert = [&](Oid function) {
      const analysis::FunctionProfile& profile = facts_.function(function);
      return !profile.is_volatile &&
             !(profile.is_user_function && (profile.has_body || analysis::tables_read_by(facts_, function).any()));
    };
    bool safe = !lineage.is_catalog && std::ranges::all_of(lineage.row_choice.functions, is_inert);
    lineage.for_columns(column, [&](const analysis::ColumnLineage& each) {
      safe = safe && std::ranges::all_of(each.origins.functions, is_inert);
    });
    return safe;
  }

  std::string comment(Oid relation, AttrNumber column) const {
    const char* stored = pg::call([&] { return GetComment(relation, RelationRelationId, column); });
    return stored == nullptr || guard_->canaries->found_in(stored) ? "" : pg::transcode_to_utf8(stored);
  }

  static Key key_over(const Readable& relation, Datum numbers) {
    ArrayType* array = pg::call([&] { return DatumGetArrayTypeP(numbers); });
    Key key;
    for (int index = 0; index < ARR_DIMS(array)[0]; ++index) {
      const AttrNumber number = reinterpret_cast<const int16*>(ARR_DATA_PTR(array))[index];
      const auto column = relation.columns.find(number);
      const auto replaced = relation.replaced.find(number);
      const bool is_open = replaced == relation.replaced.end();
      if (column == relation.columns.end() || !(is_open || replaced->second.treatment == Treatment::pseudonym))
        return {};
      key.columns.append(index == 0 ? "(" : ", ").append(column->second);
      key.classes.push_back(is_open ? "" : replaced->second.class_name);
    }
    key.columns += ")";
    return key;
  }

  std::vector<std::string> keys(const Readable& relation) {
    std::set<std::pair<int, std::string>> ranked;
    const auto visit = [&](const pg::CatalogRow& row) {
      const auto* constraint = row.form<Form_pg_constraint>();
      const char kind = constraint->contype;
      if (kind != CONSTRAINT_PRIMARY && kind != CONSTRAINT_UNIQUE && kind != CONSTRAINT_FOREIGN) return;
      const auto [columns, classes] = key_over(relation, row.value(Anum_pg_constraint_conkey));
      if (columns.empty()) return;
      if (kind == CONSTRAINT_PRIMARY) ranked.emplace(0, "PRIMARY KEY " + columns);
      if (kind == CONSTRAINT_UNIQUE) ranked.emplace(1, "UNIQUE " + columns);
      if (kind != CONSTRAINT_FOREIGN) return;
      // The server copies a foreign key for each partition of its target.
      const bool is_copy = OidIsValid(constraint->conparentid) &&
                           pg::call([&] { return get_rel_relispartition(constraint->confrelid); });
      if (is_copy) return;
      const Readable& target = readable(constraint->confrelid);
      const Key referenced = key_over(target, row.value(Anum_pg_constraint_confkey));
      // Any other join would be refused.
      if (referenced.classes != classes) return;
      ranked.emplace(2, "FOREIGN KEY " + columns + " REFERENCES " + target.name + " " + referenced.columns);
    };
    pg::scan_catalog(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
                     {{Anum_pg_constraint_conrelid, F_OIDEQ, ObjectIdGetDatum(relation.oid)}}, visit);
    std::vector<std::string> keys;
    keys.reserve(ranked.size());
    for (const auto& [rank, key] : ranked) keys.push_back(pg::transcode_to_utf8(key));
    return keys;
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

}  // namespace

std::string schema_prompt(Oid role, const std::optional<std::vector<Oid>>& chosen) {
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
  std::string prompt;
  for (const auto& [name, relation] : by_name) {
    pg::check_interrupts_and_stack();
    const pg::ScratchMemory scratch;
    const text::Ddl ddl = text::to_ddl(describer.describe(*relation), storable);
    if (ddl.is_suspicious) record_suspicious_text(relation->plain_name);
    prompt += ddl.text;
  }
  return prompt;
}

}  // namespace copilot_guard::api
