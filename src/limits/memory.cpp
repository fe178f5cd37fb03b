#include "limits/memory.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <fstream>
#include <system_error>

extern "C" {
#include "executor/instrument.h"
#include "utils/guc.h"
}

namespace copilot_guard::limits {
namespace {

constexpr std::int64_t kMegabyte = 1024 * 1024;

struct ProcessMemory {
  std::int64_t peak = 0;
  std::int64_t mapped = 0;
  std::int64_t data = 0;
};

ProcessMemory measure() {
  ProcessMemory memory;
  std::ifstream status("/proc/self/status");
  for (std::string line; memory.data == 0 && std::getline(status, line);) {
    const auto read = [&](std::string_view name, std::int64_t& bytes) {
      if (line.starts_with(name)) bytes = std::stoll(line.substr(name.size())) * 1024;
    };
    read("VmPeak:", memory.peak);
    read("VmSize:", memory.mapped);
    read("VmData:", memory.data);
  }
  return memory;
}

ProcessMemory at_entry;
std::int64_t observed_peak = 0;
std::int64_t observed_temp_blocks = 0;

std::optional<rlimit> unguarded_limit;
std::optional<rlimit> guarded_limit;
bool lifted = false;

void apply(const rlimit& limit) {
  if (setrlimit(RLIMIT_DATA, &limit) != 0) throw std::system_error(errno, std::generic_category(), "setrlimit");
}

}  // namespace

void limit_memory(const policy::Policy* policy, bool entering) {
  if (std::exchange(guarded_limit, std::nullopt)) apply(*unguarded_limit);
  lifted = false;
  if (policy == nullptr) return;
  const ProcessMemory now = measure();
  if (entering) at_entry = now;
  observed_peak = now.peak;
  observed_temp_blocks = pgBufferUsage.temp_blks_written;
  if (policy->observe || !policy->max_memory_mb) return;
  rlimit limit{};
  if (getrlimit(RLIMIT_DATA, &limit) != 0) throw std::system_error(errno, std::generic_category(), "getrlimit");
  unguarded_limit = limit;
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, at_entry.data + *policy->max_memory_mb * kMegabyte);
  apply(limit);
  guarded_limit = limit;
}

bool lift_memory_limit() noexcept {
  if (!guarded_limit) return false;
  lifted = setrlimit(RLIMIT_DATA, &*unguarded_limit) == 0;
  return true;
}

void restore_memory_limit() noexcept {
  if (!lifted) return;
  // What the failed statement freed would otherwise still count against the next one.
  malloc_trim(0);
  lifted = setrlimit(RLIMIT_DATA, &*guarded_limit) != 0;
  // A leftover ENOMEM would make the next error look like this one.
  errno = 0;
}

int temp_file_limit_under(const policy::Policy& policy) {
  if (policy.observe || !policy.max_temp_mb) return temp_file_limit;
  return static_cast<int>(
      std::min<std::int64_t>(*policy.max_temp_mb * 1024, temp_file_limit < 0 ? INT_MAX : temp_file_limit));
}

std::optional<rules::Violation> observe_memory(const policy::Policy& policy) {
  const std::int64_t blocks = pgBufferUsage.temp_blks_written;
  const std::int64_t temp_bytes = (blocks - std::exchange(observed_temp_blocks, blocks)) * BLCKSZ;
  if (policy.max_memory_mb) {
    // The kernel keeps only the peak of all mappings, so only a new peak can be seen.
    const ProcessMemory now = measure();
    const std::int64_t peak_data = now.peak - (now.mapped - now.data) - at_entry.data;
    const bool new_peak = now.peak > std::exchange(observed_peak, now.peak);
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
