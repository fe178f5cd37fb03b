#pragma once

#include <string>
#include <string_view>

#include "text/sanitize.hpp"

namespace copilot_guard::text {

struct Screening {
  std::string reason;      // empty if the question may go on
  std::string message;     // for whoever asked; it never quotes the question
  std::string normalized;  // sanitized, with single spaces
};

// `max_length` counts the characters of the normalized question.
Screening screen_question(std::string_view utf8, std::size_t max_length, const Storable& storable = {});

Screening too_long(std::size_t max_length);

}  // namespace copilot_guard::text
