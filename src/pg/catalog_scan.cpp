#include "pg/catalog_scan.hpp"

#include <array>

#include "pg/datum.hpp"

extern "C" {
#include "access/genam.h"
#include "access/table.h"
#include "utils/rel.h"
}

namespace copilot_guard::pg {

Datum CatalogRow::value(AttrNumber column) const {
  bool is_null = false;
  return call([&] { return heap_getattr(tuple, column, layout, &is_null); });
}

const char* CatalogRow::text(AttrNumber column) const {
  bool is_null = false;
  const Datum value = call([&] { return heap_getattr(tuple, column, layout, &is_null); });
  return is_null ? nullptr : text_of(value);
}

void scan_catalog(Oid table, Oid index, std::initializer_list<CatalogKey> keys,
                  const std::function<void(const CatalogRow&)>& visit, Snapshot snapshot) {
  std::array<ScanKeyData, 3> scan_keys{};
  if (keys.size() > scan_keys.size()) throw std::length_error("too many catalog keys");
  // After an error, the rollback closes the scan and the table.
  call([&] {
    int count = 0;
    for (const CatalogKey& key : keys) {
      ScanKeyInit(&scan_keys[count++], key.column, BTEqualStrategyNumber, key.comparison, key.value);
    }
    Relation relation = table_open(table, AccessShareLock);
    SysScanDesc scan = systable_beginscan(relation, index, OidIsValid(index), snapshot, count, scan_keys.data());
    while (HeapTuple tuple = systable_getnext(scan)) {
      enter([&] { visit({tuple, RelationGetDescr(relation)}); });
    }
    systable_endscan(scan);
    table_close(relation, AccessShareLock);
  });
}

}  // namespace copilot_guard::pg
