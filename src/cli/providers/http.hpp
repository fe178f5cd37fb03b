#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/process.hpp"

namespace copilot_guard::cli {

struct HttpEndpoint {
  std::string url;
  std::string bearer_token;  // none is sent if it is empty
  Seconds timeout;           // for each try, from start to end
  std::size_t max_reply_bytes;
};

struct HttpReply {
  long status = 0;
  std::string body;
};

// Call it before threads start: it also sets the HTTP library up.
bool is_http_url(const std::string& url);

// Tries three times at most, and follows no redirect. Throws ProviderError if the last try got no whole reply.
HttpReply post_json(const HttpEndpoint& endpoint, const std::string& json);

// How long to wait after the given failed try, counted from 1, if the server is busy.
Seconds retry_delay(std::string_view retry_after, int failed_try);

}  // namespace copilot_guard::cli
