// Token buckets for any number of keys in fixed memory. Plain C++: no server headers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace copilot_guard::limits {

using Nanoseconds = std::int64_t;

// `budget` tokens, all of which may be spent at once, and which come back evenly over `window`.
struct Rate {
  std::int64_t budget;
  Nanoseconds window;

  Nanoseconds per_token() const { return budget > 0 ? std::max<Nanoseconds>(window / budget, 1) : window; }
  Nanoseconds all_tokens() const { return per_token() * budget; }
};

// The buckets whose keys hash alike. Each is one number: the time at which it will be full again.
//
// A full bucket needs no slot. When more keys owe tokens than there are slots, the one that owes least gives up its
// slot, and its debt becomes the starting debt of every key without one. So a flood of keys can make newcomers wait a
// little, but never hands anyone back a spent token.
class BucketSet {
 public:
  // Takes one token and returns 0, or takes none and returns how long until `wanted` are there.
  [[gnu::always_inline]] Nanoseconds take(std::uint64_t key, const Rate& rate, Nanoseconds now,
                                          std::int64_t wanted = 1) {
    if (rate.budget == 0) return rate.window;
    Slot* slot = find(key);
    // The upper bound only matters when the clock has been set back.
    const Nanoseconds debt = std::clamp<Nanoseconds>((slot != nullptr ? slot->full_at : evicted_full_at_) - now, 0,
                                                     std::max(rate.all_tokens(), rate.window));
    if (debt + rate.per_token() > rate.all_tokens()) {
      if (slot != nullptr) slot->full_at = now + debt;
      evicted_full_at_ = std::min(evicted_full_at_, now + rate.window);
      return debt + rate.per_token() * std::clamp<std::int64_t>(wanted, 1, rate.budget) - rate.all_tokens();
    }
    if (slot == nullptr) slot = evict();
    *slot = {key, now + debt + rate.per_token()};
    return 0;
  }

  void give_back(std::uint64_t key, const Rate& rate) {
    if (Slot* slot = find(key)) slot->full_at -= rate.per_token();
  }

 private:
  struct Slot {
    std::uint64_t key;
    Nanoseconds full_at;
  };

  Slot* find(std::uint64_t key) {
    for (Slot& slot : slots_) {
      if (slot.key == key) return &slot;
    }
    return nullptr;
  }

  [[gnu::noinline]] Slot* evict() {
    Slot* least = &*std::min_element(slots_.begin(), slots_.end(),
                                     [](const Slot& left, const Slot& right) { return left.full_at < right.full_at; });
    evicted_full_at_ = std::max(evicted_full_at_, least->full_at);
    return least;
  }

  Nanoseconds evicted_full_at_ = 0;
  std::array<Slot, 31> slots_{};
};

}  // namespace copilot_guard::limits
