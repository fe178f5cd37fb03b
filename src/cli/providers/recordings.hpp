// A provider's stored answers: JSON Lines, sorted by key.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "cli/config.hpp"
#include "cli/providers/answer.hpp"

namespace copilot_guard::cli {

// The case's context as its file gives it: text, a list of turns or null.
Json context_json(const Question& question);

std::string recording_key(const ProviderConfig& provider, const Question& question, int attempt);

// Safe to use from several threads.
class Recordings {
 public:
  // Reads the provider's file, if it has one. A missing file counts as empty.
  explicit Recordings(ProviderConfig provider);

  // Throws ProviderError if there is no valid answer.
  Answer find(const Question& question, int attempt) const;

  // Whether the answer was recorded with another text of the prompt file than today's.
  bool is_stale(const Question& question, int attempt) const;

  // Adds or replaces the answer, and saves the file at once.
  void record(const Question& question, int attempt, const Answer& answer);

 private:
  struct Entry {
    std::string line;
    std::string prompt_sha256;
    Answer answer;
    std::string problem;  // why the answer cannot be used
  };

  ProviderConfig provider_;
  Path path_;
  std::string prompt_sha256_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace copilot_guard::cli
