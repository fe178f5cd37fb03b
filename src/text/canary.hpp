#pragma once

#include <string>
#include <string_view>

namespace copilot_guard::text {

// The form in which canaries are compared: letters and digits only, case-folded, without accents or compatibility
// variants. Invalid bytes are dropped. Each character folds on its own, so a part folds to a part of the whole.
std::string fold_for_canary(std::string_view utf8);

}  // namespace copilot_guard::text
