#include "events/store/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <nlohmann/json.hpp>

#include "pg/boundary.hpp"

extern "C" {
#include "common/file_perm.h"
}

namespace copilot_guard::events {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kNameDigits = 20;
constexpr std::size_t kAnchorBytes = 512;

std::string name_prefix(const Folder& folder) {
  return folder.noun + "s-";
}

std::uint64_t inode_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) fail("read", path);
  return status.st_ino;
}

}  // namespace

void fail(std::string_view verb, const fs::path& path) {
  const std::string cause = std::generic_category().message(errno);
  throw pg::Error(ERRCODE_IO_ERROR, "could not " + std::string(verb) + " \"" + path.string() + "\": " + cause);
}

Descriptor::Descriptor(fs::path path, int flags, unsigned mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) fail("open", path_);
}

Descriptor::~Descriptor() {
  close(descriptor_);
}

void Descriptor::write(std::string_view bytes, std::size_t& written) const {
  while (written < bytes.size()) {
    errno = ENOSPC;  // what a write of nothing means
    const ssize_t count = ::write(descriptor_, bytes.data() + written, bytes.size() - written);
    if (count > 0) {
      written += count;
    } else if (errno != EINTR) {
      fail("write", path_);
    }
  }
}

void Descriptor::sync() const {
  if (enableFsync && fsync(descriptor_) != 0) fail("sync", path_);
}

fs::path event_file_path(const Folder& folder, std::uint64_t first_seq) {
  const std::string number = std::to_string(first_seq);
  return folder.path / (name_prefix(folder) + std::string(kNameDigits - number.size(), '0') + number + ".jsonl");
}

std::vector<EventFile> list_event_files(const Folder& folder) {
  const std::string prefix = name_prefix(folder);
  std::vector<EventFile> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder.path, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(prefix)) continue;
    std::uint64_t first_seq = 0;
    std::from_chars(name.data() + prefix.size(), name.data() + name.size(), first_seq);
    if (first_seq == 0 || entry->path() != event_file_path(folder, first_seq)) continue;
    struct stat status {};
    if (stat(entry->path().c_str(), &status) == 0) {
      const std::int64_t changed_ns = status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
      files.push_back(
          {entry->path(), first_seq, {static_cast<std::uint64_t>(status.st_size), status.st_ino, changed_ns}});
    } else if (errno != ENOENT) {
      fail("read", entry->path());
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    errno = error.value();
    fail("list", folder.path);
  }
  std::ranges::sort(files, {}, &EventFile::first_seq);
  return files;
}

std::size_t for_each_line(const fs::path& path, const std::function<void(std::string_view)>& visit, std::uint64_t from,
                          std::uint64_t to) {
  std::ifstream file(path, std::ios::binary);
  if (!file && errno != ENOENT) fail("open", path);
  file.seekg(static_cast<std::streamoff>(from));
  for (std::string line; from < to && std::getline(file, line); from += line.size() + 1) {
    if (file.eof()) return line.size();
    visit(line);
  }
  if (file.bad()) fail("read", path);
  return 0;
}

std::optional<Anchor> read_anchor(const fs::path& directory) {
  std::string text;
  for_each_line(directory / "anchor", [&](std::string_view line) { text = line; });
  try {
    const auto json = nlohmann::json::parse(text);
    Anchor anchor{{json.at("first_seq"), {json.at("seq"), json.at("hash")}}, json.at("closed"), json.at("lost")};
    const std::string& hash = anchor.ends.head.hash;
    const bool is_hash = hash.size() == kHashLength && hash.find_first_not_of("0123456789abcdef") == std::string::npos;
    if (is_hash && json.at("directory_inode") == inode_of(directory)) return anchor;
    return std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

// One sector, overwritten in place: that is atomic, and needs no free space.
void write_anchor(const fs::path& directory, const Anchor& anchor) {
  const nlohmann::ordered_json json{{"v", 1},
                                    {"first_seq", anchor.ends.first_seq},
                                    {"seq", anchor.ends.head.seq},
                                    {"hash", anchor.ends.head.hash},
                                    {"closed", anchor.closed},
                                    {"lost", anchor.lost},
                                    {"directory_inode", inode_of(directory)}};
  std::string text = json.dump();
  text.resize(kAnchorBytes - 1, ' ');
  const Descriptor file(directory / "anchor", O_WRONLY | O_CREAT, pg_file_create_mode);
  std::size_t written = 0;
  file.write(text + "\n", written);
  file.sync();
}

}  // namespace copilot_guard::events
