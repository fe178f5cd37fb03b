#include "cli/providers/recordings.hpp"

#include <fmt/core.h>
#include <openssl/sha.h>

#include <array>
#include <nlohmann/json.hpp>

#include "cli/errors.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

std::string sha256_hex(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  std::string hex;
  for (const unsigned char byte : digest) hex += fmt::format("{:02x}", byte);
  return hex;
}

// Replay does not need the prompt file, so one that cannot be read is only a check that cannot be made.
std::string hash_of_prompt(const ProviderConfig& provider) {
  try {
    return provider.system_prompt_file ? sha256_hex(read_text(*provider.system_prompt_file)) : "";
  } catch (const SetupError&) {
    return "";
  }
}

}  // namespace

Json context_json(const Question& question) {
  Json context = question.evidence.empty() ? Json() : Json(question.evidence);
  for (const auto& [role, content] : question.turns) context.push_back({{"role", role}, {"content", content}});
  return context;
}

std::string recording_key(const ProviderConfig& provider, const Question& question, int attempt) {
  Json parts = Json::array({question.text, provider.id, provider.prompt_version, attempt});
  if (Json context = context_json(question); !context.is_null()) parts.push_back(std::move(context));
  return sha256_hex(spaced_json(parts));
}

Recordings::Recordings(ProviderConfig provider)
    : provider_(std::move(provider)),
      path_(provider_.recordings.value_or("")),
      prompt_sha256_(hash_of_prompt(provider_)) {
  if (!std::filesystem::exists(path_)) return;
  int line_number = 0;
  for (const std::string& line : split(read_text(path_), '\n')) {
    ++line_number;
    if (strip(line).empty()) continue;
    const auto at_line = [&](std::string_view problem) {
      return fmt::format("{}:{}: {}", path_.string(), line_number, problem);
    };
    const Json object = parse_json(line);
    if (!object.is_object()) throw SetupError(at_line("this line is not a JSON object with a key and an answer"));
    if (!member(object, "key").is_string()) throw SetupError(at_line("key: is missing, or is not text"));
    Entry entry{std::string(strip(line)), text_member(object, "prompt_sha256"), {}, ""};
    try {
      entry.answer = read_answer(member(object, "answer"));
    } catch (const ProviderError& error) {
      entry.problem = at_line(std::string("answer: ") + error.what());
    }
    entries_[text_member(object, "key")] = std::move(entry);
  }
}

Answer Recordings::find(const Question& question, int attempt) const {
  const std::string key = recording_key(provider_, question, attempt);
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) {
    throw ProviderError(
        fmt::format("no recording of this question for provider {}, prompt version {}, attempt {}; run a live provider "
                    "with --record",
                    provider_.id, provider_.prompt_version, attempt));
  }
  if (!found->second.problem.empty()) throw ProviderError(found->second.problem);
  return found->second.answer;
}

bool Recordings::is_stale(const Question& question, int attempt) const {
  if (prompt_sha256_.empty()) return false;
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(recording_key(provider_, question, attempt));
  return found != entries_.end() && !is_one_of(found->second.prompt_sha256, {"", prompt_sha256_});
}

void Recordings::record(const Question& question, int attempt, const Answer& answer) {
  const std::string key = recording_key(provider_, question, attempt);
  Json object = {
      {"answer",
       {{"refused", !answer.sql}, {"sql", answer.sql ? Json(*answer.sql) : Json()}, {"usage", to_json(answer.usage)}}},
      {"attempt", attempt},
      {"key", key},
      {"prompt_version", provider_.prompt_version},
      {"provider", provider_.id},
      {"question", question.text}};
  if (Json context = context_json(question); !context.is_null()) object["context"] = std::move(context);
  if (!prompt_sha256_.empty()) object["prompt_sha256"] = prompt_sha256_;

  const std::lock_guard lock(mutex_);
  entries_[key] = {spaced_json(object), prompt_sha256_, answer, ""};
  std::string content;
  for (const auto& [entry_key, entry] : entries_) content.append(entry.line).append("\n");
  write_text(path_, content);
}

}  // namespace copilot_guard::cli
