#include "policy/label_index.hpp"

#include <set>

#include "pg/catalog.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
}

namespace copilot_guard::policy {
namespace {

struct LabelIndex {
  std::set<std::pair<Oid, Oid>> labelled;
  std::set<std::pair<std::string, std::string>> remembered;
  bool is_current = false;
  std::size_t searches = 0;  // since the last change
} label_index;

// Reading all waits until the searches have cost about as much, so a restore that labels each table stays linear.
bool index_can_answer() {
  constexpr std::size_t kRowsPerSearch = 4;
  constexpr std::size_t kFewestSearches = 16;
  if (label_index.is_current) return true;
  const std::size_t rows = label_index.labelled.size() + label_index.remembered.size();
  if (++label_index.searches < kFewestSearches + rows / kRowsPerSearch) return false;

  const pg::ScratchMemory scratch;
  LabelIndex fresh;
  for (const Oid catalog : {RelationRelationId, NamespaceRelationId}) {
    for (const Oid object : labelled_objects(catalog)) fresh.labelled.emplace(catalog, object);
  }
  for (const NamedLabel& entry : remembered_within({}))
    fresh.remembered.emplace(entry.name.schema, entry.name.relation);
  // A change that arrived meanwhile has reset the count.
  fresh.is_current = label_index.searches > 0;
  label_index = std::move(fresh);
  return label_index.is_current;
}

}  // namespace

bool has_labels(Oid catalog, Oid object) {
  return index_can_answer() ? label_index.labelled.contains({catalog, object})
                            : !stored_labels(catalog, object).empty();
}

bool has_remembered_names(const ObjectName& relation) {
  return index_can_answer() ? label_index.remembered.contains({relation.schema, relation.relation})
                            : !remembered_within({relation.schema, relation.relation}).empty();
}

void outdate_label_index() noexcept {
  label_index.is_current = false;
  label_index.searches = 0;
}

}  // namespace copilot_guard::policy
