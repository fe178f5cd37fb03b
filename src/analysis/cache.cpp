#include "analysis/cache.hpp"

#include <algorithm>

#include "pg/boundary.hpp"

namespace copilot_guard::analysis {
namespace {

constexpr Key kEverything = ~Key{0};

Subject subject_of(Key key) {
  return static_cast<Subject>(key >> 32U);
}

}  // namespace

bool Cache::is_watched(Key source) const {
  return dependents_.contains(source) || dependents_.contains(key_of(subject_of(source)));
}

void Cache::note_change(Subject subject, std::uint32_t number) noexcept {
  const Key source = key_of(subject, number);
  if (!changes_.empty() && (changes_.back() == source || changes_.back() == kEverything)) return;
  if (number != 0 && !is_watched(source)) return;
  changes_.push_back(number == 0 || changes_.size() + 1 == kMostChanges ? kEverything : source);
}

const void* Cache::learn(Key key, Maker make, void* builder) {
  pg::check_interrupts_and_stack();
  const auto loop = std::ranges::find(building_, key, &Building::key);
  if (loop != building_.end()) {
    // What lies between was worked out with a gap, and would come out otherwise if it were asked for first.
    std::for_each(loop + 1, building_.end(), [](Building& inner) { inner.saw_loop = true; });
    return nullptr;
  }
  building_.push_back({key, false});
  std::shared_ptr<const void> entry;
  try {
    entry = make(builder);
  } catch (...) {
    building_.pop_back();
    throw;
  }
  const bool keeps = !building_.back().saw_loop;
  building_.pop_back();
  return (keeps ? entries_[key] = std::move(entry) : retired_.emplace_back(std::move(entry))).get();
}

void Cache::free_retired() noexcept {
  retired_.clear();
}

const void* Cache::Reader::look_up(Key key) {
  if (!cache_->building_.empty()) depend_on(key);
  const auto known = cache_->entries_.find(key);
  if (known == cache_->entries_.end()) return nullptr;
  cache_->latest_key_ = key;
  return cache_->latest_ = known->second.get();
}

void Cache::Reader::depend_on(Key source) {
  cache_->dependents_[source].insert(cache_->building_.back().key);
}

void Cache::Reader::drop(Key key) {
  cache_->latest_key_ = kEverything;
  for (std::vector<Key> pending{key}; !pending.empty();) {
    const Key next = pending.back();
    pending.pop_back();
    if (const auto entry = cache_->entries_.find(next); entry != cache_->entries_.end()) {
      cache_->retired_.push_back(entry->second);
      cache_->entries_.erase(entry);
    }
    if (const auto users = cache_->dependents_.find(next); users != cache_->dependents_.end()) {
      pending.insert(pending.end(), users->second.begin(), users->second.end());
      cache_->dependents_.erase(users);
    }
  }
}

std::vector<Oid> Cache::Reader::apply_changes() {
  const std::vector<Key> changes = cache_->changes_;
  // Stands if memory runs out half way.
  cache_->changes_.assign(1, kEverything);
  cache_->latest_key_ = kEverything;
  std::vector<Oid> relations;
  if (changes.back() == kEverything) {
    for (const auto& [key, entry] : cache_->entries_) cache_->retired_.push_back(entry);
    cache_->entries_.clear();
    cache_->dependents_.clear();
  } else {
    for (const Key source : changes) {
      drop(source);
      if (subject_of(source) == Subject::relation) {
        relations.push_back(static_cast<Oid>(source));
      } else {
        drop(key_of(subject_of(source)));
      }
    }
  }
  cache_->changes_.clear();
  return relations;
}

}  // namespace copilot_guard::analysis
