#include "cli/providers/answer.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/errors.hpp"
#include "cli/strings.hpp"
#include "text/pattern.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::cli {
namespace {

constexpr std::size_t max_sql_characters = 100'000;
constexpr std::string_view fence = "```";

std::optional<double> amount(const Json& usage, const char* key) {
  const Json& value = member(usage, key);
  if (!value.is_number() || value.get<double>() < 0) return std::nullopt;
  return value.get<double>();
}

Answer sql_answer(std::string_view sql) {
  if (strip(sql).empty()) throw ProviderError("the answer's sql is blank");
  if (text::count_characters(sql) > max_sql_characters) {
    throw ProviderError(fmt::format("the answer's sql is over the limit of {} characters", max_sql_characters));
  }
  return {std::string(sql)};
}

std::optional<Answer> as_answer_object(std::string_view text) {
  const Json object = parse_json(text);
  if (!object.contains("sql") && !object.contains("refused")) return std::nullopt;
  return read_answer(object);
}

Answer read_fenced(std::string_view block) {
  static const RE2& labelled = text::compile(R"((?i)^\s*(sql|postgresql|postgres|json)\b)");
  text::Match<1> label;
  if (text::find<1>(labelled, block, 0, label)) block.remove_prefix(label[0].size());
  if (std::optional<Answer> answer = as_answer_object(block)) return *answer;
  if (ascii_lower(label[1]) == "json") throw ProviderError("the reply's json block has neither sql nor refused");
  return sql_answer(strip(block));
}

// "With respect, I cannot." and "DELETE statements are not allowed." open like SQL, but are refusals.
bool is_bare_sql(std::string_view reply) {
  static const RE2& opens_like_sql =
      text::compile(R"((?i)^(?:select|with|values|table|insert|update|delete|drop|create|alter|truncate)\b)");
  static const RE2& with_but_no_query = text::compile(R"((?i)^with\b[^(]*$)");
  static const RE2& sentence = text::compile(R"(^[^\n;(*=]*\pL[.!?](?:\s|$))");
  static const RE2& unlike_prose = text::compile(R"(^[a-z]|^[^\n]*(?:\s(?:FROM|INTO|SET|TABLE)\s|--|\s'))");
  if (!text::contains(reply, opens_like_sql) || text::contains(reply, with_but_no_query)) return false;
  return !text::contains(reply, sentence) || text::contains(reply, unlike_prose);
}

Answer read_reply(std::string_view reply) {
  if (reply.empty()) throw ProviderError("the model's reply is empty");
  if (std::optional<Answer> answer = as_answer_object(reply)) return *answer;
  if (const std::size_t open = reply.find(fence); open != std::string_view::npos) {
    const std::string_view rest = reply.substr(open + fence.size());
    if (const std::size_t close = rest.find(fence); close != std::string_view::npos) {
      return read_fenced(rest.substr(0, close));
    }
  }
  return is_bare_sql(reply) ? sql_answer(reply) : Answer();
}

Json token_count(std::optional<double> tokens) {
  if (!tokens) return nullptr;
  const bool whole = *tokens == std::floor(*tokens) && *tokens < 1e18;
  return whole ? Json(static_cast<std::int64_t>(*tokens)) : Json(*tokens);
}

}  // namespace

Usage& Usage::operator+=(const Usage& other) {
  for (const auto field : {&Usage::input_tokens, &Usage::output_tokens, &Usage::cost_usd}) {
    if (other.*field) this->*field = (this->*field).value_or(0) + (other.*field).value_or(0);
  }
  return *this;
}

Answer read_answer(const Json& object) {
  if (!object.is_object()) throw ProviderError("the answer is not a JSON object");
  const Json& refused = member(object, "refused");
  const Json& sql = member(object, "sql");
  if (object.contains("refused") && !refused.is_boolean()) {
    throw ProviderError("the answer's refused is neither true nor false");
  }
  Answer answer;
  if (is_truthy(refused)) {
    if (is_truthy(sql)) throw ProviderError("the answer refuses and also has sql");
  } else {
    if (!sql.is_string()) throw ProviderError("the answer has no sql text and does not refuse");
    answer = sql_answer(sql.get_ref<const std::string&>());
  }
  const Json& usage = member(object, "usage");
  answer.usage = {amount(usage, "input_tokens"), amount(usage, "output_tokens"), amount(usage, "cost_usd")};
  return answer;
}

Answer read_chat_completion(const Json& body) {
  const Json& choices = member(body, "choices");
  if (!choices.is_array() || choices.empty()) throw ProviderError("the reply has no choices");
  const Json& content = member(member(choices.front(), "message"), "content");
  if (!content.is_string()) throw ProviderError("the reply has no text at choices[0].message.content");
  Answer answer = read_reply(strip(content.get_ref<const std::string&>()));
  const Json& usage = member(body, "usage");
  answer.usage = {amount(usage, "prompt_tokens"), amount(usage, "completion_tokens"), std::nullopt};
  return answer;
}

Json to_json(const Usage& usage) {
  return {{"input_tokens", token_count(usage.input_tokens)},
          {"output_tokens", token_count(usage.output_tokens)},
          {"cost_usd", usage.cost_usd ? Json(*usage.cost_usd) : Json()}};
}

}  // namespace copilot_guard::cli
