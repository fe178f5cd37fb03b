// Moves the lines of one stream from its queue to its files.
#pragma once

#include <functional>
#include <memory>

#include "events/store/writer.hpp"

namespace copilot_guard::events {

// A failure of the files is reported once, and leaves the lines in the queue.
class Drain {
 public:
  // `host` is the stream in whose directory this one's lies. Its lock is what keeps other servers away from both.
  explicit Drain(const Stream& stream, Drain* host = nullptr) : stream_(stream), host_(host) {}

  // Writes what is queued. With `settles` it also records losses, and makes all of it durable. False after a failure.
  bool write(bool settles);

  void log_head();

  // For the last process alive: every line ends up written or counted.
  void close();

 private:
  bool is_in_use() const;
  bool attempt(const std::function<void()>& steps);
  void open();
  bool write_batch();
  void write_what_is_queued();
  void pop_written();
  void record_loss();
  void set_problem(const char* problem);
  std::string plural() const { return std::string(stream_.noun) + "s"; }

  const Stream& stream_;
  Drain* const host_;
  SharedStream& shared_ = *stream_.shared;
  std::unique_ptr<Writer> writer_;
  std::string problem_ = shared_.bulletin.problem();
  std::uint64_t logged_seq_ = 0;
};

}  // namespace copilot_guard::events
