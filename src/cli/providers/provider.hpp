// The system under test: whatever turns a question into SQL or a refusal.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/config.hpp"
#include "cli/process.hpp"
#include "cli/providers/answer.hpp"
#include "cli/providers/recordings.hpp"

namespace copilot_guard::cli {

struct ProviderOptions {
  bool record = false;
  std::optional<Seconds> timeout;        // in place of the type's own
  std::vector<std::string> secrets;      // kept out of error messages, along with the environment's keys
  std::vector<std::string> environment;  // as NAME=value, for a command to get on top of ours
};

class Provider {
 public:
  struct Reply {
    Answer answer;
    Seconds latency{0};
  };

  // Throws SetupError if a setting that the type needs is missing.
  Provider(const ProviderConfig& config, const ProviderOptions& options);

  // Throws ProviderError. Safe to call from several threads. The server's parser finds the SQL in a chat reply.
  Reply ask(const Question& question, int attempt, Connection& connection);

  const Recordings& recordings() const { return recordings_; }

 private:
  Recordings recordings_;
  bool record_;
  std::function<Answer(const Question&, int attempt, SqlParser&)> ask_live_;  // none for replay
};

}  // namespace copilot_guard::cli
