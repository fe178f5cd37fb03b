#include "pg/encoding.hpp"

#include <unicode/unistr.h>

#include <algorithm>

#include "pg/server.hpp"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace copilot_guard::pg {

std::string to_utf8(std::string_view text) {
  const char* encoding = get_encoding_name_for_icu(GetDatabaseEncoding());
  std::string converted;
  icu::UnicodeString(text.data(), static_cast<int32_t>(text.size()), encoding != nullptr ? encoding : "UTF-8")
      .toUTF8String(converted);
  return converted;
}

std::string_view clip(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return text;
  return text.substr(0, pg_mbcliplen(text.data(), static_cast<int>(text.size()), static_cast<int>(bytes)));
}

}  // namespace copilot_guard::pg
