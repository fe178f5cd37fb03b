#include "policy/canaries.hpp"

#include "pg/catalog_scan.hpp"
#include "pg/encoding.hpp"
#include "pg/transcode.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::policy {
namespace {

// Without the extension, anyone could have made a table of this name.
Oid canary_table() {
  return pg::call([] {
    const Oid table = get_relname_relid("canaries", get_namespace_oid(kOwnSchema, true));
    const bool ours = OidIsValid(table) && OidIsValid(getExtensionOfObject(RelationRelationId, table)) &&
                      get_atttype(table, 1) == TEXTOID;
    return ours ? table : InvalidOid;
  });
}

}  // namespace

Canaries Canaries::load() {
  Canaries canaries;
  canaries.table_ = canary_table();
  if (!OidIsValid(canaries.table_)) return canaries;
  std::vector<std::string> values;
  pg::scan_catalog(canaries.table_, InvalidOid, {}, [&](const pg::CatalogRow& row) {
    if (const char* value = row.text(1)) values.push_back(pg::to_utf8(value));
  });
  if (!values.empty()) canaries.matcher_ = text::CanaryMatcher(values);
  return canaries;
}

bool Canaries::found_in(std::string_view text) const {
  if (empty()) return false;
  return (pg::encoding_lacks_characters() ? matcher_.find(pg::transcode_to_utf8(text)) : matcher_.find(text))
      .has_value();
}

}  // namespace copilot_guard::policy
