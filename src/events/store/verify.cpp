#include "events/store/verify.hpp"

#include <algorithm>

#include "pg/boundary.hpp"

namespace copilot_guard::events {
namespace {

class Verifier {
 public:
  Verifier(std::string noun, const std::function<Ends()>& ends)
      : noun_(std::move(noun)), ends_(ends), written_(ends().head) {}

  void check_file(const EventFile& file, bool is_last) {
    if (file.first_seq > last_.seq + 1) skip_rotated_before(file.first_seq);
    file_name_ = file.path.filename();
    line_number_ = 1;
    const std::size_t torn = for_each_line(file.path, [&](std::string_view line) {
      pg::check_interrupts_and_stack();
      check_line(line);
      ++line_number_;
    });
    if (torn > 0 && !is_last) report_line("the line is cut short");
  }

  Verification finish() {
    skip_rotated_before(written_.seq + 1);
    if (last_.seq < written_.seq) report(are_missing(last_.seq + 1, written_.seq) + " at the end");
    if (problems_ > 1) verdict_.problem += " (the first of " + std::to_string(problems_) + " problems)";
    return verdict_;
  }

 private:
  std::string are_missing(std::uint64_t first, std::uint64_t last) const {
    if (first == last) return noun_ + " " + std::to_string(first) + " is missing";
    return noun_ + "s " + std::to_string(first) + " to " + std::to_string(last) + " are missing";
  }

  void skip_rotated_before(std::uint64_t seq) {
    const std::uint64_t first_kept = std::min(ends_().first_seq, seq);
    if (first_kept > last_.seq + 1) last_ = {first_kept - 1, ""};
  }

  // After a problem the check goes on from the line at hand, so that old damage does not hide new.
  void check_line(std::string_view line) {
    ++verdict_.events;
    const std::optional<Seal> seal = seal_of(line);
    if (!seal || sha256_.hex(seal->hashed_bytes) != seal->hash) {
      report_line(seal ? "the line was edited, as it does not match its hash"
                       : "the line is no " + noun_ + " of format 1");
      last_ = {last_.seq + 1, ""};
      return;
    }
    if (seal->seq > last_.seq + 1) {
      report_line(are_missing(last_.seq + 1, seal->seq - 1) + " before this line");
    } else if (seal->seq <= last_.seq) {
      report_line(noun_ + " " + std::to_string(seal->seq) + " is out of order");
    } else if (!last_.hash.empty() && seal->prev != last_.hash) {
      report_line("the line before this one was replaced");
    } else if (seal->seq == written_.seq && seal->hash != written_.hash) {
      report_line("the chain was rewritten, as the server wrote this " + noun_ + " with another hash");
    }
    last_.seq = seal->seq;
    verdict_.head = last_.hash = seal->hash;
  }

  void report_line(const std::string& problem) {
    report(file_name_ + ", line " + std::to_string(line_number_) + ": " + problem);
  }

  void report(const std::string& problem) {
    if (problems_++ == 0) verdict_.problem = problem;
  }

  const std::string noun_;
  const std::function<Ends()>& ends_;
  const Link written_;
  pg::Sha256 sha256_;
  Link last_;  // its hash is empty when unknown
  std::string file_name_;
  std::uint64_t line_number_ = 0;
  std::uint64_t problems_ = 0;
  Verification verdict_;
};

}  // namespace

Verification verify_chain(const Folder& folder, const std::function<Ends()>& ends) {
  // It takes the head before the files are listed, so they reach at least that far.
  Verifier verifier(folder.noun, ends);
  const std::vector<EventFile> files = list_event_files(folder);
  for (const EventFile& file : files) verifier.check_file(file, &file == &files.back());
  return verifier.finish();
}

}  // namespace copilot_guard::events
