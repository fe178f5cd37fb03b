#pragma once

#include <ctime>
#include <string>
#include <vector>

#include "cli/process.hpp"

namespace copilot_guard::cli {

struct HttpEndpoint {
  std::string url;
  std::vector<std::string> headers;  // whole lines, without their ends
  Seconds timeout;                   // for each try, from start to end
  std::size_t max_reply_bytes;
};

struct HttpReply {
  long status = 0;
  std::string body;
};

// Call it before threads start: it also sets the HTTP library up.
bool is_http_url(const std::string& url);

// Adds to the URL's path, unless it ends so already. The query string stays behind it.
std::string with_path_ending(const std::string& url, const std::string& ending);

// Tries three times at most, and follows no redirect. Throws ProviderError if the last try got no whole reply.
HttpReply post_json(const HttpEndpoint& endpoint, const std::string& json);

// The headers by which a busy server asks for a pause.
struct RetryAdvice {
  std::string retry_after;
  std::string retry_after_ms = {};
};

// How long to wait after the given failed try, counted from 1, if the server is busy.
Seconds retry_delay(const RetryAdvice& advice, int failed_try, std::time_t now);

}  // namespace copilot_guard::cli
