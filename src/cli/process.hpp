// Child processes, started without a shell. None outlives the command.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/interrupt.hpp"

namespace copilot_guard::cli {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// For poll().
int milliseconds_until(Clock::time_point deadline);
Clock::time_point deadline_after(Seconds duration);

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() { close(); }

  int number() const { return number_; }
  void close();

 private:
  int number_;
};

struct Account {
  uid_t user;
  gid_t group;
};

struct Command {
  std::vector<std::string> argv;
  std::optional<Account> account = std::nullopt;  // another user to run as, in the root folder
  int stop_signal = SIGKILL;
  std::vector<std::string> environment = {};  // as NAME=value, on top of the command's own
};

// A process in a group of its own. Destroying it stops the whole group.
class Child {
 public:
  // Throws std::system_error if the program cannot be started.
  Child(const Command& command, int input, int output, int errors);

  // The exit status, or 128 plus the signal that ended it, once it has ended.
  std::optional<int> status() const;

 private:
  pid_t id_ = 0;
  std::optional<Cleanup> stopper_;
};

struct Finished {
  enum class End { exited, timed_out, output_too_large };

  End end = End::exited;
  int status = 0;
  std::string output;
  std::string errors;  // only their start, if they are over the limit too
};

Finished run_to_end(const Command& command, std::string_view input, Seconds timeout, std::size_t max_output_bytes);

}  // namespace copilot_guard::cli
