#include "events/store/reader.hpp"

#include "pg/boundary.hpp"

namespace copilot_guard::events {

std::size_t read_lines(const Stream& stream, const Span& span, const std::function<void(const StoredEvent&)>& visit) {
  const bool wants_all = span == Span();
  std::size_t unreadable = 0;
  const auto read_line = [&](std::string_view line) -> std::optional<std::int64_t> {
    pg::check_interrupts_and_stack();
    const StoredEvent event(line, stream.members);
    if (!event.is_readable()) {
      ++unreadable;
      return std::nullopt;
    }
    const std::optional<std::int64_t> time = event.time();
    if (wants_all || (time && span.overlaps({*time, *time}))) visit(event);
    return time;
  };

  for (const EventFile& file : list_event_files(stream.folder())) {
    // A read of everything trusts nothing that an earlier one found.
    FileZones known = stream.shared->zones.of(file);
    if (wants_all) known = {.first_seq = file.first_seq, .version = file.version, .zones = {}};
    std::uint64_t start = 0;
    for (const FileZones::Zone& zone : std::span(known.zones).first(known.count)) {
      if (span.overlaps(zone.times)) for_each_line(file.path, read_line, start, zone.end);
      start = zone.end;
    }
    if (start >= file.version.size) continue;
    const std::uint64_t largest = std::max(file.version.size, stream.file_limit());
    for_each_line(
        file.path, [&](std::string_view line) { known.add(line.size() + 1, read_line(line), largest); }, start);
    stream.shared->zones.keep(known);
  }
  return unreadable;
}

}  // namespace copilot_guard::events
