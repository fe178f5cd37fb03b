// The English words in and around a figure.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/figures.hpp"

namespace copilot_guard::text {

// Of ASCII letters only.
std::string lower(std::string_view word);

// 1 for a word that is no scale.
Number scale_named(std::string_view word);

// Zero to nineteen, and the tens.
std::optional<int> number_named(std::string_view word);

// As "top " and "ranks #" do.
bool ends_with_word_of_rank(std::string_view before);

// `step` is the worth of the last digit shown. Zeros before it are rounding too if the words before say so, or if
// three digits are left in a grouped number.
Quantity rounded_between(std::string_view before, std::string_view after, Number value, Number step, bool is_grouped);

}  // namespace copilot_guard::text
