#include "events/store/stored_event.hpp"

#include <charconv>
#include <cstring>
#include <ctime>
#include <limits>
#include <nlohmann/json.hpp>

namespace copilot_guard::events {
namespace {

constexpr std::size_t kNone = 0;
// Of the arrays and objects in a member.
constexpr int kDeepest = 3;

// What a JSON string of ASCII may hold without an escape.
bool is_plain(char byte) {
  return static_cast<signed char>(byte) >= ' ' && byte != '"' && byte != '\\';
}

// The same for eight bytes at once. A subtraction sets the top bit of a byte that was too small, or zero.
bool are_plain(const char* bytes) {
  constexpr std::uint64_t kEach = 0x0101010101010101;
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  const std::uint64_t tops =
      word | (word - kEach * ' ') | ((word ^ kEach * '"') - kEach) | ((word ^ kEach * '\\') - kEach);
  return (tops & kEach * 0x80) == 0;
}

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
    while (at + 8 <= text.size() && are_plain(&text[at])) at += 8;
    while (at < text.size() && is_plain(text[at])) ++at;
    if (at == text.size()) return kNone;
    if (text[at] == '"') return at + 1;
    const std::size_t escape = text[at] == '\\' ? escape_length(text.substr(at)) : kNone;
    if (escape == kNone) return kNone;
    at += escape;
  }
}

std::size_t value_length(std::string_view text, int depth = 0);

// For an array or an object.
std::size_t container_length(std::string_view text, int depth) {
  const bool is_object = text.front() == '{';
  const char closer = is_object ? '}' : ']';
  if (text.substr(1).starts_with(closer)) return 2;
  for (std::size_t at = 1;; ++at) {
    if (is_object) {
      const std::size_t key = string_length(text.substr(at));
      if (key == kNone || !text.substr(at + key).starts_with(':')) return kNone;
      at += key + 1;
    }
    const std::size_t value = value_length(text.substr(at), depth + 1);
    at += value;
    if (value == kNone || at == text.size()) return kNone;
    if (text[at] != ',') return text[at] == closer ? at + 1 : kNone;
  }
}

std::size_t value_length(std::string_view text, int depth) {
  if (text.starts_with('"')) return string_length(text);
  if (text.starts_with('[') || text.starts_with('{')) return depth < kDeepest ? container_length(text, depth) : kNone;
  if (text.starts_with("null")) return 4;
  if (text.starts_with('0')) return 1;
  std::size_t digits = 0;
  while (digits < text.size() && text[digits] >= '0' && text[digits] <= '9') ++digits;
  return digits <= std::numeric_limits<std::int64_t>::digits10 ? digits : kNone;
}

// From a JSON string. Neighbours mostly share their minute, and the calendar is slow.
std::optional<std::int64_t> time_in(std::string_view json) {
  constexpr std::string_view kForm = R"("2000-01-01T00:00:00.000000Z")";
  constexpr std::size_t kMinuteEnd = kForm.rfind(':') + 1;
  static std::string minute;
  static std::int64_t minute_start = 0;
  if (json.size() < kMinuteEnd) return std::nullopt;
  if (json.substr(0, kMinuteEnd) != minute) {
    std::tm parts{};
    std::string other(json.substr(0, kMinuteEnd));
    const char* rest = strptime(other.c_str(), "\"%Y-%m-%dT%H:%M:", &parts);
    if (rest == nullptr || *rest != '\0') return std::nullopt;
    minute_start = timegm(&parts);
    minute = std::move(other);
  }
  constexpr std::int64_t kMicroseconds = 1'000'000;
  std::uint8_t seconds = 0;
  std::uint64_t fraction = 0;
  const char* const end = json.data() + json.size();
  const auto [point, error] = std::from_chars(json.data() + kMinuteEnd, end, seconds);
  if (error != std::errc() || seconds > 61 || *point != '.') return std::nullopt;
  std::from_chars(point + 1, end, fraction);
  return (minute_start + seconds) * kMicroseconds + static_cast<std::int64_t>(fraction % kMicroseconds);
}

}  // namespace

std::string text_in(std::string_view json) {
  if (!json.starts_with('"')) return {};
  if (json.find('\\') == std::string_view::npos) return std::string(json.substr(1, json.size() - 2));
  return nlohmann::json::parse(json);
}

std::optional<std::vector<std::string>> texts_in(std::string_view json) {
  const auto array = nlohmann::json::parse(json, nullptr, false);
  if (!array.is_array() || !std::all_of(array.begin(), array.end(), [](const auto& one) { return one.is_string(); })) {
    return std::nullopt;
  }
  return array.get<std::vector<std::string>>();
}

StoredEvent::StoredEvent(std::string_view line, Members members)
    : is_readable_(split_as_written(line, members) || split_any_json(line, members)),
      time_(time_in(values_[kTimeMember])) {}

// The writer's compact form needs no parser, which would take most of a reader's time. False for anything else.
bool StoredEvent::split_as_written(std::string_view line, Members members) {
  const auto take = [&](std::string_view key) -> std::string_view {
    const std::size_t start = key.size() + 4;
    if (line.size() <= start || line[0] != ',' || line[1] != '"' || line[start - 2] != '"' || line[start - 1] != ':' ||
        std::memcmp(&line[2], key.data(), key.size()) != 0) {
      return {};
    }
    const std::string_view rest(&line[start], line.size() - start);
    const std::string_view value(&line[start], value_length(rest));
    if (!value.empty()) line.remove_prefix(start + value.size());
    return value;
  };
  constexpr std::string_view kOpening = R"({"v":1)";
  if (!line.starts_with(kOpening)) return false;
  line.remove_prefix(kOpening.size());
  for (std::size_t member = 0; member < members.size(); ++member) {
    if (member + 1 == members.size()) take("prev");
    values_[member] = take(members[member]);
  }
  return line == "}";
}

bool StoredEvent::split_any_json(std::string_view line, Members members) {
  // Writing a value out again recurses, so what lies deeper than the writer puts anything is left out.
  const auto is_shallow = [](int depth, auto /*event*/, const nlohmann::json& /*parsed*/) {
    return depth <= kDeepest + 1;
  };
  const auto object = nlohmann::json::parse(line, is_shallow, false);
  values_ = {};
  if (!object.is_object()) return false;
  std::array<std::size_t, kMostMembers + 1> starts{};
  for (std::size_t member = 0; member < members.size(); ++member) {
    const auto value = object.find(members[member]);
    if (value != object.end() && (value->is_string() || value->is_structured())) respelled_ += value->dump();
    if (value != object.end() && value->is_number_integer()) respelled_ += std::to_string(value->get<std::int64_t>());
    starts.at(member + 1) = respelled_.size();
  }
  for (std::size_t member = 0; member < members.size(); ++member) {
    values_.at(member) =
        std::string_view(respelled_).substr(starts.at(member), starts.at(member + 1) - starts.at(member));
  }
  return true;
}

std::optional<std::int64_t> StoredEvent::number(std::size_t member) const {
  const std::string_view value = values_.at(member);
  std::int64_t number = 0;
  if (std::from_chars(value.data(), value.data() + value.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

}  // namespace copilot_guard::events
