#include "events/store/state.hpp"

namespace copilot_guard::events {

StoreSettings store_settings;
Stream event_stream{"event", nullptr, kEventMembers, 4 * 1024, 8 * 1024, 16};
Stream read_stream{"read", "reads", kReadMembers, 8 * 1024, 32 * 1024, 32};
SharedWorker* shared_worker;

Folder Stream::folder() const {
  const std::filesystem::path directory = store_settings.directory;
  return {subfolder != nullptr ? directory / subfolder : directory, noun};
}

template <typename Plain>
void Bulletin::copy_under_lock(const Plain& from, Plain& to) {
  SpinLockAcquire(&lock_);
  to = from;
  SpinLockRelease(&lock_);
}

void Bulletin::set_ends(const Ends& ends) {
  PlainEnds plain{ends.first_seq, ends.head.seq};
  ends.head.hash.copy(plain.hash.data(), plain.hash.size());
  copy_under_lock(plain, ends_);
}

std::optional<Ends> Bulletin::ends() {
  PlainEnds plain;
  copy_under_lock(ends_, plain);
  if (plain.first_seq == 0) return std::nullopt;
  return Ends{plain.first_seq, {plain.seq, std::string(plain.hash.data(), plain.hash.size())}};
}

void Bulletin::set_problem(std::string_view problem) {
  PlainText plain{};
  problem.copy(plain.data(), plain.size() - 1);
  copy_under_lock(plain, problem_);
}

std::string Bulletin::problem() {
  PlainText plain;
  copy_under_lock(problem_, plain);
  return plain.data();
}

}  // namespace copilot_guard::events
