#include "text/sanitize.hpp"

#include <unicode/uchar.h>
#include <unicode/uniset.h>

#include <algorithm>

#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

// Unicode's stream-safe bound. Normalization sorts each run of combining marks in quadratic time.
constexpr int max_combining_run = 30;

// NFKC would make 10⁶ into 106, 1½ into 11⁄2, 20ºC into 20oC and 5㎡ into 5m2. U+3371 to U+33DF are the squared units.
const icu::Normalizer2& nfkc_keeping_meaning() {
  static const icu::Normalizer2& form = *[] {
    UErrorCode status = U_ZERO_ERROR;
    auto* folded = new icu::UnicodeSet(u"[^[:dt=Super:][:dt=Sub:][:dt=Fraction:][:No:][\u3371-\u33DF]″‴]", status);
    require_success(folded == nullptr ? U_MEMORY_ALLOCATION_ERROR : status);
    folded->freeze();
    auto* filtered = new icu::FilteredNormalizer2(nfkc(), *folded);
    require_success(filtered == nullptr ? U_MEMORY_ALLOCATION_ERROR : status);
    return filtered;
  }();
  return form;
}

bool is_line_break(UChar32 character) {
  const int kind = u_getIntPropertyValue(character, UCHAR_LINE_BREAK);
  return kind == U_LB_MANDATORY_BREAK || kind == U_LB_CARRIAGE_RETURN || kind == U_LB_LINE_FEED ||
         kind == U_LB_NEXT_LINE;
}

// Bidi controls and tag characters are format characters.
bool is_invisible(UChar32 character) {
  return (U_GET_GC_MASK(character) & (U_GC_CC_MASK | U_GC_CF_MASK)) != 0 ||
         u_hasBinaryProperty(character, UCHAR_DEFAULT_IGNORABLE_CODE_POINT) ||
         u_hasBinaryProperty(character, UCHAR_NONCHARACTER_CODE_POINT);
}

std::string keep_visible(std::string_view utf8) {
  const icu::Normalizer2& form = nfkc();
  std::string visible;
  visible.reserve(utf8.size());
  bool after_line_break = false;
  int combining_run = 0;
  for_each_character(utf8, [&](UChar32 character) {
    const bool line_break = is_line_break(character);
    if (line_break && after_line_break) return;
    if (u_isUWhiteSpace(character)) character = ' ';
    if (is_invisible(character)) return;
    after_line_break = line_break;
    combining_run = form.hasBoundaryBefore(character) ? 0 : combining_run + 1;
    if (combining_run <= max_combining_run) append(visible, character);
  });
  return visible;
}

std::string normalize_storable(std::string_view utf8, const Storable& storable) {
  if (!storable) return normalize(nfkc_keeping_meaning(), utf8);
  std::string normalized;
  std::string segment;
  const auto end_segment = [&] {
    const std::string normal = normalize(nfkc_keeping_meaning(), segment);
    normalized += normal == segment || storable(normal) ? normal : segment;
    segment.clear();
  };
  for_each_character(utf8, [&](UChar32 character) {
    if (nfkc().hasBoundaryBefore(character)) end_segment();
    append(segment, character);
  });
  end_segment();
  return normalized;
}

}  // namespace

std::string sanitize(std::string_view utf8, const Storable& storable) {
  if (std::all_of(utf8.begin(), utf8.end(), [](char byte) { return byte >= ' ' && byte <= '~'; })) {
    return std::string(utf8);
  }
  // Decomposing can lengthen a run of marks again.
  return keep_visible(normalize_storable(keep_visible(utf8), storable));
}

}  // namespace copilot_guard::text
