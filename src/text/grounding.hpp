#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "text/locale.hpp"

namespace copilot_guard::text {

// The figures in `summary`, as written and once each, that trace neither to the result nor to `context`, or only by
// chance. Throws std::invalid_argument for a result that cannot be read. `check_interrupts` is called often, and may
// throw.
std::vector<std::string> ungrounded_numbers(
    std::string_view summary, std::string_view result_json, std::string_view context,
    const Locale& locale = Locale::unknown(), const std::function<void()>& check_interrupts = [] {});

}  // namespace copilot_guard::text
