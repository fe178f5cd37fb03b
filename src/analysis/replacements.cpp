#include "analysis/replacements.hpp"

#include "analysis/masks.hpp"
#include "pg/transcode.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::analysis {
namespace {

using policy::Treatment;

std::string problem_with_tokens(const Replacement& replacement) {
  const Oid type = replacement.base_type;
  if (!replacement.is_string) return "it is no string";
  const bool compares_bytes = (type == TEXTOID || type == VARCHAROID || type == BPCHAROID) &&
                              pg::call([&] { return get_collation_isdeterministic(replacement.column.collation); });
  return compares_bytes ? "" : "its type or collation takes different strings for equal, which tokens cannot";
}

std::string problem_with_mask(Facts& facts, Replacement& replacement) {
  if (replacement.mask.empty()) return "its label has no mask";
  const pg::ScratchMemory scratch;
  const Node* mask = nullptr;
  const ErrorData* error = pg::attempt([&] {
    fix_settings_for_masks();
    mask = parse_mask(pg::transcode_from_utf8(replacement.mask), replacement.base_type, replacement.column.collation);
  });
  if (error != nullptr) return error->message;
  for (const Call& call : usage_of_expression(mask, InvalidOid).calls) {
    const FunctionProfile& function = facts.function(call.function);
    if (!pg::is_built_in(call.function)) replacement.mask_calls.push_back(call.function);
    if (function.objection != Objection::none) return "its mask calls " + function.name + ", which the role may not";
  }
  return "";
}

Replacement replacement_for(Facts& facts, const ColumnLineage& lineage, const pg::ColumnFacts& column) {
  Replacement replacement;
  replacement.column = column;
  if (column.name.empty() || !lineage.restricted()) return replacement;
  const policy::Restriction& label = lineage.origins.treated.restriction;
  replacement.treatment = replacement.stated = lineage.treatment();
  replacement.class_name = label.class_name;
  replacement.mask = label.mask;
  replacement.base_type = pg::base_type_of(column.type);
  replacement.is_string = pg::is_string_type(replacement.base_type);
  if (replacement.stated < Treatment::pseudonym) return replacement;

  // A mask's names may resolve otherwise, and the extension may be updated.
  facts.depend_on(key_of(Subject::function));
  facts.depend_on(key_of(Subject::schema));
  const bool is_mask = replacement.stated == Treatment::mask;
  replacement.problem = is_mask ? problem_with_mask(facts, replacement) : problem_with_tokens(replacement);
  replacement.function = own_function(is_mask ? kMaskFunction : kTokenFunction);
  if (!OidIsValid(replacement.function)) replacement.problem = "this database lacks version 0.2 of the extension";
  if (!replacement.problem.empty()) replacement.treatment = Treatment::hide;
  replacement.mask_is_free = replacement.treatment == Treatment::mask && label.mask_is_free;
  return replacement;
}

}  // namespace

const std::vector<Replacement>& replacements_of(Facts& facts, Oid relation) {
  const auto* replacements = facts.get<std::vector<Replacement>>(key_of(Subject::replacements, relation), [&] {
    const RelationLineage& lineage = facts.relation(relation);
    const auto stated = pg::relation_facts(relation);
    std::vector<Replacement> all(lineage.columns.size());
    for (std::size_t index = 0; index < all.size(); ++index) {
      // Only without a lock on the relation can a column be gone by now.
      const bool exists = stated && index < stated->columns.size();
      all[index] = replacement_for(facts, lineage.columns[index], exists ? stated->columns[index] : pg::ColumnFacts{});
    }
    return all;
  });
  if (replacements == nullptr) throw std::logic_error("a mask led back to its own relation");
  return *replacements;
}

}  // namespace copilot_guard::analysis
