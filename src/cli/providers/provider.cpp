#include "cli/providers/provider.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <system_error>

#include "cli/errors.hpp"
#include "cli/providers/http.hpp"
#include "cli/strings.hpp"
#include "text/pattern.hpp"
#include "text/redact.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::cli {
namespace {

constexpr std::size_t max_reply_bytes = 10'000'000;
constexpr std::size_t max_quoted_characters = 500;
constexpr Seconds default_timeout{60};
constexpr Seconds default_chat_timeout{120};

const char* const variable_reference = R"(\$\{(\w+)\})";

using Secrets = std::vector<std::string>;
using LiveProvider = std::function<Answer(const Question&, int attempt, SqlParser&)>;

// A command inherits the environment, and may print any of it when it fails.
Secrets secrets_of(const ProviderConfig& config, const ProviderOptions& options) {
  static const RE2& secret_variable = text::compile(R"((?is)^[^=]*(?:key|token|secret|password)[^=]*=(.{8,}))");
  Secrets secrets = options.secrets;
  std::vector<std::string> variables = options.environment;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  for (const std::string& variable : variables) {
    if (text::Match<1> match; text::find<1>(secret_variable, variable, 0, match)) secrets.emplace_back(match[1]);
    if (variable.starts_with("PGPASSWORD=")) secrets.push_back(variable.substr(variable.find('=') + 1));
  }
  secrets.emplace_back(strip(environment(config.api_key_env)));
  static const RE2& reference = text::compile(variable_reference);
  for (const auto& [name, value] : config.headers) {
    text::for_each_match<1>(
        reference, value, [&](const auto& match) { secrets.emplace_back(strip(environment(std::string(match[1])))); });
  }
  return secrets;
}

// Redacts before it cuts, so that no half of a key is left.
std::string quote(std::string_view said, const Secrets& secrets) {
  std::string valid;
  text::to_icu(text::redact(strip(said), secrets)).toUTF8String(valid);
  return std::string(text::prefix(valid, max_quoted_characters));
}

[[noreturn]] void missing(const ProviderConfig& config, std::string_view what) {
  throw SetupError(fmt::format("{}: provider: the type {} needs {}", config.place, config.type, what));
}

std::string request_json(const Question& question, int attempt) {
  const Json context = context_json(question);
  return fmt::format(R"({{"question": {}, "attempt": {}{}}})", Json(question.text).dump(-1, ' ', true), attempt,
                     context.is_null() ? "" : R"(, "context": )" + context.dump(-1, ' ', true));
}

Json parse_reply(std::string_view reply, const Secrets& secrets) {
  if (strip(reply).empty()) throw ProviderError("the reply is empty");
  Json json = parse_json(reply);
  if (json.is_discarded()) throw ProviderError("the reply is not valid JSON");
  // An answer object may explain its refusal under the same key.
  const bool answers = is_truthy(member(json, "sql")) || is_truthy(member(json, "refused"));
  if (const std::optional<std::string> message = reported_error(json); message && !answers) {
    throw ProviderError("the reply is an error: " + quote(*message, secrets));
  }
  return json;
}

Json post(const HttpEndpoint& endpoint, const std::string& request, const Secrets& secrets) {
  const HttpReply reply = post_json(endpoint, request);
  if (reply.status != 200) throw ProviderError(fmt::format("HTTP {}: {}", reply.status, quote(reply.body, secrets)));
  return parse_reply(reply.body, secrets);
}

LiveProvider command_provider(const ProviderConfig& config, const ProviderOptions& options, const Secrets& secrets) {
  if (config.argv.empty() || config.argv.front().empty()) missing(config, "argv, the program and its arguments");
  const Command command{.argv = config.argv, .environment = options.environment};
  return [command, timeout = options.timeout.value_or(default_timeout), secrets](const Question& question, int attempt,
                                                                                 SqlParser&) {
    Finished finished;
    try {
      finished = run_to_end(command, request_json(question, attempt), timeout, max_reply_bytes);
    } catch (const std::system_error& error) {
      throw ProviderError(quote(error.what(), secrets));
    }
    if (finished.end == Finished::End::timed_out) {
      throw ProviderError(fmt::format("the command timed out after {:g} s", timeout.count()));
    }
    if (finished.end == Finished::End::output_too_large) {
      throw ProviderError(fmt::format("the reply is over the limit of {} bytes", max_reply_bytes));
    }
    if (finished.status != 0) {
      throw ProviderError(
          fmt::format("the command exited with status {}: {}", finished.status, quote(finished.errors, secrets)));
    }
    return read_answer(parse_reply(finished.output, secrets));
  };
}

// A secret that CI does not pass on, as to a fork's pull request, arrives as an empty variable.
std::string header_value_in(const std::string& variable, const ProviderConfig& config) {
  std::string value(strip(environment(variable)));
  if (value.empty()) {
    throw SetupError(fmt::format("{}: provider: the variable {} is empty or not set", config.place, variable));
  }
  if (value.find_first_of("\r\n") != std::string::npos) {
    throw SetupError(fmt::format("the key in {} has a line break in it", variable));
  }
  return value;
}

std::vector<std::string> header_lines(const ProviderConfig& config) {
  static const RE2& reference = text::compile(variable_reference);
  std::vector<std::string> lines;
  if (!config.api_key_env.empty())
    lines.push_back("Authorization: Bearer " + header_value_in(config.api_key_env, config));
  for (const auto& header : config.headers) {
    const std::string& value = header.second;
    std::string& line = lines.emplace_back(header.first + ": ");
    std::size_t copied = 0;
    text::for_each_match<1>(reference, value, [&](const auto& match) {
      line += value.substr(copied, text::start_of(match[0], value) - copied);
      line += header_value_in(std::string(match[1]), config);
      copied = text::end_of(match[0], value);
    });
    line += value.substr(copied);
  }
  return lines;
}

HttpEndpoint endpoint_of(const ProviderConfig& config, Seconds timeout) {
  if (!is_http_url(config.url)) missing(config, "url, a valid one that starts with http:// or https://");
  return {config.url, header_lines(config), timeout, max_reply_bytes};
}

// Many chat templates allow only one system message, and no two user messages in a row, so evidence joins the prompt.
Json chat_messages(const std::string& prompt, const Question& question) {
  const std::string system = question.evidence.empty() ? prompt : prompt + "\n\n" + question.evidence;
  Json messages = Json::array({{{"role", "system"}, {"content", system}}});
  for (const auto& [role, content] : question.turns) messages.push_back({{"role", role}, {"content", content}});
  messages.push_back({{"role", "user"}, {"content", question.text}});
  return messages;
}

LiveProvider http_provider(const ProviderConfig& config, Seconds timeout, const Secrets& secrets) {
  return [endpoint = endpoint_of(config, timeout), secrets](const Question& question, int attempt, SqlParser&) {
    return read_answer(post(endpoint, request_json(question, attempt), secrets));
  };
}

LiveProvider chat_provider(const ProviderConfig& config, Seconds timeout, const Secrets& secrets) {
  HttpEndpoint endpoint = endpoint_of(config, timeout);
  if (config.model.empty()) missing(config, "model");
  if (!config.system_prompt_file) missing(config, "system_prompt_file");
  endpoint.url = with_path_ending(endpoint.url, "/chat/completions");
  Json settings = {{"model", config.model}};
  if (config.temperature) settings["temperature"] = *config.temperature;
  return [endpoint, secrets, settings, prompt = read_text(*config.system_prompt_file)](const Question& question, int,
                                                                                       SqlParser& parser) {
    Json request = settings;
    request["messages"] = chat_messages(prompt, question);
    return read_chat_completion(post(endpoint, request.dump(), secrets), parser);
  };
}

}  // namespace

Provider::Provider(const ProviderConfig& config, const ProviderOptions& options)
    : recordings_(config), record_(options.record) {
  if (config.type == "replay") {
    if (!config.recordings) missing(config, "recordings");
    return;
  }
  const Secrets secrets = secrets_of(config, options);
  if (config.type == "command") {
    ask_live_ = command_provider(config, options, secrets);
  } else if (config.type == "http") {
    ask_live_ = http_provider(config, options.timeout.value_or(default_timeout), secrets);
  } else {
    ask_live_ = chat_provider(config, options.timeout.value_or(default_chat_timeout), secrets);
  }
  if (record_) {
    if (!config.recordings) missing(config, "recordings for --record to write to");
    prepare_to_write(*config.recordings);
  }
}

Provider::Reply Provider::ask(const Question& question, int attempt, Connection& connection) {
  if (!ask_live_) return {recordings_.find(question, attempt)};
  const auto start = Clock::now();
  ServerParser parser(connection);
  Reply reply{ask_live_(question, attempt, parser)};
  reply.latency = Clock::now() - start;
  if (record_) recordings_.record(question, attempt, reply.answer);
  return reply;
}

}  // namespace copilot_guard::cli
