#pragma once

#include <random>
#include <string>
#include <vector>

namespace copilot_guard::cli::vary {

// The standard fixes the engine's output but not that of its distributions, so these give the same draws everywhere.
class Dice {
 public:
  explicit Dice(const std::string& seed) {
    const std::vector<unsigned char> bytes(seed.begin(), seed.end());
    std::seed_seq sequence(bytes.begin(), bytes.end());
    engine_.seed(sequence);
  }

  std::size_t below(std::size_t count) { return engine_() % count; }
  bool chance(std::size_t percent) { return below(100) < percent; }

  template <typename Item>
  const Item& pick(const std::vector<Item>& items) {
    return items[below(items.size())];
  }

  std::size_t one_of(const std::vector<std::size_t>& numbers) { return pick(numbers); }

  template <typename Item>
  void shuffle(std::vector<Item>& items) {
    for (std::size_t left = items.size(); left > 1; --left) std::swap(items[left - 1], items[below(left)]);
  }

 private:
  std::mt19937 engine_;
};

}  // namespace copilot_guard::cli::vary
