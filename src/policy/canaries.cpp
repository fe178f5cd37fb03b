#include "policy/canaries.hpp"

#include "pg/catalog_scan.hpp"
#include "pg/encoding.hpp"
#include "pg/transcode.hpp"
#include "policy/names.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::policy {
namespace {

Oid canary_table() {
  const Oid table = own_table("canaries");
  return pg::call([&] { return get_atttype(table, 1) == TEXTOID ? table : InvalidOid; });
}

}  // namespace

std::shared_ptr<const Canaries::ByClass> Canaries::read(Oid table) {
  auto all = std::make_shared<ByClass>();
  if (!OidIsValid(table)) return all;
  pg::scan_catalog(table, InvalidOid, {}, [&](const pg::CatalogRow& row) {
    // The table of 0.1.0 has no classes.
    const bool has_classes = row.layout->natts > 1 && TupleDescAttr(row.layout, 1)->atttypid == TEXTOID;
    const char* class_name = has_classes ? row.text(2) : nullptr;
    if (const char* value = row.text(1)) {
      (*all)[pg::to_utf8(class_name != nullptr ? class_name : "")].push_back(pg::to_utf8(value));
    }
  });
  return all;
}

std::shared_ptr<const Canaries> Canaries::under(const Policy& policy, std::shared_ptr<const Canaries> known) {
  auto canaries = std::make_shared<Canaries>();
  canaries->table_ = known ? known->table_ : canary_table();
  canaries->all_ = known ? known->all_ : read(canaries->table_);
  for (const auto& [class_name, values] : *canaries->all_) {
    if (policy.treatment_of(class_name) == Treatment::open) canaries->open_classes_.insert(class_name);
  }
  if (known && known->open_classes_ == canaries->open_classes_) return known;

  std::vector<std::string> watched;
  for (const auto& [class_name, values] : *canaries->all_) {
    if (!canaries->open_classes_.contains(class_name)) watched.insert(watched.end(), values.begin(), values.end());
  }
  if (!watched.empty()) canaries->matcher_ = text::CanaryMatcher(watched);
  return canaries;
}

bool Canaries::found_in(std::string_view text) const {
  if (empty()) return false;
  return (pg::encoding_lacks_characters() ? matcher_.find(pg::transcode_to_utf8(text)) : matcher_.find(text))
      .has_value();
}

}  // namespace copilot_guard::policy
