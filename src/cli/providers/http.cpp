#include "cli/providers/http.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <memory>
#include <thread>

#include "cli/errors.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

constexpr int max_tries = 3;
constexpr double max_retry_after_seconds = 60;
constexpr std::array busy_statuses = {429, 500, 502, 503, 504};

struct Transfer {
  std::size_t max_bytes = 0;
  CURLcode code = CURLE_OK;
  HttpReply reply;
  std::string retry_after;
};

std::size_t on_body(char* data, std::size_t, std::size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  if (transfer.reply.body.size() + size > transfer.max_bytes) return 0;
  transfer.reply.body.append(data, size);
  return size;
}

std::size_t on_header(char* data, std::size_t, std::size_t size, void* context) {
  constexpr std::string_view name = "retry-after:";
  const std::string_view line(data, size);
  if (ascii_lower(line).starts_with(name)) static_cast<Transfer*>(context)->retry_after = line.substr(name.size());
  return size;
}

Transfer post_once(const HttpEndpoint& endpoint, const std::string& json) {
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  const auto add_header = [&](const std::string& line) {
    headers.reset(curl_slist_append(headers.release(), line.c_str()));
  };
  add_header("Content-Type: application/json");
  add_header("Expect:");
  if (!endpoint.bearer_token.empty()) add_header("Authorization: Bearer " + endpoint.bearer_token);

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

Seconds retry_delay(std::string_view retry_after, int failed_try) {
  const std::string digits(strip(retry_after));
  char* end = nullptr;
  const double seconds = std::strtod(digits.c_str(), &end);
  if (digits.empty() || *end != '\0' || std::isnan(seconds)) return Seconds(failed_try);
  return Seconds(std::clamp(seconds, 0.0, max_retry_after_seconds));
}

HttpReply post_json(const HttpEndpoint& endpoint, const std::string& json) {
  for (int tries = 1;; ++tries) {
    Transfer transfer = post_once(endpoint, json);
    if (transfer.code == CURLE_WRITE_ERROR) {
      throw ProviderError(fmt::format("the reply is over the limit of {} bytes", endpoint.max_reply_bytes));
    }
    if (transfer.code == CURLE_OK) {
      if (tries == max_tries || !includes(busy_statuses, transfer.reply.status)) return std::move(transfer.reply);
      std::this_thread::sleep_for(retry_delay(transfer.retry_after, tries));
    } else if (tries == max_tries) {
      throw ProviderError(
          transfer.code == CURLE_OPERATION_TIMEDOUT
              ? fmt::format("timed out after {:g} s, {} times", endpoint.timeout.count(), tries)
              : fmt::format("the request failed {} times: {}", tries, curl_easy_strerror(transfer.code)));
    }
  }
}

}  // namespace copilot_guard::cli
