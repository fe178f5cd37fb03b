#include "cli/process.hpp"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <thread>

namespace copilot_guard::cli {
namespace {

constexpr Seconds time_to_stop{10};
constexpr int exit_poll_ms = 50;

[[noreturn]] void throw_errno(const std::string& what, int error = errno) {
  throw std::system_error(error, std::generic_category(), what);
}

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

Pipe open_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot open a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// Runs between fork and exec, so it must not allocate. It returns only on failure.
void become(const Command& command, char* const* argv, char** variables, const std::array<int, 3>& streams) {
  setsid();
  for (int stream = 0; stream < 3; ++stream) {
    if (dup2(streams[stream], stream) < 0) return;
  }
  if (const auto& account = command.account) {
    if (setgroups(0, nullptr) != 0 || setgid(account->group) != 0 || setuid(account->user) != 0) return;
    if (chdir("/") != 0) return;
  }
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, command.stop_signal);
#endif
  std::signal(SIGPIPE, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  environ = variables;
  execvp(argv[0], argv);
}

// Appends what is ready, up to one chunk, and closes the pipe at its end. Returns whether it read anything.
bool read_some(Descriptor& pipe, std::string& text, std::size_t max_bytes) {
  if (pipe.number() < 0) return false;
  std::array<char, 65536> chunk;
  const ssize_t size = read(pipe.number(), chunk.data(), chunk.size());
  if (size == 0) pipe.close();
  if (size > 0 && text.size() <= max_bytes) text.append(chunk.data(), size);
  return size > 0;
}

void write_some(Descriptor& pipe, std::string_view& text) {
  if (pipe.number() < 0) return;
  const ssize_t size = write(pipe.number(), text.data(), text.size());
  if (size > 0) text.remove_prefix(size);
  if (text.empty() || (size < 0 && errno != EAGAIN)) pipe.close();
}

}  // namespace

int milliseconds_until(Clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return static_cast<int>(std::max<long long>(left.count(), 0));
}

Clock::time_point deadline_after(Seconds duration) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(duration);
}

void Descriptor::close() {
  if (number_ >= 0) ::close(std::exchange(number_, -1));
}

Child::Child(const Command& command, int input, int output, int errors) {
  std::vector<char*> argv;
  argv.reserve(command.argv.size() + 1);
  for (const std::string& argument : command.argv) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  std::vector<char*> variables;
  variables.reserve(command.environment.size());
  for (const std::string& variable : command.environment) variables.push_back(const_cast<char*>(variable.c_str()));
  for (char** inherited = environ; *inherited != nullptr; ++inherited) variables.push_back(*inherited);
  variables.push_back(nullptr);
  const std::string failure = "cannot start " + command.argv.at(0);

  const auto deferred = defer_interrupts();
  Pipe report = open_pipe();
  id_ = fork();
  if (id_ < 0) throw_errno(failure);
  int error = 0;
  if (id_ == 0) {
    become(command, argv.data(), variables.data(), {input, output, errors});
    error = errno;
    _exit(write(report.writer.number(), &error, sizeof error) > 0 ? 127 : 126);
  }
  // The process is only reaped here, so that its number cannot pass to a stranger before the group is stopped.
  stopper_.emplace([this, signal = command.stop_signal] {
    kill(-id_, signal);
    for (const auto deadline = deadline_after(time_to_stop); !status() && Clock::now() < deadline;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    kill(-id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  });
  report.writer.close();
  if (read(report.reader.number(), &error, sizeof error) > 0) throw_errno(failure, error);
}

std::optional<int> Child::status() const {
  siginfo_t info{};
  if (waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0) return std::nullopt;
  return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

Finished run_to_end(const Command& command, std::string_view input, Seconds timeout, std::size_t max_output_bytes) {
  Pipe in = open_pipe();
  Pipe out = open_pipe();
  Pipe err = open_pipe();
  const Child child(command, in.reader.number(), out.writer.number(), err.writer.number());
  for (Descriptor* theirs : {&in.reader, &out.writer, &err.writer}) theirs->close();
  for (const Descriptor* ours : {&in.writer, &out.reader, &err.reader}) fcntl(ours->number(), F_SETFL, O_NONBLOCK);

  Finished finished;
  for (const auto deadline = deadline_after(timeout); Clock::now() < deadline;) {
    // Asked before reading, so that nothing it wrote is missed. A process it left behind may hold the pipes open.
    const std::optional<int> status = child.status();
    write_some(in.writer, input);
    const bool got_output = read_some(out.reader, finished.output, max_output_bytes);
    const bool got_errors = read_some(err.reader, finished.errors, max_output_bytes);
    if (finished.output.size() > max_output_bytes) {
      finished.end = Finished::End::output_too_large;
      return finished;
    }
    if (got_output || got_errors) continue;
    if (status) {
      finished.status = *status;
      return finished;
    }
    std::array<pollfd, 3> waits = {
        {{in.writer.number(), POLLOUT, 0}, {out.reader.number(), POLLIN, 0}, {err.reader.number(), POLLIN, 0}}};
    poll(waits.data(), waits.size(), out.reader.number() < 0 ? 1 : exit_poll_ms);
  }
  finished.end = Finished::End::timed_out;
  return finished;
}

}  // namespace copilot_guard::cli
