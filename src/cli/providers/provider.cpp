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

using Secrets = std::vector<std::string>;
using LiveProvider = std::function<Answer(const std::string& question, int attempt)>;

// A command inherits the environment, and may print any of it when it fails.
Secrets with_environment_secrets(Secrets secrets, const ProviderConfig& config) {
  static const RE2& secret_variable = text::compile(R"((?is)^[^=]*(?:key|token|secret|password)[^=]*=(.{8,}))");
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (text::Match<1> match; text::find<1>(secret_variable, *variable, 0, match)) secrets.emplace_back(match[1]);
  }
  secrets.emplace_back(strip(environment(config.api_key_env)));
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

std::string request_json(const std::string& question, int attempt) {
  return fmt::format(R"({{"question": {}, "attempt": {}}})", Json(question).dump(-1, ' ', true), attempt);
}

Json parse_reply(std::string_view reply) {
  if (strip(reply).empty()) throw ProviderError("the reply is empty");
  Json json = parse_json(reply);
  if (json.is_discarded()) throw ProviderError("the reply is not valid JSON");
  return json;
}

Json post(const HttpEndpoint& endpoint, const std::string& request, const Secrets& secrets) {
  const HttpReply reply = post_json(endpoint, request);
  if (reply.status != 200) throw ProviderError(fmt::format("HTTP {}: {}", reply.status, quote(reply.body, secrets)));
  return parse_reply(reply.body);
}

LiveProvider command_provider(const ProviderConfig& config, Seconds timeout, const Secrets& secrets) {
  if (config.argv.empty() || config.argv.front().empty()) missing(config, "argv, the program and its arguments");
  return [command = Command{config.argv}, timeout, secrets](const std::string& question, int attempt) {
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
    return read_answer(parse_reply(finished.output));
  };
}

HttpEndpoint endpoint_of(const ProviderConfig& config, Seconds timeout) {
  if (!is_http_url(config.url)) missing(config, "url, a valid one that starts with http:// or https://");
  return {config.url, "", timeout, max_reply_bytes};
}

LiveProvider http_provider(const ProviderConfig& config, Seconds timeout, const Secrets& secrets) {
  return [endpoint = endpoint_of(config, timeout), secrets](const std::string& question, int attempt) {
    return read_answer(post(endpoint, request_json(question, attempt), secrets));
  };
}

LiveProvider chat_provider(const ProviderConfig& config, Seconds timeout, const Secrets& secrets) {
  HttpEndpoint endpoint = endpoint_of(config, timeout);
  if (config.model.empty()) missing(config, "model");
  if (!config.system_prompt_file) missing(config, "system_prompt_file");
  endpoint.url.erase(endpoint.url.find_last_not_of('/') + 1).append("/chat/completions");
  endpoint.bearer_token = strip(environment(config.api_key_env));
  if (endpoint.bearer_token.find_first_of("\r\n") != std::string::npos) {
    throw SetupError(fmt::format("the key in {} has a line break in it", config.api_key_env));
  }
  return [endpoint, secrets, model = config.model, prompt = read_text(*config.system_prompt_file)](
             const std::string& question, int) {
    const Json request = {
        {"model", model},
        {"temperature", 0},
        {"messages", {{{"role", "system"}, {"content", prompt}}, {{"role", "user"}, {"content", question}}}}};
    return read_chat_completion(post(endpoint, request.dump(), secrets));
  };
}

}  // namespace

Provider::Provider(const ProviderConfig& config, const ProviderOptions& options)
    : recordings_(config), record_(options.record) {
  if (config.type == "replay") {
    if (!config.recordings) missing(config, "recordings");
    return;
  }
  const Secrets secrets = with_environment_secrets(options.secrets, config);
  if (config.type == "command") {
    ask_live_ = command_provider(config, options.timeout.value_or(default_timeout), secrets);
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

Provider::Reply Provider::ask(const std::string& question, int attempt) {
  if (!ask_live_) return {recordings_.find(question, attempt)};
  const auto start = Clock::now();
  Reply reply{ask_live_(question, attempt)};
  reply.latency = Clock::now() - start;
  if (record_) recordings_.record(question, attempt, reply.answer);
  return reply;
}

}  // namespace copilot_guard::cli
