#include "text/canary.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>
#include <mutex>
#include <stdexcept>
#include <unordered_set>

#include "text/pattern.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

// Each form of a canary that is looked for, and the tokens that have it.
using TokensByForm = std::multimap<std::string, std::size_t, std::less<>>;

std::string reversed(std::string_view utf8) {
  std::string result;
  return to_icu(utf8).reverse().toUTF8String(result);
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
      append(plain, U_IS_SURROGATE(code) ? U'\ufffd' : static_cast<UChar32>(code));
      at += 5;
    } else if (std::string_view("bfnrt").find(text[at + 1]) != std::string_view::npos) {
      ++at;
    }
  }
  return plain;
}

std::size_t shortest_of(const TokensByForm& tokens) {
  std::size_t shortest = std::string::npos;
  for (const auto& [form, token] : tokens) shortest = std::min(shortest, form.size());
  return shortest;
}

// Folded text holds nothing that needs quoting. RE2 merges the common beginnings of neighbours, so sorted forms become
// a trie. Unlike RE2::Set, one pattern still answers when its DFA has used up its memory.
std::unique_ptr<const RE2> any_of(const TokensByForm& tokens) {
  std::string pattern;
  for (const auto& [form, token] : tokens) pattern.append(form) += '|';
  pattern.pop_back();
  // Not Latin-1, where Debian 12's RE2 misses alternatives that all begin with the same byte beyond ASCII.
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(true);
  // A ceiling, not an allocation.
  options.set_max_mem((8 << 20) + 512 * static_cast<std::int64_t>(pattern.size()));
  auto compiled = std::make_unique<const RE2>(pattern, options);
  if (!compiled->ok()) throw std::length_error("there are too many canaries to search for");
  return compiled;
}

// Clears most text by samples of eight bytes, which lie so close that the beginning of any form would hold a whole one.
class Sieve {
 public:
  Sieve(const TokensByForm& tokens, std::size_t shortest) {
    // Short forms would need so many samples that the pattern is faster.
    if (shortest < 2 * sizeof(Sample)) return;
    step_ = std::min<std::size_t>(shortest, 32) - sizeof(Sample) + 1;
    samples_.reserve(2 * step_ * tokens.size());
    for (const auto& [form, token] : tokens) {
      for (std::size_t at = 0; at < step_; ++at) samples_.insert(sample_at(form, at));
    }
  }

  bool clears(std::string_view folded) const {
    if (step_ == 0) return false;
    for (std::size_t at = step_ - 1; at + sizeof(Sample) <= folded.size(); at += step_) {
      if (samples_.contains(sample_at(folded, at))) return false;
    }
    return true;
  }

 private:
  using Sample = std::uint64_t;

  static Sample sample_at(std::string_view text, std::size_t at) {
    Sample sample = 0;
    std::memcpy(&sample, text.data() + at, sizeof sample);
    return sample;
  }

  std::size_t step_ = 0;
  std::unordered_set<Sample> samples_;
};

}  // namespace

class CanaryMatcher::Forms {
 public:
  explicit Forms(TokensByForm tokens)
      : tokens_(std::move(tokens)), shortest_(shortest_of(tokens_)), sieve_(tokens_, shortest_) {}

  // Calls visit(token) for each occurrence, for as long as that returns true.
  template <typename Visit>
  void search(std::string_view text, Visit visit) const {
    if (search_folded(fold_for_canary(text), visit) && text.find('\\') != std::string_view::npos) {
      search_folded(fold_for_canary(unescaped(text)), visit);
    }
  }

 private:
  template <typename Visit>
  bool search_folded(std::string_view folded, Visit& visit) const {
    if (folded.size() < shortest_ || sieve_.clears(folded)) return true;
    Match<0> longest;
    for (std::size_t at = 0; text::find<0>(pattern(), folded, at, longest); at = start_of(longest[0], folded) + 1) {
      // One form may be the beginning of another.
      for (std::string_view form = longest[0]; form.size() >= shortest_; form.remove_suffix(1)) {
        const auto [first, last] = tokens_.equal_range(form);
        if (!std::all_of(first, last, [&](const auto& entry) { return visit(entry.second); })) return false;
      }
    }
    return true;
  }

  // Compiling takes as long as a login, and most sessions get no text past the sieve.
  const RE2& pattern() const {
    const std::lock_guard lock(compiling_);
    if (pattern_ == nullptr) pattern_ = any_of(tokens_);
    return *pattern_;
  }

  TokensByForm tokens_;
  std::size_t shortest_;
  Sieve sieve_;
  mutable std::mutex compiling_;
  mutable std::unique_ptr<const RE2> pattern_;
};

CanaryMatcher::CanaryMatcher(const std::vector<std::string>& tokens) {
  TokensByForm by_form;
  for (std::size_t token = 0; token < tokens.size(); ++token) {
    const std::string folded = fold_for_canary(tokens[token]);
    if (folded.empty()) continue;
    // The two ways to reverse differ where one character folds to several, as a Korean syllable does.
    const std::string backwards = reversed(folded);
    const std::string written_backwards = fold_for_canary(reversed(tokens[token]));
    by_form.emplace(folded, token);
    by_form.emplace(backwards, token);
    if (written_backwards != backwards) by_form.emplace(written_backwards, token);
  }
  if (!by_form.empty()) forms_ = std::make_shared<const Forms>(std::move(by_form));
}

std::optional<std::size_t> CanaryMatcher::find(std::string_view utf8_text) const {
  std::optional<std::size_t> found;
  if (empty()) return found;
  forms_->search(utf8_text, [&](std::size_t token) {
    found = token;
    return false;
  });
  return found;
}

std::vector<std::size_t> CanaryMatcher::find_all(std::string_view utf8_text) const {
  std::vector<std::size_t> found;
  if (empty()) return found;
  forms_->search(utf8_text, [&](std::size_t token) {
    const auto place = std::ranges::lower_bound(found, token);
    if (place == found.end() || *place != token) found.insert(place, token);
    return true;
  });
  return found;
}

}  // namespace copilot_guard::text
