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
// It would also take apart what keyboards type and tables hold as one character: µ, №, ´, the Armenian և, the AM of
// Thai and Lao, Lao's ໜ and ໝ, and lone Hangul letters.
const icu::Normalizer2& nfkc_keeping_meaning() {
  static const icu::Normalizer2& form = *[] {
    UErrorCode status = U_ZERO_ERROR;
    auto* folded = new icu::UnicodeSet(
        u"[^[:dt=Super:][:dt=Sub:][:dt=Fraction:][:No:][\u3371-\u33DF]″‴"
        u"\u00B5\u2116\u00B4\u0587\u0E33\u0EB3\u0EDC\u0EDD[\u3131-\u318E]]",
        status);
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

constexpr UChar32 non_joiner = 0x200C;
constexpr UChar32 joiner = 0x200D;

bool is_cursive(UChar32 character) {
  const int kind = u_getIntPropertyValue(character, UCHAR_JOINING_TYPE);
  return kind == U_JT_DUAL_JOINING || kind == U_JT_RIGHT_JOINING;
}

// Whether a joiner or non-joiner here is part of a word's spelling, as in Persian and the scripts of India.
bool is_spelling(UChar32 before, UChar32 control, UChar32 after) {
  constexpr int virama_class = 9;
  constexpr UChar32 bengali_ra = 0x09B0;
  constexpr UChar32 bengali_virama = 0x09CD;
  if (before == bengali_ra && after == bengali_virama) return control == joiner;
  // Otherwise it would keep normalization from ordering and composing the marks around it.
  if (!nfkc().hasBoundaryBefore(after)) return false;
  return u_getCombiningClass(before) == virama_class ||
         (control == non_joiner && is_cursive(before) && is_cursive(after));
}

std::string keep_visible(std::string_view utf8) {
  const icu::Normalizer2& form = nfkc();
  std::string visible;
  visible.reserve(utf8.size());
  bool after_line_break = false;
  int combining_run = 0;
  UChar32 last = 0;
  UChar32 join_control = 0;  // the one after `last`, which waits for what follows
  for_each_character(utf8, [&](UChar32 character) {
    const bool line_break = is_line_break(character);
    if (line_break && after_line_break) return;
    if (u_isUWhiteSpace(character)) character = ' ';
    if (character == joiner || character == non_joiner) join_control = character;
    if (is_invisible(character)) return;
    if (join_control != 0 && is_spelling(last, join_control, character)) append(visible, join_control);
    join_control = 0;
    after_line_break = line_break;
    combining_run = form.hasBoundaryBefore(character) ? 0 : combining_run + 1;
    if (combining_run > max_combining_run) return;
    append(visible, character);
    last = character;
  });
  if (join_control != 0 && is_spelling(last, join_control, ' ')) append(visible, join_control);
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
