#include "events/store.hpp"

#include <new>

#include "events/store_queue.hpp"
#include "pg/shared_memory.hpp"

namespace copilot_guard::events {
namespace {

constexpr std::size_t queue_words = 1 << 19;
Queue* queue;

void attach(void* block, bool) {
  queue = new (block) Queue({reinterpret_cast<std::uint64_t*>(static_cast<Queue*>(block) + 1), queue_words});
}

}  // namespace

void install_store() {
  pg::reserve_shared_memory("copilot_guard events", sizeof(Queue) + queue_words * sizeof(std::uint64_t), attach);
}

void store(const Event& event) noexcept {
  try {
    if (queue != nullptr) queue->push(to_json(event));
  } catch (const std::exception&) {
  }
}

}  // namespace copilot_guard::events
