// Values to offer a column, as text. The server decides which of them it takes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/vary/schema.hpp"

namespace copilot_guard::cli::vary {

using Texts = std::vector<std::string>;

// The values at and beside a constant. None if the constant does not suit the column.
Texts beside(const Field& field, const std::string& constant);

// Documents that hold the last literal under the keys before it, alone and added to an example.
Texts documents_with(const Texts& literals, const Cell& example);

// A value that is made up. Different numbers give different ones, as far as the kind has any.
std::string invented(const Field& field, std::size_t number, const Cell& example);

// Moves a number by a number, or a time by an interval or a number of days. Otherwise it stays.
std::string shifted(const std::string& value, const std::string& distance, int sign);

std::optional<double> number_in(const std::string& text);

}  // namespace copilot_guard::cli::vary
