#include "cli/interrupt.hpp"

#include <csignal>
#include <thread>

namespace copilot_guard::cli {
namespace {

struct Registry {
  std::recursive_mutex mutex;
  std::list<std::function<void()>> actions;
};

// Never destroyed, as a signal may arrive while the process exits.
Registry& registry() {
  static auto* const instance = new Registry();
  return *instance;
}

void await_signal(sigset_t signals) {
  int received = 0;
  sigwait(&signals, &received);
  const auto never_released = defer_interrupts();
  for (const auto& action : registry().actions) action();
  std::signal(received, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(received);
  std::_Exit(128 + received);  // the first process of a container outlives its own signal
}

}  // namespace

void handle_interrupts() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  struct sigaction on_hangup {};
  sigaction(SIGHUP, nullptr, &on_hangup);
  if (on_hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // nohup keeps its meaning
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(await_signal, signals).detach();
}

std::unique_lock<std::recursive_mutex> defer_interrupts() {
  return std::unique_lock(registry().mutex);
}

Cleanup::Cleanup(std::function<void()> action) {
  const auto deferred = defer_interrupts();
  action_ = registry().actions.insert(registry().actions.begin(), std::move(action));
}

Cleanup::~Cleanup() {
  const auto deferred = defer_interrupts();
  (*action_)();
  registry().actions.erase(action_);
}

}  // namespace copilot_guard::cli
