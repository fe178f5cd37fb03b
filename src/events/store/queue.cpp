#include "events/store/queue.hpp"

#include <algorithm>
#include <cstring>

namespace copilot_guard::events {
namespace {

constexpr std::size_t kWordBytes = sizeof(std::uint64_t);

std::uint64_t entry_words(std::size_t length) {
  return 1 + (length + kWordBytes - 1) / kWordBytes;
}

}  // namespace

template <typename Visit>
void Queue::for_stretches(std::uint64_t position, std::size_t bytes, Visit visit) const {
  const std::span<std::uint64_t> to_end = words_.subspan(position % words_.size());
  const std::size_t first = std::min(bytes, to_end.size_bytes());
  visit(to_end.data(), 0, first);
  if (first < bytes) visit(words_.data(), first, bytes - first);
}

std::atomic_ref<std::uint64_t> Queue::length_at(std::uint64_t position) const {
  return std::atomic_ref(words_[position % words_.size()]);
}

// The queue is also read after a crash, so a length is not taken on trust.
std::size_t Queue::complete_length_at(std::uint64_t position) const {
  const std::uint64_t head = head_;
  if (position >= head) return 0;
  const std::uint64_t length = length_at(position);
  return length < words_.size_bytes() && entry_words(length) <= head - position ? length : 0;
}

bool Queue::push(std::string_view text) noexcept {
  if (text.empty()) return false;
  const std::uint64_t needed = entry_words(text.size());
  std::uint64_t position = head_;
  do {
    if (position + needed > tail_ + words_.size()) return false;
  } while (!head_.compare_exchange_weak(position, position + needed));
  for_stretches(position + 1, text.size(), [&](void* bytes, std::size_t offset, std::size_t count) {
    std::memcpy(bytes, text.data() + offset, count);
  });
  length_at(position) = text.size();
  return true;
}

std::vector<std::string> Queue::peek(std::size_t at_most) const {
  std::vector<std::string> texts;
  std::uint64_t position = tail_;
  while (texts.size() < at_most) {
    const std::size_t length = complete_length_at(position);
    if (length == 0) break;
    std::string& text = texts.emplace_back(length, '\0');
    for_stretches(position + 1, length, [&](const void* bytes, std::size_t offset, std::size_t count) {
      std::memcpy(text.data() + offset, bytes, count);
    });
    position += entry_words(length);
  }
  return texts;
}

void Queue::pop(std::size_t at_most) noexcept {
  for (; at_most > 0; --at_most) {
    const std::size_t length = complete_length_at(tail_);
    if (length == 0) return;
    const std::uint64_t words = entry_words(length);
    for_stretches(tail_, words * kWordBytes,
                  [](void* bytes, std::size_t, std::size_t count) { std::memset(bytes, 0, count); });
    tail_ += words;
  }
}

std::size_t Queue::used_bytes() const {
  const std::uint64_t tail = tail_;  // read first, so that it cannot pass the head
  return (head_ - tail) * kWordBytes;
}

}  // namespace copilot_guard::events
