#include "events/event.hpp"

#include <array>
#include <cstdio>
#include <ctime>
#include <nlohmann/json.hpp>

namespace copilot_guard::events {

const char* name_of(Action action) {
  static constexpr std::array names{"refused", "observed", "truncated", "noticed", "policy_changed"};
  return names.at(static_cast<std::size_t>(action));
}

std::string to_json(const Event& event) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const Json object{{"time", event.time},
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
  return object.dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string time_now() {
  std::timespec now{};
  std::timespec_get(&now, TIME_UTC);
  std::tm parts{};
  gmtime_r(&now.tv_sec, &parts);
  std::array<char, 64> text{};
  const std::size_t length = std::strftime(text.data(), text.size(), "%FT%T", &parts);
  std::snprintf(text.data() + length, text.size() - length, ".%06ldZ", now.tv_nsec / 1000);
  return text.data();
}

}  // namespace copilot_guard::events
