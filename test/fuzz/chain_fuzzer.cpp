#include "events/event.hpp"
#include "events/store/chain.hpp"
#include "fuzzer.hpp"

using namespace copilot_guard;

// The real one needs a server, and only the line's format is fuzzed here.
pg::Sha256::Sha256() : owner_(nullptr) {}
pg::Sha256::~Sha256() {
  require(owner_ == nullptr && context_ == nullptr, "the stand-in holds nothing");
}
std::string pg::Sha256::hex(std::string_view text) {
  std::string digest(events::kHashLength, static_cast<char>('a' + text.size() % 6));
  return digest;
}

void fuzz(std::string_view input) {
  if (const auto seal = events::seal_of(input)) {
    require(input.starts_with(seal->hashed_bytes) && seal->hash.size() == events::kHashLength, "a seal fits its line");
  }

  events::Event event;
  event.end_user = take(input);
  event.statement = input;
  pg::Sha256 sha256;
  std::string line;
  const events::Link head = events::append_line(line, {}, events::to_json(event), sha256);
  require(line.find('\n') == line.size() - 1, "an event is one line");
  line.pop_back();
  const auto seal = events::seal_of(line);
  require(seal && seal->seq == 1 && seal->hash == head.hash && sha256.hex(seal->hashed_bytes) == head.hash,
          "no text in an event moves its seal");
}
