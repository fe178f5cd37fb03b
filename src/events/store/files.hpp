// The files of the event store. Every failure is a pg::Error that names the file and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "events/store/chain.hpp"

namespace copilot_guard::events {

// An open file or directory.
class Descriptor {
 public:
  Descriptor(std::filesystem::path path, int flags, unsigned mode = 0);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return descriptor_; }

  // Adds to `written` as it goes, so that the caller knows how far a failed write got.
  void write(std::string_view bytes, std::size_t& written) const;
  void sync() const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

// Throws for the current errno: could not VERB "PATH": cause.
[[noreturn]] void fail(std::string_view verb, const std::filesystem::path& path);

// Differs after any write to the file.
struct FileVersion {
  std::uint64_t size = 0;
  std::uint64_t inode = 0;
  std::int64_t changed_ns = 0;

  bool operator==(const FileVersion&) const = default;
};

struct EventFile {
  std::filesystem::path path;
  std::uint64_t first_seq = 0;
  FileVersion version;
};

// Where one chain lies.
struct Folder {
  std::filesystem::path path;
  std::string noun;  // what a line is, "event" or "read", which also names the files
};

std::filesystem::path event_file_path(const Folder& folder, std::uint64_t first_seq);

// Oldest first. A missing directory has none.
std::vector<EventFile> list_event_files(const Folder& folder);

// Visits each line that has its newline, and returns the length of what follows the last. A missing file is empty.
// With offsets, only the lines that start from the first on and before the second.
std::size_t for_each_line(const std::filesystem::path& path, const std::function<void(std::string_view)>& visit,
                          std::uint64_t from = 0, std::uint64_t to = UINT64_MAX);

// The two ends of the chain. Without them, lines removed from either end would leave no trace.
struct Ends {
  std::uint64_t first_seq = 1;
  Link head;
};

// What the file "anchor" carries from one run of the server to the next. It is never ahead of the event files.
struct Anchor {
  Ends ends;
  bool closed = false;     // every event was written or counted
  std::uint64_t lost = 0;  // counted, but not yet recorded
};

// Nothing if there is none, or it was written for another directory: a base backup copies the files one by one, so
// its anchor may be ahead of them.
std::optional<Anchor> read_anchor(const std::filesystem::path& directory);
void write_anchor(const std::filesystem::path& directory, const Anchor& anchor);

}  // namespace copilot_guard::events
