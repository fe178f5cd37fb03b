#include "pg/encoding.hpp"

#include <unicode/unistr.h>

#include "pg/server.hpp"
#include "pg/transcode.hpp"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace copilot_guard::pg {

std::string to_utf8(std::string_view text) {
  std::string valid;
  return icu::UnicodeString::fromUTF8(transcode_to_utf8(text)).toUTF8String(valid);
}

std::string_view clip(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return text;
  return text.substr(0, pg_mbcliplen(text.data(), static_cast<int>(text.size()), static_cast<int>(bytes)));
}

}  // namespace copilot_guard::pg
