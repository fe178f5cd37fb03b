#include "events/event.hpp"

#include <array>
#include <charconv>
#include <ctime>
#include <nlohmann/json.hpp>

namespace copilot_guard::events {
namespace {

using Json = nlohmann::ordered_json;

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

std::string in_ascii(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace

const char* name_of(Action action) {
  static constexpr std::array names{"refused", "observed", "truncated", "noticed", "policy_changed"};
  return names.at(static_cast<std::size_t>(action));
}

std::string to_json(const Event& event) {
  Json object{{"time", event.time},
              {"action", name_of(event.action)},
              {"rule", or_null(event.rule)},
              {"severity", event.severity},
              {"role", or_null(event.role)},
              {"end_user", or_null(event.end_user)},
              {"database", or_null(event.database)},
              {"application_name", or_null(event.application_name)},
              {"client_addr", or_null(event.client_addr)},
              {"pid", event.pid},
              {"object", or_null(event.object)},
              {"statement", or_null(event.statement)}};
  if (event.action == Action::policy_changed) {
    object["old_value"] = or_null(event.old_value);
    object["new_value"] = or_null(event.new_value);
  }
  if (event.lost != 0) object["lost"] = event.lost;
  return in_ascii(object);
}

std::string to_json(const std::string& utf8) {
  return in_ascii(or_null(utf8));
}

// The calendar is slow, and most times share their second with the one before.
void append_time(std::string& text, std::int64_t time) {
  constexpr std::string_view kForm = "2000-01-01T00:00:00.000000Z";
  constexpr std::size_t kPoint = kForm.find('.');
  static std::array<char, kForm.size()> written;
  static std::time_t second = -1;
  if (second != time / 1'000'000) {
    second = time / 1'000'000;
    std::tm parts{};
    gmtime_r(&second, &parts);
    std::strftime(written.data(), written.size(), "%FT%T", &parts);
    written.back() = 'Z';
  }
  // The leading 1 keeps the zeros, and gives way to the point.
  std::to_chars(&written[kPoint], &written.back(), static_cast<unsigned>(1'000'000 + time % 1'000'000));
  written[kPoint] = '.';
  text.append(written.data(), written.size());
}

std::string time_now() {
  std::timespec now{};
  std::timespec_get(&now, TIME_UTC);
  std::string text;
  append_time(text, now.tv_sec * 1'000'000 + now.tv_nsec / 1000);
  return text;
}

}  // namespace copilot_guard::events
