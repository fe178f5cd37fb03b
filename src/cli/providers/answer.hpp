// What a provider says to one question. The readers throw ProviderError for anything unusable.
#pragma once

#include <optional>
#include <string>

#include "cli/json.hpp"
#include "cli/providers/sql_parser.hpp"

namespace copilot_guard::cli {

struct Usage {
  std::optional<double> input_tokens;
  std::optional<double> output_tokens;
  std::optional<double> cost_usd;

  // Sums what is known.
  Usage& operator+=(const Usage& other);
};

struct Answer {
  std::optional<std::string> sql;  // none for a refusal
  Usage usage = {};
};

Answer read_answer(const Json& object);

// Reads the body of a chat completion. One whose answer holds SQL is never a refusal.
Answer read_chat_completion(const Json& body, SqlParser& parser);

// The message of a body that reports an error in place of an answer.
std::optional<std::string> reported_error(const Json& body);

// With the keys input_tokens, output_tokens and cost_usd.
Json to_json(const Usage& usage);

}  // namespace copilot_guard::cli
