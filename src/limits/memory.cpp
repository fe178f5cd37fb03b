#include "limits/memory.hpp"

#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <new>
#include <system_error>

#include "session/decide.hpp"

extern "C" {
#include "executor/instrument.h"
}

namespace copilot_guard::limits {
namespace {

constexpr std::int64_t kMegabyte = 1024 * 1024;

session::MemoryLimit& memory = session::current.memory;

struct Mapped {
  std::int64_t all = 0;
  std::int64_t data = 0;
};

Mapped mapped_bytes() {
  std::array<std::int64_t, 6> pages{};
  std::ifstream figures("/proc/self/statm");
  for (std::int64_t& figure : pages) figures >> figure;
  return {pages[0] * getpagesize(), pages[5] * getpagesize()};
}

std::int64_t peak_mapped_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmPeak:")) return std::stoll(line.substr(line.find(':') + 1)) * 1024;
  }
  return 0;
}

void apply(const rlimit& limit) {
  if (setrlimit(RLIMIT_DATA, &limit) != 0) throw std::system_error(errno, std::generic_category(), "setrlimit");
}

template <typename Result>
Result noting_failure(Result result) {
  if (result == nullptr && memory.guarded) session::exchange.allocation_failed = true;
  return result;
}

void watch_allocators() {
  if (std::get_new_handler() == nullptr) {
    std::set_new_handler([] {
      noting_failure<void*>(nullptr);
      throw std::bad_alloc();
    });
  }
  static void (*release)(void*);
  static void* (*allocate)(std::size_t);
  static void* (*resize)(void*, std::size_t);
  static char* (*duplicate)(const char*);
  using Get = int(decltype(&release), decltype(&allocate), decltype(&resize), decltype(&duplicate));
  using Set = int(decltype(release), decltype(allocate), decltype(resize), decltype(duplicate));
  auto* get = reinterpret_cast<Get*>(dlsym(RTLD_DEFAULT, "xmlMemGet"));
  auto* set = reinterpret_cast<Set*>(dlsym(RTLD_DEFAULT, "xmlMemSetup"));
  if (get == nullptr || set == nullptr || get(&release, &allocate, &resize, &duplicate) != 0) return;
  set(
      release, [](std::size_t size) { return noting_failure(allocate(size)); },
      [](void* block, std::size_t size) { return size == 0 ? resize(block, 0) : noting_failure(resize(block, size)); },
      [](const char* text) { return noting_failure(duplicate(text)); });
}

}  // namespace

void limit_memory(const session::Guard* guard, bool entering) {
  if (std::exchange(memory.guarded, std::nullopt)) apply(memory.unguarded);
  memory.lifted = false;
  if (guard == nullptr) return;
  if (entering) memory.data_at_entry = mapped_bytes().data;
  if (!guard->intervenes()) {
    memory.observed_peak = peak_mapped_bytes();
    memory.observed_temp_blocks = pgBufferUsage.temp_blks_written;
    return;
  }
  const policy::Limit& megabytes = guard->policy().max_memory_mb;
  if (!megabytes) return;
  if (!std::exchange(memory.watches_allocators, true)) watch_allocators();
  if (getrlimit(RLIMIT_DATA, &memory.unguarded) != 0)
    throw std::system_error(errno, std::generic_category(), "getrlimit");
  rlimit limit = memory.unguarded;
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, memory.data_at_entry + *megabytes * kMegabyte);
  apply(limit);
  memory.guarded = limit;
  errno = 0;
}

bool lift_memory_limit() noexcept {
  if (!memory.guarded) return false;
  memory.lifted = setrlimit(RLIMIT_DATA, &memory.unguarded) == 0;
  return true;
}

void internal::lower_memory_limit() noexcept {
  // What the failed statement freed would otherwise still count against the next one.
  malloc_trim(0);
  memory.lifted = setrlimit(RLIMIT_DATA, &*memory.guarded) != 0;
  errno = 0;
  session::exchange.allocation_failed = false;
}

void internal::refuse_failed_allocation(const session::Guard& guard) {
  lift_memory_limit();
  session::exchange.allocation_failed = false;
  errno = 0;
  session::decide(guard, memory_violation(guard.policy()));
}

std::optional<rules::Violation> observe_memory(const policy::Policy& policy) {
  const std::int64_t blocks = pgBufferUsage.temp_blks_written;
  const std::int64_t temp_bytes = (blocks - std::exchange(memory.observed_temp_blocks, blocks)) * BLCKSZ;
  if (policy.max_memory_mb) {
    // The kernel keeps only the peak of all mappings, so only a new peak can be seen.
    const std::int64_t peak = peak_mapped_bytes();
    const Mapped now = mapped_bytes();
    const std::int64_t peak_data = peak - (now.all - now.data) - memory.data_at_entry;
    const bool new_peak = peak > std::exchange(memory.observed_peak, peak);
    if (new_peak && peak_data > *policy.max_memory_mb * kMegabyte) return memory_violation(policy);
  }
  if (policy.max_temp_mb && temp_bytes > *policy.max_temp_mb * kMegabyte) return temp_violation(policy);
  return std::nullopt;
}

rules::Violation memory_violation(const policy::Policy& policy) {
  return {rules::Rule::memory_limit, "max_memory_mb",
          "the query needs more than " + std::to_string(policy.max_memory_mb.value_or(0)) +
              " MB of memory; build smaller values, filter to fewer rows, or simplify it"};
}

rules::Violation temp_violation(const policy::Policy& policy) {
  return {rules::Rule::memory_limit, "max_temp_mb",
          "the query needs more temporary file space than its limit of " +
              std::to_string(policy.max_temp_mb.value_or(0)) + " MB; sort and join fewer rows"};
}

}  // namespace copilot_guard::limits
