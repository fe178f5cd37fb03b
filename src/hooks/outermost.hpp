// Another extension's hook may never call ours, and may be installed at any time: TimescaleDB's arrive with a
// session's first statement. So ours move in front again. Where they stood, an entry stays that only passes calls on.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace copilot_guard::hooks {

namespace internal {
struct Place {
  void* const* hook;
  void* ours;
  bool (*take)();
};
inline std::array<Place, 6> places;
inline std::size_t places_taken = 0;
}  // namespace internal

// `hook` is the server's variable. `handler` passes calls on to `next`, which is `standard` where nothing was there.
template <auto& hook, auto& next, auto handler, auto standard = nullptr>
class Outermost {
 public:
  static void install() {
    place_ = &internal::places.at(internal::places_taken++);
    *place_ = {reinterpret_cast<void* const*>(&hook), nullptr, take};
    take();
  }

 private:
  using Hook = std::remove_reference_t<decltype(hook)>;
  static constexpr std::size_t kMostMoves = 8;

  template <std::size_t move, typename Result, typename... Arguments>
  static constexpr Hook entry(Result (* /*signature*/)(Arguments...)) {
    return [](Arguments... arguments) { return targets_[move] != nullptr ? targets_[move](arguments...) : Result(); };
  }

  template <std::size_t... moves>
  static constexpr std::array<Hook, kMostMoves> entries(std::index_sequence<moves...> /*moves*/) {
    return {entry<moves>(Hook{})...};
  }

  static bool take() {
    if (moves_ == kMostMoves) return false;
    if (moves_ > 0) targets_[moves_ - 1] = next;
    next = hook != nullptr ? hook : Hook{standard};
    targets_[moves_] = handler;
    hook = entries(std::make_index_sequence<kMostMoves>())[moves_++];
    place_->ours = reinterpret_cast<void*>(hook);
    return true;
  }

  static inline std::array<Hook, kMostMoves> targets_;
  static inline std::size_t moves_ = 0;
  static inline internal::Place* place_;
};

// Call it only while the server is in none of the other hooks. Returns whether ours are all in front.
inline bool move_hooks_in_front() {
  bool in_front = true;
#pragma GCC unroll 6
  for (const internal::Place& place : internal::places) {
    if (*place.hook != place.ours) [[unlikely]]
      in_front = place.take() && in_front;
  }
  return in_front;
}

}  // namespace copilot_guard::hooks
