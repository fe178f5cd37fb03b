#include "events/store/zones.hpp"

#include <algorithm>

namespace copilot_guard::events {

void FileZones::add(std::size_t bytes, std::optional<std::int64_t> time, std::uint64_t largest_file) {
  const std::uint64_t start = end();
  if (count < zones.size() && start >= count * (largest_file / zones.size())) ++count;
  Zone& zone = zones.at(count - 1);
  zone.end = start + bytes;
  if (time) zone.times = {std::min(zone.times.first, *time), std::max(zone.times.last, *time)};
}

// The file's own place, or else that of the oldest.
FileZones& KnownZones::place_for(std::uint64_t first_seq) {
  auto* const own = std::ranges::find(files_, first_seq, &FileZones::first_seq);
  return own != files_.end() ? *own : *std::ranges::min_element(files_, {}, &FileZones::first_seq);
}

FileZones KnownZones::of(const EventFile& file) {
  SpinLockAcquire(&lock_);
  FileZones known = place_for(file.first_seq);
  SpinLockRelease(&lock_);
  const bool has_grown = known.version.inode == file.version.inode && known.version.size < file.version.size;
  if (known.first_seq != file.first_seq || (known.version != file.version && !has_grown)) known = {};
  known.first_seq = file.first_seq;
  known.version = file.version;
  return known;
}

void KnownZones::keep(const FileZones& zones) {
  SpinLockAcquire(&lock_);
  FileZones& place = place_for(zones.first_seq);
  if (place.first_seq <= zones.first_seq) place = zones;
  SpinLockRelease(&lock_);
}

}  // namespace copilot_guard::events
