// Clean-up that also happens on Ctrl-C, SIGTERM and SIGHUP.
#pragma once

#include <functional>
#include <list>
#include <mutex>

namespace copilot_guard::cli {

// Call before any other thread starts. A signal then runs every live Cleanup, newest first, and ends the process.
void handle_interrupts();

// Holds an interrupt off, so that a resource and its Cleanup appear together. After an interrupt it never returns.
[[nodiscard]] std::unique_lock<std::recursive_mutex> defer_interrupts();

// Runs its action once: when it is destroyed, or on an interrupt. The action must not throw.
class Cleanup {
 public:
  explicit Cleanup(std::function<void()> action);
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  ~Cleanup();

 private:
  std::list<std::function<void()>>::iterator action_;
};

}  // namespace copilot_guard::cli
