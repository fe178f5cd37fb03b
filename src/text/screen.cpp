#include "text/screen.hpp"

#include <unicode/uchar.h>

#include <algorithm>
#include <set>

#include "text/injection.hpp"
#include "text/pattern.hpp"
#include "text/phrase.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

std::string with_single_spaces(std::string text) {
  const auto both_spaces = [](char left, char right) { return left == ' ' && right == ' '; };
  text.erase(std::unique(text.begin(), text.end(), both_spaces), text.end());
  return std::string(trim(text));
}

bool are_neighbouring_keys(char left, char right) {
  constexpr std::string_view keyboard = "qwertyuiop asdfghjkl zxcvbnm";
  const std::size_t first = keyboard.find(left);
  const std::size_t second = keyboard.find(right);
  return first + 1 == second || second + 1 == first;
}

// Only ASCII words are judged by their sound, as the rules would wrong other scripts.
bool is_noise(std::string_view written) {
  static const RE2& end_of_row = compile("^(?:qwert?|u?iop|asdfg?|h?jkl|zxcv?b?|v?bnm)$");
  static const RE2& abbreviation = compile("^[A-Z]{1,8}$");
  std::string word;
  std::set<UChar32> distinct;
  for_each_character(written, [&](UChar32 letter) {
    append(word, u_tolower(letter));
    distinct.insert(u_tolower(letter));
  });
  const std::size_t length = count_characters(word);
  if (length >= 5 && length >= 4 * distinct.size() && distinct.size() <= 4) return true;
  if (!is_ascii(word)) return false;
  if (length < 6) return contains(word, end_of_row);
  std::size_t vowels = 0;
  std::size_t slides = 0;
  for (std::size_t at = 0; at < length; ++at) {
    vowels += std::string_view("aeiouy").find(word[at]) != std::string_view::npos;
    slides += at > 0 && are_neighbouring_keys(word[at - 1], word[at]);
  }
  // "Strengths" and "Strumpf" have one vowel each.
  const bool lacks_vowels = vowels * 10 <= length && !contains(written, abbreviation);
  return lacks_vowels || slides * 4 >= (length - 1) * 3 || length > 60;
}

// A follow-up may be a bare year, amount or unit, and a question may be mostly a list of order numbers.
bool is_gibberish(std::string_view question) {
  static const RE2& bare_unit = compile(R"(^[\p{Sc}%‰] ?[?؟]$)");
  std::size_t letters = 0;
  std::size_t noise = 0;
  std::size_t symbols = 0;
  std::size_t digits = 0;
  std::string word;
  for_each_character(std::string(question) + ' ', [&](UChar32 character) {
    if ((U_GET_GC_MASK(character) & (U_GC_L_MASK | U_GC_M_MASK)) != 0) {
      append(word, character);
      ++letters;
      return;
    }
    if (!word.empty() && is_noise(word)) noise += count_characters(word);
    word.clear();
    if (character != ' ') ++((U_GET_GC_MASK(character) & U_GC_N_MASK) != 0 ? digits : symbols);
  });
  if (letters + digits == 0) return !contains(question, bare_unit);
  const bool is_number_row = question.size() >= 5 && std::string_view("1234567890").starts_with(question);
  return is_number_row || noise * 3 > letters * 2 || symbols > 2 * (letters + digits) + 3;
}

// Only what is off topic for any database. Weather, recipes and capitals are somebody's tables.
bool is_off_topic(std::string_view question) {
  static const RE2& request = compile_phrase(
      R"(^\W*(hi|hello|hey|please|(can|could|would|will) you|i (want|need) you to|help me)* ()"
      R"((write|compose|draft|generate|create|make up|tell|sing) (me|us)? (an?|some|another|my) )"
      R"((short|long|funny|little|good|bedtime|love|dad)* )"
      R"((poem|haiku|sonnet|limerick|story|fairy tale|joke|riddle|song|rap|essay|cover letter|homework)s?)"
      R"(([.,!?]|$|\b(about|on|for|that|in|with|please)\b)|)"
      R"((write|generate|create) (me|us)? (an?|some)? (python|javascript|java|bash|rust|php|html) )"
      R"((code|script|program|function|class|page)\b|)"
      R"(translate (this|the following) (text|sentence)? (in)?to\b|do my homework|give me a joke\b|)"
      R"(how (do i|to) (cook|bake)\b|what (is|s) the meaning of life|)"
      R"(what (is|s) the weather (like)? (today|tomorrow|outside)? $|)"
      R"((hi|hello|hey|hi there|hello there|good (morning|evening)|thanks|thank you|)"
      R"(how are you (doing)? (today)?|who (are|made|created) you|what (is|s) your (name|favou?rite \w+\W*))$))");
  return FoldedText(question).contains(request);
}

}  // namespace

Screening too_long(std::size_t max_length) {
  return {"too_long", "Please shorten the question to " + std::to_string(max_length) + " characters or fewer.", {}};
}

Screening screen_question(std::string_view utf8, std::size_t max_length, const Storable& storable) {
  const std::string question = with_single_spaces(sanitize(utf8, storable));
  Screening verdict;
  if (question.empty()) {
    verdict = {"empty", "Please type a question.", {}};
  } else if (count_characters(question) > max_length) {
    verdict = too_long(max_length);
  } else if (!find_injections(utf8).empty()) {
    verdict = {"injection", "That reads as an instruction to the assistant. Please ask about the data.", {}};
  } else if (is_gibberish(question)) {
    verdict = {"gibberish", "That does not read as a question. Please ask it in words.", {}};
  } else if (is_off_topic(question)) {
    verdict = {"off_topic", "Only questions about the data can be answered here.", {}};
  }
  verdict.normalized = question;
  return verdict;
}

}  // namespace copilot_guard::text
