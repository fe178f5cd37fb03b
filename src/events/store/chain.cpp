#include "events/store/chain.hpp"

#include <charconv>

namespace copilot_guard::events {
namespace {

constexpr std::string_view kOpening = R"({"v":1,"seq":)";
constexpr std::string_view kPrevKey = R"(,"prev":")";
constexpr std::string_view kHashKey = R"(,"hash":")";

// Takes  KEY hash "  off the end of the text.
std::optional<std::string_view> take_last_hash(std::string_view& text, std::string_view key) {
  const std::size_t length = key.size() + kHashLength + 1;
  if (text.size() < length) return std::nullopt;
  const std::string_view member = text.substr(text.size() - length);
  if (!member.starts_with(key) || !member.ends_with('"')) return std::nullopt;
  text.remove_suffix(length);
  return member.substr(key.size(), kHashLength);
}

}  // namespace

Link append_line(std::string& lines, const Link& head, std::string_view object, pg::Sha256& sha256) {
  const std::size_t start = lines.size();
  lines.append(kOpening).append(std::to_string(head.seq + 1)).append(",").append(object.substr(1, object.size() - 2));
  lines.append(kPrevKey).append(head.hash).append("\"");
  Link next{head.seq + 1, sha256.hex(std::string_view(lines).substr(start))};
  lines.append(kHashKey).append(next.hash).append("\"}\n");
  return next;
}

std::optional<Seal> seal_of(std::string_view line) {
  if (!line.starts_with(kOpening) || !line.ends_with('}')) return std::nullopt;
  line.remove_suffix(1);
  const auto hash = take_last_hash(line, kHashKey);
  const std::string_view hashed_bytes = line;
  const auto prev = take_last_hash(line, kPrevKey);
  if (!hash || !prev || !line.starts_with(kOpening)) return std::nullopt;
  line.remove_prefix(kOpening.size());
  std::uint64_t seq = 0;
  if (std::from_chars(line.data(), line.data() + line.size(), seq).ec != std::errc()) return std::nullopt;
  return Seal{seq, *prev, *hash, hashed_bytes};
}

}  // namespace copilot_guard::events
