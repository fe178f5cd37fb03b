#include "policy/pin_keys.hpp"

#include "pg/catalog.hpp"
#include "pg/catalog_scan.hpp"
#include "pg/datum.hpp"
#include "pg/sha256.hpp"

extern "C" {
#include "catalog/indexing.h"
#include "catalog/pg_db_role_setting.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
}

namespace copilot_guard::policy {
namespace {

constexpr const char* kPinKeySetting = "copilot_guard.pin_key_hashes";

}  // namespace

// This lets only superusers store it. Its value in a session means nothing, as SET ROLE does not change that.
void define_pin_key_setting() {
  static char* unused = nullptr;
  pg::call([] {
    DefineCustomStringVariable(kPinKeySetting, "Kept for a role by copilot_guard.new_pin_key.", nullptr, &unused, "",
                               PGC_SUSET, GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, nullptr, nullptr, nullptr);
  });
}

PinKeys::PinKeys(Oid role) {
  const pg::ScratchMemory scratch;
  pg::scan_catalog(
      DbRoleSettingRelationId, DbRoleSettingDatidRolidIndexId,
      {{Anum_pg_db_role_setting_setdatabase, F_OIDEQ, InvalidOid}, {Anum_pg_db_role_setting_setrole, F_OIDEQ, role}},
      [&](const pg::CatalogRow& row) {
        for (const std::string_view entry :
             pg::strings_in(row.value(Anum_pg_db_role_setting_setconfig), TEXTARRAYOID)) {
          const std::size_t equals = entry.find('=');
          if (entry.substr(0, equals) == kPinKeySetting) hashes_ = entry.substr(equals + 1);
        }
      });
}

// The time that this takes can tell only about a hash.
bool PinKeys::include(std::string_view key) const {
  return hashes_.find(pg::Sha256().hex(key)) != std::string::npos;
}

void blot_out_pin_keys(char* text) noexcept {
  // As new_pin_key writes it.
  constexpr const char* kKeyPrefix = "cgpin_";
  while (text != nullptr && (text = strstr(text, kKeyPrefix)) != nullptr) {
    text += strlen(kKeyPrefix);
    memset(text, '*', strspn(text, "0123456789abcdef"));
  }
}

}  // namespace copilot_guard::policy
