#include "events/store/drain.hpp"

#include <nlohmann/json.hpp>

#include "events/event.hpp"
#include "pg/boundary.hpp"

namespace copilot_guard::events {
namespace {

constexpr std::size_t kBatchLines = 512;

void log(int level, const std::string& message) {
  pg::call([&] { ereport(level, errmsg_internal("copilot_guard: %s", message.c_str())); });
}

std::string notice_of_store(const std::string& rule, std::uint64_t lost = 0) {
  Event event;
  event.time = time_now();
  event.action = Action::noticed;
  event.rule = rule;
  event.severity = "high";
  event.pid = MyProcPid;
  event.lost = lost;
  return to_json(event);
}

// A process that crashed may have written over the queue.
bool is_object(const std::string& text) {
  return text.starts_with("{\"") && text.ends_with('}') && text.find('\n') == std::string::npos &&
         nlohmann::json::accept(text);
}

}  // namespace

bool Drain::write(bool settles) {
  return attempt([&] {
    write_what_is_queued();
    if (!settles) return;
    record_loss();
    writer_->sync();
    if (problem_.empty()) return;
    set_problem("");
    log(LOG, plural() + " are being stored again");
  });
}

void Drain::log_head() {
  if (!writer_ || writer_->head().seq == logged_seq_) return;
  logged_seq_ = writer_->head().seq;
  log(LOG, std::string("head of the ") + stream_.noun + " chain: seq " + std::to_string(logged_seq_) + ", hash " +
               writer_->head().hash);
}

void Drain::close() {
  attempt([&] {
    write_what_is_queued();
    record_loss();
  });
  for (; !shared_.queue.peek(1).empty(); shared_.queue.pop(1)) ++shared_.lost;
  if (shared_.lost > 0)
    log(WARNING, std::to_string(shared_.lost) + " " + plural() + " were lost, as they could not be stored");
  // What remains was left by a process that died in mid-push, and hides an unknown number of lines.
  attempt([&] { shared_.queue.used_bytes() == 0 ? writer_->close(shared_.lost) : writer_->sync(); });
  log_head();
}

// A server that records no reads gets no folder for them.
bool Drain::is_in_use() const {
  std::error_code ignored;
  return writer_ || host_ == nullptr || shared_.queue.used_bytes() > 0 || shared_.lost > 0 ||
         std::filesystem::exists(stream_.folder().path, ignored);
}

bool Drain::attempt(const std::function<void()>& steps) {
  if (!is_in_use()) return true;
  try {
    open();
    steps();
    return true;
  } catch (const pg::Error& error) {
    if (problem_ != error.what()) {
      set_problem(error.what());
      log(WARNING, plural() + " cannot be stored: " + problem_);
    }
    return false;
  }
}

void Drain::open() {
  if (writer_) return;
  if (host_ != nullptr) host_->open();
  writer_ = std::make_unique<Writer>(stream_);
  pop_written();
  if (shared_.opened.exchange(true)) return;
  shared_.lost += writer_->found().lost;
  if (!writer_->found().closed && !shared_.queue.push(notice_of_store("store_interrupted"))) ++shared_.lost;
}

// False if the queue had nothing ready.
bool Drain::write_batch() {
  std::vector<std::string> batch = shared_.queue.peek(kBatchLines);
  if (batch.empty()) return false;
  batch.erase(std::ranges::find_if_not(batch, is_object), batch.end());
  if (batch.empty()) {
    shared_.queue.pop(1);
    ++shared_.lost;
    return true;
  }
  shared_.batch_position = shared_.queue.position();
  shared_.batch_seq = writer_->head().seq + 1;
  try {
    writer_->append(batch);
  } catch (...) {
    pop_written();
    throw;
  }
  pop_written();
  return true;
}

// Bounded, as backends may still be adding lines.
void Drain::write_what_is_queued() {
  const std::uint64_t end = shared_.queue.position() + shared_.queue.used_bytes() / sizeof(std::uint64_t);
  while (shared_.queue.position() < end && write_batch()) {
    // However many reads are waiting, events go first.
    if (host_ != nullptr && host_->problem_.empty()) host_->write(false);
  }
}

void Drain::pop_written() {
  const std::uint64_t first = shared_.batch_seq;
  if (first != 0 && writer_->head().seq >= first && shared_.queue.position() == shared_.batch_position) {
    shared_.queue.pop(writer_->head().seq - first + 1);
  }
  shared_.batch_seq = 0;
}

void Drain::record_loss() {
  const std::uint64_t lost = shared_.lost;
  if (lost == 0) return;
  writer_->append(std::array{notice_of_store(plural() + "_lost", lost)});
  shared_.lost -= lost;
  log(WARNING, std::to_string(lost) + " " + plural() + " were lost, as they came faster than they could be stored");
}

void Drain::set_problem(const char* problem) {
  problem_ = problem;
  shared_.bulletin.set_problem(problem_);
}

}  // namespace copilot_guard::events
