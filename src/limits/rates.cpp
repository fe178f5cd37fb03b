#include "limits/rates.hpp"

#include <new>

#include "events/record.hpp"
#include "limits/bucket_set.hpp"
#include "pg/shared_memory.hpp"
#include "session/decide.hpp"

extern "C" {
#include "common/hashfn.h"
#include "storage/spin.h"
}

namespace copilot_guard::limits {
namespace {

using rules::Rule;
using rules::Violation;

constexpr Nanoseconds kMinute = 60'000'000'000;
constexpr Nanoseconds kHour = 60 * kMinute;
constexpr std::int64_t kCatalogBudgetFactor = 20;
// Of 2^64. Multiplying by it spreads neighbouring numbers over the top bits, which pick a set.
constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

enum class Budget { queries, catalog_queries, role_queries, role_catalog_queries, rows, questions, llm_calls };

struct LockedSet {
  slock_t lock;  // guards `buckets`
  BucketSet buckets;
};

// A set passes debts between its keys, so budgets with different windows do not share one, and those of whole roles
// are kept away from any flood of end users.
struct RateTables {
  std::uint64_t seed;
  std::array<LockedSet, 8192> end_user_minutes;
  std::array<LockedSet, 8192> end_user_hours;
  std::array<LockedSet, 256> role_minutes;
};
RateTables* tables;

void attach(void* block, bool fresh) {
  tables = static_cast<RateTables*>(block);
  if (!fresh) return;
  // End users choose their own names, and must not be able to aim them at one set.
  if (!pg_strong_random(&tables->seed, sizeof tables->seed)) throw std::runtime_error("no source of randomness");
  const auto unlock = [](auto& sets) {
    for (LockedSet& set : sets) SpinLockInit(&set.lock);
  };
  unlock(tables->end_user_minutes);
  unlock(tables->end_user_hours);
  unlock(tables->role_minutes);
}

class Bucket {
 public:
  [[gnu::always_inline]] Bucket(const session::Guard& guard, Budget budget, std::int64_t size)
      : rate_{size, budget == Budget::rows ? kHour : kMinute} {
    const bool whole_role =
        budget == Budget::role_queries || budget == Budget::role_catalog_queries || budget == Budget::llm_calls;
    // The size is part of the key, so a new limit starts with a full bucket.
    key_ = (std::uint64_t{guard.role} * 8 + static_cast<unsigned>(budget)) * kGoldenRatio +
           tables->seed * static_cast<std::uint64_t>(size + 1);
    const std::string_view end_user = whole_role ? "" : events::end_user();
    if (!end_user.empty()) {
      key_ = hash_bytes_extended(reinterpret_cast<const unsigned char*>(end_user.data()),
                                 static_cast<int>(end_user.size()), key_);
    }
    const auto pick = [&](auto& sets) { return &sets[key_ / (UINT64_MAX / sets.size() + 1)]; };
    set_ = whole_role ? pick(tables->role_minutes)
                      : pick(budget == Budget::rows ? tables->end_user_hours : tables->end_user_minutes);
  }

  // Returns 0, or the milliseconds to wait.
  [[gnu::always_inline]] std::int64_t take(Instant now, std::int64_t wanted = 1) {
    SpinLockAcquire(&set_->lock);
    const Nanoseconds wait = set_->buckets.take(key_, rate_, now * 1000, wanted);
    SpinLockRelease(&set_->lock);
    return wait == 0 ? 0 : (wait - 1) / 1'000'000 + 1;
  }

  void give_back() {
    SpinLockAcquire(&set_->lock);
    set_->buckets.give_back(key_, rate_);
    SpinLockRelease(&set_->lock);
  }

 private:
  Rate rate_;
  std::uint64_t key_;
  LockedSet* set_;
};

[[gnu::cold]] Violation used_up(Rule rule, const char* key, std::int64_t size, const char* unit, std::int64_t wait) {
  return {
      rule, key,
      "the limit of " + std::to_string(size) + " " + unit + " is used up; retry in " + std::to_string(wait) + " ms"};
}

std::int64_t scaled(std::int64_t limit, bool catalog) {
  return catalog ? limit * kCatalogBudgetFactor : limit;
}

[[gnu::cold]] void refuse_query(const session::Guard& guard, const char* key, std::int64_t limit, bool catalog,
                                std::int64_t wait) {
  const char* unit = catalog ? "catalog queries per minute" : "queries per minute";
  session::decide(guard, used_up(Rule::rate_limit, key, scaled(limit, catalog), unit, wait));
}

[[gnu::always_inline]] inline Bucket own_queries(const session::Guard& guard, bool catalog) {
  const std::int64_t limit = *guard.policy().queries_per_minute;
  return catalog ? Bucket(guard, Budget::catalog_queries, scaled(limit, true)) : Bucket(guard, Budget::queries, limit);
}

[[gnu::noinline]] void charge_role(const session::Guard& guard, bool catalog, Instant now) {
  const std::int64_t limit = *guard.policy().role_queries_per_minute;
  const auto wait =
      Bucket(guard, catalog ? Budget::role_catalog_queries : Budget::role_queries, scaled(limit, catalog)).take(now);
  if (wait == 0) return;
  if (guard.policy().queries_per_minute) own_queries(guard, catalog).give_back();
  refuse_query(guard, "role_queries_per_minute", limit, catalog, wait);
}

}  // namespace

void reserve_rate_tables() {
  pg::reserve_shared_memory("copilot_guard rates", sizeof(RateTables), attach);
}

EVERY_STATEMENT void charge_query(const session::Guard& guard, rules::QueryKind kind, Instant now) {
  if (kind == rules::QueryKind::bookkeeping) return;
  const bool catalog = kind == rules::QueryKind::catalog;

  const policy::Limit& own = guard.policy().queries_per_minute;
  const auto wait = own ? own_queries(guard, catalog).take(now) : 0;
  if (wait != 0) return refuse_query(guard, "queries_per_minute", *own, catalog, wait);
  if (guard.policy().role_queries_per_minute) charge_role(guard, catalog, now);
}

std::optional<Violation> charge_row(const session::Guard& guard, Instant now) {
  const std::int64_t size = guard.policy().rows_per_hour.value();
  // The size of the refused result is not known, so the wait is for one that fills the row cap.
  const auto wait = Bucket(guard, Budget::rows, size).take(now, guard.policy().max_rows.value_or(size));
  if (wait == 0) return std::nullopt;
  Violation violation = used_up(Rule::row_budget, "rows_per_hour", size, "rows per hour", wait);
  violation.message += ", or aggregate to fewer rows";
  return violation;
}

std::int64_t charge_app_action(const session::Guard& guard, AppAction action, Instant now) {
  const bool question = action == AppAction::question;
  const policy::Limit& limit = question ? guard.policy().questions_per_minute : guard.policy().llm_calls_per_minute;
  return limit ? Bucket(guard, question ? Budget::questions : Budget::llm_calls, *limit).take(now) : 0;
}

}  // namespace copilot_guard::limits
