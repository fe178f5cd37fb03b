#pragma once

#include <memory>
#include <span>

#include "events/store/state.hpp"

namespace copilot_guard::events {

// Appends to the chain and rotates its files. Any call may throw pg::Error, and can be made again later.
class Writer {
 public:
  // Takes the directory, cuts off a torn last line and finds the head. The bulletin gets the ends of the chain after
  // lines are written and before files are removed, so a reader never expects more than is there.
  explicit Writer(const Stream& stream);

  // How the last writer left the store. A new store counts as closed.
  const Anchor& found() const { return found_; }

  const Link& head() const { return ends_.head; }

  // Appends JSON objects. After a failure, head() tells how many were written.
  void append(std::span<const std::string> objects);

  // Makes what was appended durable, and moves the anchor up to it.
  void sync();

  // As sync(), and notes that nothing is missing but `lost` events.
  void close(std::uint64_t lost);

 private:
  void take_directory();
  void recover();
  void start_file();
  void remove_old_files();
  std::size_t fill_file(std::span<const std::string> objects);
  void sync_file() const;
  void publish_ends() const { stream_.shared->bulletin.set_ends(ends_); }

  const Stream& stream_;
  const Folder folder_;
  pg::Sha256 sha256_;
  std::unique_ptr<Descriptor> directory_lock_;
  Anchor found_;
  Ends ends_;
  std::filesystem::path file_;  // empty until there is one
  std::uint64_t file_size_ = 0;
  bool synced_ = false;
};

}  // namespace copilot_guard::events
