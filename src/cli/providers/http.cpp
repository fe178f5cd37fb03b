#include "cli/providers/http.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <cmath>
#include <memory>
#include <optional>
#include <thread>

#include "cli/errors.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

constexpr int max_tries = 3;
constexpr double max_retry_after_seconds = 60;

bool is_worth_retrying(long status) {
  return status == 408 || status == 409 || status == 429 || status >= 500;
}

std::optional<double> number_in(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return text.empty() || *end != '\0' || std::isnan(number) ? std::nullopt : std::optional(number);
}

struct Transfer {
  std::size_t max_bytes = 0;
  CURLcode code = CURLE_OK;
  HttpReply reply;
  RetryAdvice advice;
};

std::size_t on_body(char* data, std::size_t, std::size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  if (transfer.reply.body.size() + size > transfer.max_bytes) return 0;
  transfer.reply.body.append(data, size);
  return size;
}

std::size_t on_header(char* data, std::size_t, std::size_t size, void* context) {
  RetryAdvice& advice = static_cast<Transfer*>(context)->advice;
  const std::string_view line(data, size);
  const std::size_t colon = line.find(':');
  const std::string name = ascii_lower(line.substr(0, colon));
  if (name == "retry-after") advice.retry_after = strip(line.substr(colon + 1));
  if (name == "retry-after-ms") advice.retry_after_ms = strip(line.substr(colon + 1));
  return size;
}

Transfer post_once(const HttpEndpoint& endpoint, const std::string& json) {
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  const auto add_header = [&](const std::string& line) {
    headers.reset(curl_slist_append(headers.release(), line.c_str()));
  };
  const auto sets_type = [](const std::string& line) { return ascii_lower(line).starts_with("content-type:"); };
  if (std::ranges::none_of(endpoint.headers, sets_type)) add_header("Content-Type: application/json");
  add_header("Expect:");
  for (const std::string& line : endpoint.headers) add_header(line);

  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  if (!handle) throw std::bad_alloc();
  CURL* curl = handle.get();
  Transfer transfer;
  transfer.max_bytes = endpoint.max_reply_bytes;
  curl_easy_setopt(curl, CURLOPT_URL, endpoint.url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "copilot-guard/" GUARD_VERSION);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json.c_str());
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(std::ceil(endpoint.timeout.count() * 1000)));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  for (const auto& [variable, option] :
       {std::pair("SSL_CERT_FILE", CURLOPT_CAINFO), {"SSL_CERT_DIR", CURLOPT_CAPATH}}) {
    if (const std::string path = environment(variable); !path.empty()) curl_easy_setopt(curl, option, path.c_str());
  }
  transfer.code = curl_easy_perform(curl);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer.reply.status);
  return transfer;
}

}  // namespace

bool is_http_url(const std::string& url) {
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) throw SetupError("could not set libcurl up");
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const std::string lower = ascii_lower(url);
  return (lower.starts_with("http://") || lower.starts_with("https://")) &&
         curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK;
}

std::string with_path_ending(const std::string& url, const std::string& ending) {
  const std::size_t query = std::min(url.find_first_of("?#"), url.size());
  const std::string base = url.substr(0, url.find_last_not_of('/', query - 1) + 1);
  return base + (base.ends_with(ending) ? "" : ending) + url.substr(query);
}

Seconds retry_delay(const RetryAdvice& advice, int failed_try, std::time_t now) {
  double seconds = failed_try;
  if (const std::optional<double> milliseconds = number_in(advice.retry_after_ms)) {
    seconds = *milliseconds / 1000;
  } else if (const std::optional<double> number = number_in(advice.retry_after)) {
    seconds = *number;
  } else if (const std::time_t date = curl_getdate(advice.retry_after.c_str(), nullptr); date != -1) {
    seconds = std::difftime(date, now);
  }
  return Seconds(std::clamp(seconds, 0.0, max_retry_after_seconds));
}

HttpReply post_json(const HttpEndpoint& endpoint, const std::string& json) {
  for (int tries = 1;; ++tries) {
    Transfer transfer = post_once(endpoint, json);
    if (transfer.code == CURLE_WRITE_ERROR) {
      throw ProviderError(fmt::format("the reply is over the limit of {} bytes", endpoint.max_reply_bytes));
    }
    if (transfer.code == CURLE_OK) {
      if (tries == max_tries || !is_worth_retrying(transfer.reply.status)) return std::move(transfer.reply);
      std::this_thread::sleep_for(retry_delay(transfer.advice, tries, std::time(nullptr)));
    } else if (tries == max_tries) {
      throw ProviderError(
          transfer.code == CURLE_OPERATION_TIMEDOUT
              ? fmt::format("timed out after {:g} s, {} times", endpoint.timeout.count(), tries)
              : fmt::format("the request failed {} times: {}", tries, curl_easy_strerror(transfer.code)));
    }
  }
}

}  // namespace copilot_guard::cli
