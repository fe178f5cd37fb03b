#include "pg/transcode.hpp"

#include <algorithm>
#include <vector>

#include "pg/boundary.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
}

namespace copilot_guard::pg {
namespace {

std::string transcode(std::string text, int from, int to) {
  std::ranges::replace(text, '\0', '?');
  const bool is_ascii = std::ranges::none_of(text, [](char byte) { return IS_HIGHBIT_SET(byte); });
  if (!encoding_lacks_characters() || is_ascii) return text;
  const Oid conversion = call([&] { return FindDefaultConversionProc(from, to); });
  auto* bytes = reinterpret_cast<unsigned char*>(text.data());
  std::vector<unsigned char> buffer(text.size() * MAX_CONVERSION_GROWTH + 1);
  std::string converted;
  for (std::size_t done = 0; done < text.size(); done += pg_encoding_mblen(from, text.data() + done)) {
    if (OidIsValid(conversion)) {
      done += call([&] {
        return pg_do_encoding_conversion_buf(conversion, from, to, bytes + done, text.size() - done, buffer.data(),
                                             buffer.size(), true);
      });
      converted += reinterpret_cast<const char*>(buffer.data());
      if (done == text.size()) break;
    }
    converted += IS_HIGHBIT_SET(text[done]) ? '?' : text[done];
  }
  return converted;
}

}  // namespace

std::string transcode_to_utf8(std::string_view text) {
  return transcode(std::string(text), GetDatabaseEncoding(), PG_UTF8);
}

std::string transcode_from_utf8(std::string_view utf8) {
  return transcode(std::string(utf8), PG_UTF8, GetDatabaseEncoding());
}

bool encoding_lacks_characters() {
  return GetDatabaseEncoding() != PG_UTF8 && GetDatabaseEncoding() != PG_SQL_ASCII;
}

}  // namespace copilot_guard::pg
