#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <ctime>
#include <span>
#include <thread>

#include "cli/commands/commands.hpp"
#include "cli/commands/judge.hpp"
#include "cli/commands/suite.hpp"
#include "cli/errors.hpp"
#include "cli/report/report.hpp"

namespace copilot_guard::cli {
namespace {

constexpr std::size_t cases_per_batch = 16;

// A counter on the last line of a terminal, which is wiped at the end.
class Progress {
 public:
  explicit Progress(std::size_t total) : total_(total) { show(); }

  void count(const CaseResult& result) {
    const std::lock_guard lock(mutex_);
    ++done_;
    failing_ += result.passed() || result.disputed() ? 0 : 1;
    show();
  }

 private:
  void show() const {
    if (on_terminal_) fmt::print(stderr, "\r{}/{} cases, {} failing", done_, total_, failing_);
  }

  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  std::mutex mutex_;
  std::size_t total_;
  std::size_t done_ = 0;
  std::size_t failing_ = 0;
  Cleanup wipe_{[this] {
    if (on_terminal_) std::fputs("\r\033[K", stderr);
  }};
};

CaseResult run_case(const Case& test_case, int repeats, Provider& provider, Examiner& examiner) {
  CaseResult result{&test_case, std::vector<Attempt>(repeats)};
  CaseJudge judge(test_case, provider, examiner);
  for (int attempt = 0; attempt < repeats; ++attempt) {
    if (result.disputed()) {
      result.attempts[attempt].judgement = {Grade::disputed, test_case.disputed};
    } else {
      result.attempts[attempt] = judge.judge(attempt);
    }
  }
  return result;
}

// Recorded answers are known beforehand, so the server can be given several at a time.
void work_ahead(std::span<const Case* const> cases, const Recordings& recordings, Examiner& examiner) {
  std::vector<std::string> answers;
  std::vector<std::string> gold_queries;
  for (const Case* test_case : cases) {
    try {
      std::optional<std::string> sql = recordings.find(test_case->question, 0).sql;
      if (!sql || !test_case->disputed.empty()) continue;
      answers.push_back(std::move(*sql));
      gold_queries.insert(gold_queries.end(), test_case->gold.begin(), test_case->gold.end());
    } catch (const ProviderError&) {
      continue;  // judging the case reports it
    }
  }
  examiner.work_ahead(std::move(answers), std::move(gold_queries));
}

// A live provider may not bear several questions at once, so only replay gets more than one job unasked.
std::size_t count_jobs(const Suite& suite, const Options& options) {
  constexpr std::size_t cases_worth_a_connection = 100;
  constexpr std::size_t max_unasked_jobs = 4;
  const std::size_t cases = suite.selected.size();
  if (options.jobs > 0) return std::min<std::size_t>(options.jobs, cases);
  if (suite.config.provider.type != "replay") return 1;
  return std::min<std::size_t>(
      {cases / cases_worth_a_connection, max_unasked_jobs, std::thread::hardware_concurrency()});
}

// Each job has its own connection and takes the next cases. Results and errors keep the order of the file.
std::vector<CaseResult> run_cases(Suite& suite, Provider& provider, const Options& options) {
  const std::size_t total = suite.selected.size();
  std::vector<CaseResult> results(total);
  std::vector<std::exception_ptr> errors(total);
  std::atomic<std::size_t> next = 0;
  Progress progress(total);
  const bool is_replay = suite.config.provider.type == "replay";
  const std::size_t batch = is_replay ? cases_per_batch : 1;
  const auto work = [&](Examiner& examiner) {
    for (std::size_t index = next.fetch_add(batch); index < total; index = next.fetch_add(batch)) {
      const auto cases = std::span(suite.selected).subspan(index, std::min(batch, total - index));
      try {
        if (is_replay) work_ahead(cases, provider.recordings(), examiner);
        for (const Case* test_case : cases) {
          results[index] = run_case(*test_case, options.repeats, provider, examiner);
          progress.count(results[index]);
          ++index;
        }
      } catch (...) {
        errors.at(index) = std::current_exception();
        next = total;
      }
    }
  };
  {
    std::vector<std::jthread> other_jobs;
    for (std::size_t jobs = count_jobs(suite, options); jobs > 1; --jobs) {
      other_jobs.emplace_back([&] {
        Examiner examiner(suite.database, suite.policy);
        try {
          examiner.connection().connect();
        } catch (const SetupError&) {
          return;  // the role or the server has no connection to spare, so the other jobs take its share
        }
        work(examiner);
      });
    }
    work(suite.examiner());
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return results;
}

// After all else, as it replaces the seed data.
VariedData vary_cases(vary::Variations& variations, std::vector<CaseResult>& results) {
  Progress progress(results.size());
  for (CaseResult& result : results) {
    variations.rejudge(result);
    progress.count(result);
  }
  return variations.summary();
}

std::optional<std::string> stale_prompt_warning(const Suite& suite, const Provider& provider, int repeats) {
  int stale = 0;
  for (const Case* test_case : suite.selected) {
    for (int attempt = 0; attempt < repeats && test_case->disputed.empty(); ++attempt) {
      stale += provider.recordings().is_stale(test_case->question, attempt) ? 1 : 0;
    }
  }
  if (stale == 0) return std::nullopt;
  const ProviderConfig& config = suite.config.provider;
  return fmt::format(
      "the prompt file {} has changed since {} answers were recorded under prompt_version {}; "
      "give it a new prompt_version and record again",
      config.system_prompt_file.value_or("").filename().string(), stale, config.prompt_version);
}

bool is_same_file(const Path& one, const Path& other) {
  std::error_code missing;
  return std::filesystem::is_regular_file(one, missing) && std::filesystem::equivalent(one, other, missing);
}

Path keep_copy(const Path& baseline) {
  Path copy = baseline.parent_path() / (baseline.stem().string() + ".previous" + baseline.extension().string());
  write_text(copy, read_bytes(baseline));
  return copy;
}

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S+00:00", gmtime_r(&now, &parts));
  return text.data();
}

}  // namespace

int run_command(const Options& options) {
  std::optional<Baseline> baseline;
  if (!options.baseline.empty()) baseline = read_baseline(options.baseline);
  Suite suite(options);
  Provider provider(suite.config.provider, suite.provider_options(options));

  std::vector<std::pair<Path, std::string (*)(const Report&)>> outputs = {
      {options.json_out, json_report}, {options.markdown_out, markdown_report}, {options.junit_out, junit_report}};
  std::erase_if(outputs, [](const auto& output) { return output.first.empty(); });
  for (const auto& [path, render] : outputs) prepare_to_write(path);

  // Asked first, as --record replaces the evidence.
  const std::optional<std::string> stale_prompt = stale_prompt_warning(suite, provider, options.repeats);
  Report report;
  report.results = run_cases(suite, provider, options);
  if (vary::Variations* variations = suite.variations()) report.varied = vary_cases(*variations, report.results);
  // Scripts written for querywarden look for its title.
  report.title = suite.config.file.filename().string().starts_with("copilot-guard") ? "copilot-guard" : "querywarden";
  report.generated_at = utc_now();
  report.provider_id = suite.config.provider.id;
  report.prompt_version = suite.config.provider.prompt_version;
  report.repeats = options.repeats;
  report.summary = summarize(report.results);
  if (baseline) report.change = compare_with_baseline(*baseline, report.results, suite.all_cases);
  report.gate =
      apply_gates(report.results, report.change, {options.allowed_drop, options.strict, options.min_accuracy});
  if (stale_prompt) report.gate.warnings.push_back(*stale_prompt);
  if (report.varied) std::ranges::copy(report.varied->warnings(), std::back_inserter(report.gate.warnings));

  if (std::ranges::any_of(outputs, [&](const auto& output) { return is_same_file(output.first, options.baseline); })) {
    report.gate.warnings.push_back("this run replaces its baseline; the old one is kept as " +
                                   keep_copy(options.baseline).string());
  }
  for (const auto& [path, render] : outputs) write_text(path, render(report));
  print_report(report);
  return report.gate.passed() ? exit_passed : exit_failed;
}

}  // namespace copilot_guard::cli
