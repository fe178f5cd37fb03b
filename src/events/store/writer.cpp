#include "events/store/writer.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "pg/boundary.hpp"

extern "C" {
#include "common/file_perm.h"
#include "postmaster/syslogger.h"
#include "storage/fd.h"
}

namespace copilot_guard::events {
namespace {

namespace fs = std::filesystem;

std::optional<std::uint64_t> size_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) return status.st_size;
  if (errno != ENOENT) fail("read", path);
  return std::nullopt;
}

}  // namespace

Writer::Writer(const Stream& stream) : stream_(stream), folder_(stream.folder()) {
  take_directory();
  recover();
  sync();
  publish_ends();
}

// A standby set up on the same host inherits an absolute path, and two writers would break each other's chain.
void Writer::take_directory() {
  for (const char* path : std::array<const char*, 2>{store_settings.directory, folder_.path.c_str()}) {
    if (MakePGDirectory(path) != 0 && errno != EEXIST) fail("create directory", path);
  }
  directory_lock_.reset();
  auto lock = std::make_unique<Descriptor>(folder_.path, O_RDONLY | O_DIRECTORY);
  if (flock(lock->get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw pg::Error(ERRCODE_OBJECT_IN_USE, "directory \"" + folder_.path.string() + "\" is in use by another server");
  }
  directory_lock_ = std::move(lock);
}

void Writer::recover() {
  const std::vector<EventFile> files = list_event_files(folder_);
  found_ = read_anchor(folder_.path)
               .value_or(Anchor{.ends = {.first_seq = files.empty() ? 1 : files.front().first_seq, .head = {}},
                                .closed = files.empty()});
  ends_ = found_.ends;

  Link last;
  for (auto file = files.rbegin(); file != files.rend() && last.seq == 0; ++file) {
    const std::size_t torn = for_each_line(file->path, [&](std::string_view line) {
      const std::optional<Seal> seal = seal_of(line);
      if (seal && seal->seq > last.seq && sha256_.hex(seal->hashed_bytes) == seal->hash) {
        last = {seal->seq, std::string(seal->hash)};
      }
    });
    if (file_.empty()) {
      file_ = file->path;
      file_size_ = file->version.size - torn;
      if (torn > 0 && truncate(file_.c_str(), static_cast<off_t>(file_size_)) != 0) fail("truncate", file_);
    }
  }
  // If the files stop short of the anchor, the chain goes on from the anchor, so the gap stays in evidence.
  if (last.seq > ends_.head.seq) ends_.head = last;
}

void Writer::append(std::span<const std::string> objects) {
  // The file is found by name each time: lines written to one that was removed or replaced would vanish.
  if (!objects.empty() && (file_.empty() || size_of(file_) != file_size_)) start_file();
  while (!objects.empty()) {
    objects = objects.subspan(fill_file(objects));
    if (!objects.empty()) start_file();
  }
}

// Appends as many objects as the current file has room for, and returns their number.
std::size_t Writer::fill_file(std::span<const std::string> objects) {
  std::string lines;
  std::vector<Link> links;
  for (const std::string& object : objects) {
    const std::size_t before = lines.size();
    Link link = append_line(lines, links.empty() ? ends_.head : links.back(), object, sha256_);
    const bool opens_file = links.empty() && file_ == event_file_path(folder_, link.seq);
    if (file_size_ + lines.size() > stream_.file_limit() && !opens_file) {
      lines.resize(before);
      break;
    }
    links.push_back(std::move(link));
  }

  const auto keep = [&](std::string_view whole_lines) {
    if (whole_lines.empty()) return;
    ends_.head = links.at(std::ranges::count(whole_lines, '\n') - 1);
    file_size_ += whole_lines.size();
    synced_ = false;
    publish_ends();
  };
  const Descriptor file(file_, O_WRONLY | O_APPEND);
  std::size_t written = 0;
  try {
    file.write(lines, written);
  } catch (const pg::Error&) {
    // A log shipper may have read the whole lines already, so only the torn one is taken back.
    const std::string_view on_disk = std::string_view(lines).substr(0, written);
    keep(on_disk.substr(0, on_disk.rfind('\n') + 1));
    if (ftruncate(file.get(), static_cast<off_t>(file_size_)) != 0) fail("truncate", file_);
    throw;
  }
  keep(lines);
  return links.size();
}

void Writer::start_file() {
  take_directory();
  sync_file();
  remove_old_files();
  const fs::path path = event_file_path(folder_, ends_.head.seq + 1);
  const mode_t mode = (Log_file_mode & 0666) | pg_file_create_mode;
  const Descriptor file(path, O_WRONLY | O_CREAT, mode);
  fchmod(file.get(), mode);  // past the server's umask; a file system without modes is no reason to stop
  directory_lock_->sync();
  file_size_ = size_of(path).value_or(0);
  file_ = path;
}

// Makes room for one more full file.
void Writer::remove_old_files() {
  const std::vector<EventFile> files = list_event_files(folder_);
  const std::size_t most_files = stream_.files - 1;
  std::span<const EventFile> kept = files;
  std::uint64_t total = 0;
  for (const EventFile& file : files) total += file.version.size;
  while (kept.size() > most_files || total > most_files * stream_.file_limit()) {
    total -= kept.front().version.size;
    kept = kept.subspan(1);
  }
  if (kept.size() == files.size()) return;

  ends_.first_seq = kept.empty() ? ends_.head.seq + 1 : kept.front().first_seq;
  write_anchor(folder_.path, {.ends = ends_});
  publish_ends();
  for (const EventFile& file : std::span(files).first(files.size() - kept.size())) {
    if (unlink(file.path.c_str()) != 0 && errno != ENOENT) fail("remove", file.path);
  }
}

void Writer::sync_file() const {
  if (!synced_ && !file_.empty() && size_of(file_)) Descriptor(file_, O_RDONLY).sync();
}

void Writer::sync() {
  if (synced_) return;
  sync_file();
  write_anchor(folder_.path, {.ends = ends_});
  synced_ = true;
}

void Writer::close(std::uint64_t lost) {
  sync_file();
  write_anchor(folder_.path, {.ends = ends_, .closed = true, .lost = lost});
}

}  // namespace copilot_guard::events
