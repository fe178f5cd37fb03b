// What it means to hold a canary, written without regard to speed. The matcher is tested against this.
#pragma once

#include <unicode/uchar.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "text/unicode.hpp"

namespace copilot_guard::text::plain {

inline std::string fold(std::string_view utf8) {
  std::string folded;
  for_each_character(utf8, [&](UChar32 character) {
    if (!u_isalnum(character)) return;
    std::string one;
    append(one, character);
    for_each_character(normalize(nfd(), normalize(nfkc_casefold(), one)), [&](UChar32 part) {
      if (u_isalnum(part)) append(folded, part == U'ı' ? 'i' : part);
    });
  });
  return folded;
}

inline std::string reverse(std::string_view utf8) {
  std::string reversed;
  for_each_character(utf8, [&](UChar32 character) {
    std::string one;
    append(one, character);
    reversed.insert(0, one);
  });
  return reversed;
}

inline std::string unescape(std::string_view text) {
  std::string plain;
  const auto take = [&](std::string_view start) {
    if (!text.starts_with(start)) return false;
    text.remove_prefix(start.size());
    return true;
  };
  const auto has_hex = [&](std::size_t at, std::size_t digits) {
    return std::min(text.size(), text.find_first_not_of("0123456789abcdefABCDEF", at)) >= at + digits;
  };
  const auto take_hex = [&](std::size_t digits) {
    const std::string number(text.substr(0, digits));
    text.remove_prefix(digits);
    return std::stoi(number, nullptr, 16);
  };
  while (!text.empty()) {
    if (take("\\x")) {
      while (has_hex(0, 2)) plain += static_cast<char>(take_hex(2));
    } else if (has_hex(2, 4) && take("\\u")) {
      icu::UnicodeString(static_cast<UChar32>(take_hex(4))).toUTF8String(plain);
    } else if (!(take("\\b") || take("\\f") || take("\\n") || take("\\r") || take("\\t") || take("\\"))) {
      plain += text.front();
      text.remove_prefix(1);
    }
  }
  return plain;
}

inline std::vector<std::size_t> find_all(const std::vector<std::string>& tokens, std::string_view text) {
  const std::string searched = fold(text) + ' ' + fold(unescape(text));
  const auto holds = [&](const std::string& form) { return !form.empty() && searched.find(form) != std::string::npos; };
  std::vector<std::size_t> found;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const std::string& token = tokens[index];
    if (holds(fold(token)) || holds(reverse(fold(token))) || holds(fold(reverse(token)))) found.push_back(index);
  }
  return found;
}

}  // namespace copilot_guard::text::plain
