#include "cli/providers/answer.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/errors.hpp"
#include "cli/providers/chat_reader.hpp"
#include "cli/strings.hpp"
#include "text/pattern.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::cli {
namespace {

constexpr std::size_t max_sql_characters = 100'000;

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

// APIs and their proxies nest a call in several ways. One of unknown form is searched whole.
void read_tool_call(const Json& call, ChatReader& reader) {
  for (const char* wrapper : {"function", "custom"}) {
    if (member(call, wrapper).is_object()) return read_tool_call(member(call, wrapper), reader);
  }
  for (const char* arguments : {"arguments", "input"}) {
    if (call.contains(arguments)) return reader.add_tool_call(text_member(call, "name"), call[arguments]);
  }
  if (is_truthy(call)) reader.add_tool_call(text_member(call, "name"), call);
}

// Some APIs give the content as a list of parts, of which reasoning is one kind.
std::string text_of_content(const Json& content, ChatReader& reader) {
  static const RE2& is_reasoning = text::compile("think|thought|reason");
  static const RE2& starts_query = text::compile(R"((?i)^(?:select|with)\s)");
  if (content.is_string()) return content.get<std::string>();
  if (!content.is_null() && !content.is_array()) throw ProviderError("the reply's content is not text");
  std::string joined;
  for (const Json& part : content) {
    const std::string type = text_member(part, "type");
    if (text::contains(type, is_reasoning) || is_truthy(member(part, "thought"))) continue;
    if (type == "refusal") {
      reader.add_refusal();
    } else if (part.is_string() || member(part, "text").is_string()) {
      const std::string words = part.is_string() ? part.get<std::string>() : text_member(part, "text");
      // A part may end inside a word, so only a query is set apart.
      joined += (text::contains(words, starts_query) ? "\n" : "") + words;
    } else {
      read_tool_call(part, reader);
    }
  }
  return joined;
}

void require_finished(const std::string& reason) {
  static const RE2& unfinished = text::compile(
      "length|max_|limit|exceeded|filter|safety|recitation|prohibited|block|guardrail|malformed|error|abort|cancel|"
      "timeout|pause|insufficient");
  if (text::contains(reason, unfinished)) {
    throw ProviderError(fmt::format("the reply was cut off: its finish_reason is {}", reason));
  }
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

Answer read_chat_completion(const Json& body, SqlParser& parser) {
  const Json& choices = member(body, "choices");
  if (!choices.is_array() || choices.empty()) throw ProviderError("the reply has no choices");
  const Json& message = member(choices.front(), "message");
  ChatReader reader(parser);
  const std::string finish_reason = ascii_lower(text_member(choices.front(), "finish_reason"));
  require_finished(finish_reason);
  if (is_truthy(member(message, "refusal")) || finish_reason == "refusal") reader.add_refusal();
  reader.add_content(text_of_content(member(message, "content"), reader));
  read_tool_call(member(message, "function_call"), reader);
  for (const Json& call : member(message, "tool_calls")) read_tool_call(call, reader);
  // The server may have failed to parse the call, and dropped it.
  if (is_one_of(finish_reason, {"tool_calls", "function_call", "tool_use"})) reader.add_tool_call("", Json());
  const std::optional<std::string> sql = reader.decide();
  Answer answer = sql ? sql_answer(*sql) : Answer();
  const Json& usage = member(body, "usage");
  answer.usage = {amount(usage, "prompt_tokens"), amount(usage, "completion_tokens"), std::nullopt};
  return answer;
}

std::optional<std::string> reported_error(const Json& body) {
  const Json& first = body.is_array() && !body.empty() ? body.front() : body;
  const Json& choices = member(first, "choices");
  for (const Json* holder : {&first, choices.is_array() && !choices.empty() ? &choices.front() : &first}) {
    const Json& error = member(*holder, "object") == "error" ? *holder : member(*holder, "error");
    if (!is_truthy(error)) continue;
    if (std::string message = text_member(error, "message"); !message.empty()) return message;
    return error.is_string() ? error.get<std::string>() : error.dump();
  }
  return std::nullopt;
}

Json to_json(const Usage& usage) {
  return {{"input_tokens", token_count(usage.input_tokens)},
          {"output_tokens", token_count(usage.output_tokens)},
          {"cost_usd", usage.cost_usd ? Json(*usage.cost_usd) : Json()}};
}

}  // namespace copilot_guard::cli
