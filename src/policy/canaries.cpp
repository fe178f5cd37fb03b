#include "policy/canaries.hpp"

#include <unicode/unistr.h>

#include <algorithm>
#include <charconv>

#include "pg/catalog_scan.hpp"
#include "pg/encoding.hpp"
#include "policy/changes.hpp"
#include "policy/labels.hpp"
#include "text/canary.hpp"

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

std::string reversed(const std::string& utf8) {
  std::string result;
  return icu::UnicodeString::fromUTF8(utf8).reverse().toUTF8String(result);
}

bool read_hex(std::string_view text, std::size_t at, std::size_t digits, unsigned& value) {
  if (at + digits > text.size()) return false;
  const char* end = text.data() + at + digits;
  return std::from_chars(text.data() + at, end, value, 16).ptr == end;
}

// Undoes the escapes of JSON and bytea, which would otherwise put letters into the middle of a canary.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned code = 0;
    if (text[at] != '\\' || at + 1 == text.size()) {
      plain += text[at];
    } else if (text[at + 1] == 'x') {
      for (++at; read_hex(text, at + 1, 2, code); at += 2) plain += static_cast<char>(code);
    } else if (text[at + 1] == 'u' && read_hex(text, at + 2, 4, code)) {
      icu::UnicodeString(static_cast<UChar32>(code)).toUTF8String(plain);
      at += 5;
    } else if (std::string_view("bfnrt").find(text[at + 1]) != std::string_view::npos) {
      ++at;
    }
  }
  return plain;
}

}  // namespace

Canaries Canaries::load() {
  Canaries canaries;
  const Oid table = canary_table();
  watch_canary_table(table);
  if (!OidIsValid(table)) return canaries;
  pg::scan_catalog(table, InvalidOid, {}, [&](const pg::CatalogRow& row) {
    const char* value = row.text(1);
    std::string folded = text::fold_for_canary(pg::to_utf8(value != nullptr ? value : ""));
    if (folded.empty()) return;
    canaries.folded_.push_back(reversed(folded));
    canaries.folded_.push_back(std::move(folded));
  });
  return canaries;
}

bool Canaries::found_in(std::string_view text) const {
  if (empty()) return false;
  const std::string utf8 = pg::to_utf8(text);
  return found_in_utf8(utf8) || (utf8.find('\\') != std::string::npos && found_in_utf8(unescaped(utf8)));
}

bool Canaries::found_in_utf8(std::string_view text) const {
  const std::string folded = text::fold_for_canary(text);
  return std::any_of(folded_.begin(), folded_.end(), [&](const std::string& canary) {
    return memmem(folded.data(), folded.size(), canary.data(), canary.size()) != nullptr;
  });
}

}  // namespace copilot_guard::policy
