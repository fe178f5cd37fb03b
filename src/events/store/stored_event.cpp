#include "events/store/stored_event.hpp"

#include <algorithm>
#include <charconv>
#include <ctime>
#include <nlohmann/json.hpp>

namespace copilot_guard::events {
namespace {

constexpr std::size_t kNone = 0;

// What a JSON string of ASCII may hold without an escape.
constexpr auto kIsPlain = [] {
  std::array<bool, 256> plain{};
  for (unsigned byte = ' '; byte < 0x80; ++byte) plain.at(byte) = byte != '"' && byte != '\\';
  return plain;
}();

// These give the length of what the text starts with, or kNone. Surrogates must pair up, so they are for the library.
std::size_t escape_length(std::string_view text) {
  if (text.size() > 1 && std::string_view(R"("\/bfnrt)").find(text[1]) != std::string_view::npos) return 2;
  unsigned code = 0;
  if (text.size() < 6 || text[1] != 'u' ||
      std::from_chars(&text[2], text.data() + 6, code, 16).ptr != text.data() + 6) {
    return kNone;
  }
  return code < 0xd800 || code > 0xdfff ? 6 : kNone;
}

std::size_t string_length(std::string_view text) {
  if (!text.starts_with('"')) return kNone;
  for (std::size_t at = 1;;) {
    while (at < text.size() && kIsPlain[static_cast<unsigned char>(text[at])]) ++at;
    if (at == text.size()) return kNone;
    if (text[at] == '"') return at + 1;
    const std::size_t escape = text[at] == '\\' ? escape_length(text.substr(at)) : kNone;
    if (escape == kNone) return kNone;
    at += escape;
  }
}

std::size_t value_length(std::string_view text) {
  if (text.starts_with('"')) return string_length(text);
  if (text.starts_with("null")) return 4;
  if (text.starts_with('0')) return 1;
  if (text.starts_with("-0")) return kNone;
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() ? end - text.data() : kNone;
}

}  // namespace

StoredEvent::StoredEvent(std::string_view line) : is_readable_(split_as_written(line) || split_any_json(line)) {}

// The writer's flat, compact form needs no parser, which would take most of a reader's time. False for anything else.
bool StoredEvent::split_as_written(std::string_view line) {
  for (char separator = '{'; line.starts_with(separator); separator = ',') {
    line.remove_prefix(1);
    const std::size_t key_length = string_length(line);
    if (key_length == kNone || !line.substr(key_length).starts_with(':')) return false;
    const std::string_view key = line.substr(1, key_length - 2);
    line.remove_prefix(key_length + 1);
    const std::string_view value = line.substr(0, value_length(line));
    line.remove_prefix(value.size());
    const auto member = std::ranges::find(kMembers, key);
    if (value.empty() || (member == kMembers.end() && key != "v" && key != "prev")) return false;
    if (member != kMembers.end()) values_.at(member - kMembers.begin()) = value;
    if (line == "}") return true;
  }
  return false;
}

bool StoredEvent::split_any_json(std::string_view line) {
  const auto object = nlohmann::json::parse(line, nullptr, false);
  values_ = {};
  if (!object.is_object()) return false;
  std::array<std::size_t, kMembers.size() + 1> starts{};
  for (std::size_t member = 0; member < kMembers.size(); ++member) {
    const auto value = object.find(kMembers.at(member));
    if (value != object.end() && value->is_string()) respelled_ += value->dump();
    if (value != object.end() && value->is_number_integer()) respelled_ += std::to_string(value->get<std::int64_t>());
    starts.at(member + 1) = respelled_.size();
  }
  for (std::size_t member = 0; member < kMembers.size(); ++member) {
    values_.at(member) =
        std::string_view(respelled_).substr(starts.at(member), starts.at(member + 1) - starts.at(member));
  }
  return true;
}

std::string StoredEvent::text(std::size_t member) const {
  const std::string_view value = values_.at(member);
  if (!value.starts_with('"')) return {};
  if (value.find('\\') == std::string_view::npos) return std::string(value.substr(1, value.size() - 2));
  return nlohmann::json::parse(value);
}

std::optional<std::int64_t> StoredEvent::number(std::size_t member) const {
  const std::string_view value = values_.at(member);
  std::int64_t number = 0;
  if (std::from_chars(value.data(), value.data() + value.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

std::optional<std::int64_t> StoredEvent::time() const {
  constexpr std::int64_t kMicroseconds = 1'000'000;
  std::tm parts{};
  const std::string written = text(kTimeMember);
  const char* fraction = strptime(written.c_str(), "%Y-%m-%dT%H:%M:%S.", &parts);
  if (fraction == nullptr) return std::nullopt;
  return timegm(&parts) * kMicroseconds +
         static_cast<std::int64_t>(std::strtoul(fraction, nullptr, 10) % kMicroseconds);
}

}  // namespace copilot_guard::events
