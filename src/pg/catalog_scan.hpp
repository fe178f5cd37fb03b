#pragma once

#include <functional>
#include <initializer_list>

#include "pg/boundary.hpp"

extern "C" {
#include "access/htup_details.h"
#include "utils/snapshot.h"
}

namespace copilot_guard::pg {

struct CatalogKey {
  AttrNumber column;
  RegProcedure comparison;  // equality, if an index is used
  Datum value;
};

struct CatalogRow {
  HeapTuple tuple;
  TupleDesc layout;

  template <typename Form>
  Form form() const {
    return reinterpret_cast<Form>(GETSTRUCT(tuple));
  }
  Datum value(AttrNumber column) const;
  const char* text(AttrNumber column) const;  // null for NULL
};

// Visits the latest committed rows that match up to three keys, whatever the transaction's snapshot and grants.
void scan_catalog(Oid table, Oid index, std::initializer_list<CatalogKey> keys,
                  const std::function<void(const CatalogRow&)>& visit, Snapshot snapshot = nullptr);

}  // namespace copilot_guard::pg
