// What has been worked out under one policy, and what each result was worked out from.
//
// Any catalog access can deliver an invalidation. So an invalidation only leaves a note, and an entry that it has
// outdated is freed only when no Reader is left: a reference lasts as long as the Reader that it came from.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "pg/server.hpp"

namespace copilot_guard::analysis {

enum class Subject : std::uint8_t {
  // Entries, by OID
  lineage,
  lineage_of_source,
  lineage_with_ancestors,
  function_profile,
  notable_descendants,
  replacements,
  // What the server invalidates: a relation by its OID, the others by a hash, where 0 stands for any.
  relation,
  function,
  schema,
};

using Key = std::uint64_t;
constexpr Key key_of(Subject subject, std::uint32_t number = 0) {
  return Key{static_cast<std::uint8_t>(subject)} << 32U | number;
}

class Cache {
 public:
  // For invalidation callbacks. A number of 0 says that anything may have changed.
  void note_change(Subject subject, std::uint32_t number) noexcept;

  class Reader {
   public:
    // The cache must outlive it.
    explicit Reader(Cache& cache) : cache_(&cache) { ++cache_->readers_; }
    ~Reader() {
      if (--cache_->readers_ == 0 && !cache_->retired_.empty()) cache_->free_retired();
    }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;

    // The entry, made by `build` if need be. Null if `build` is what asks, as when views form a loop.
    template <typename Entry, typename Build>
    const Entry* get(Key key, Build build) {
      if (const void* known = find(key)) return static_cast<const Entry*>(known);
      const Maker make = [](void* builder) -> std::shared_ptr<const void> {
        return std::make_shared<const Entry>((*static_cast<Build*>(builder))());
      };
      return static_cast<const Entry*>(cache_->learn(key, make, &build));
    }

    template <typename Entry>
    const Entry* peek(Key key) const {
      const auto known = cache_->entries_.find(key);
      return known != cache_->entries_.end() ? static_cast<const Entry*>(known->second.get()) : nullptr;
    }

    // Call it from `build`, before reading what `source` stands for.
    void depend_on(Key source);

    // An entry in the making may rest on outdated ones, and would miss a change that was applied before it is stored.
    bool has_changes_to_apply() const { return !cache_->changes_.empty() && cache_->building_.empty(); }

    // Drops what the noted changes outdate, and returns the relations among them.
    std::vector<Oid> apply_changes();
    void drop(Key key);

   private:
    const void* find(Key key) {
      // Queries come in runs on the same relation.
      if (key == cache_->latest_key_ && cache_->building_.empty()) return cache_->latest_;
      return look_up(key);
    }
    const void* look_up(Key key);

    Cache* const cache_;
  };

  // Room for the notes is made here, as a callback cannot fail.
  Cache() { changes_.reserve(kMostChanges); }

 private:
  static constexpr std::size_t kMostChanges = 512;
  using Maker = std::shared_ptr<const void> (*)(void* builder);

  struct Building {
    Key key;
    bool saw_loop;
  };

  const void* learn(Key key, Maker make, void* builder);
  void free_retired() noexcept;
  bool is_watched(Key source) const;

  std::unordered_map<Key, std::shared_ptr<const void>> entries_;
  std::unordered_map<Key, std::unordered_set<Key>> dependents_;
  std::vector<std::shared_ptr<const void>> retired_;
  std::vector<Building> building_;
  std::vector<Key> changes_;
  int readers_ = 0;
  Key latest_key_ = 0;
  const void* latest_ = nullptr;
};

}  // namespace copilot_guard::analysis
