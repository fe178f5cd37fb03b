// What the text functions share of RE2.
#pragma once

#include <re2/re2.h>

#include <array>
#include <string>
#include <string_view>

namespace copilot_guard::text {

// Compiles one of our own patterns, for UTF-8. It lives as long as the process: a backend runs no destructors at exit.
const RE2& compile(std::string_view pattern);

inline re2::StringPiece to_piece(std::string_view text) {
  return {text.data(), text.size()};
}

// A match and its groups. A group that took no part has a null data().
template <std::size_t Groups>
using Match = std::array<std::string_view, Groups + 1>;

// Finds the first match from `start`. What comes before still counts for ^ and \b.
template <std::size_t Groups>
bool find(const RE2& pattern, std::string_view text, std::size_t start, Match<Groups>& match,
          RE2::Anchor anchor = RE2::UNANCHORED) {
  std::array<re2::StringPiece, Groups + 1> pieces;
  if (!pattern.Match(to_piece(text), start, text.size(), anchor, pieces.data(), pieces.size())) return false;
  for (std::size_t group = 0; group <= Groups; ++group) match[group] = {pieces[group].data(), pieces[group].size()};
  return true;
}

inline std::size_t start_of(std::string_view part, std::string_view text) {
  return part.data() - text.data();
}
inline std::size_t end_of(std::string_view part, std::string_view text) {
  return start_of(part, text) + part.size();
}

// Calls visit(match) for each match of a pattern that cannot match empty text.
template <std::size_t Groups, typename Visit>
void for_each_match(const RE2& pattern, std::string_view text, Visit visit) {
  Match<Groups> match;
  for (std::size_t at = 0; find<Groups>(pattern, text, at, match); at = end_of(match[0], text)) visit(match);
}

inline bool contains(std::string_view text, const RE2& pattern) {
  return RE2::PartialMatch(to_piece(text), pattern);
}

}  // namespace copilot_guard::text
