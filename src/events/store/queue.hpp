#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::events {

// A queue of texts in fixed memory, for many producers and one consumer. Nobody waits for anybody: a producer that
// stalls in mid-push holds up only the consumer.
//
// An entry is a word holding its length, then its text, padded to a word. A producer claims space by moving `head_`,
// copies the text and writes the length last. Free space is all zero, so a zero length means "not there yet".
class Queue {
 public:
  // `words` must be zeroed, and must outlive the queue.
  explicit Queue(std::span<std::uint64_t> words) : words_(words) {}

  // False if there is no room, or the text is empty.
  bool push(std::string_view text) noexcept;

  // The oldest complete entries, which stay queued.
  std::vector<std::string> peek(std::size_t at_most) const;

  // Removes the oldest complete entries.
  void pop(std::size_t at_most) noexcept;

  // Grows with every pop.
  std::uint64_t position() const { return tail_; }

  std::size_t used_bytes() const;

 private:
  std::atomic_ref<std::uint64_t> length_at(std::uint64_t position) const;
  std::size_t complete_length_at(std::uint64_t position) const;

  // Calls visit(bytes, offset in the range, count) on the one or two stretches that a range occupies.
  template <typename Visit>
  void for_stretches(std::uint64_t position, std::size_t bytes, Visit visit) const;

  static_assert(std::atomic<std::uint64_t>::is_always_lock_free, "a lock would be private to one process");

  std::span<std::uint64_t> words_;
  std::atomic<std::uint64_t> head_ = 0;  // positions count words, and never wrap
  std::atomic<std::uint64_t> tail_ = 0;
};

}  // namespace copilot_guard::events
