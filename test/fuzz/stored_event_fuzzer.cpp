#include <nlohmann/json.hpp>

#include "events/store/stored_event.hpp"
#include "fuzzer.hpp"

using namespace copilot_guard;

namespace {

void compare_with_the_library(const std::string& line) {
  const events::StoredEvent event(line, events::kEventMembers);
  const auto object = nlohmann::json::parse(line, nullptr, false);
  require(event.is_readable() == object.is_object(), "a line is readable exactly if it is a JSON object");
  if (!object.is_object()) return;
  for (std::size_t member = 0; member < events::kEventMembers.size(); ++member) {
    const nlohmann::json value = object.value(events::kEventMembers.at(member), nlohmann::json());
    const bool is_flat =
        value.is_array() && std::all_of(value.begin(), value.end(), std::mem_fn(&nlohmann::json::is_string));
    require(events::texts_in(event.json(member)) ==
                (is_flat ? std::optional(value.get<std::vector<std::string>>()) : std::nullopt),
            "a list is the library's");
    require(event.text(member) == (value.is_string() ? value.get<std::string>() : ""), "a text is the library's");
    require(
        event.number(member) == (value.is_number_integer() ? std::optional(value.get<std::int64_t>()) : std::nullopt),
        "a number is the library's");
  }
}

}  // namespace

void fuzz(std::string_view input) {
  const std::string text(input);
  compare_with_the_library(R"({"v":1)" + text);
  compare_with_the_library(R"({"v":1,"seq":)" + text + "}");
  compare_with_the_library(R"({"v":1,"time":")" + text + R"(","pid":7})");
}
