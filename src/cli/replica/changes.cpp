#include "cli/replica/changes.hpp"

#include <fmt/core.h>

#include "cli/strings.hpp"

namespace copilot_guard::cli::replica {
namespace {

class ObjectComparison {
 public:
  ObjectComparison(const Inventories& sides, Changes& changes) : sides_(sides), changes_(changes) {}

  void run() {
    for (const Object& old : sides_.recorded.objects) {
      const Object* now = look_up(current_, old.handle);
      now == nullptr ? removed(old) : kept(old, *now);
    }
    const auto recorded = sides_.recorded.by_handle();
    for (const Object& object : sides_.source.objects) {
      if (!recorded.contains(object.handle)) added(object);
    }
  }

 private:
  // What belongs to a relation that came or went is not worth a line of its own.
  void note(const Object& object, std::string_view what) {
    const bool goes_with_relation =
        object.entries.empty() && object.short_name.empty() && !object.relation.empty() &&
        !(sides_.recorded.relation(object.relation) && sides_.source.relation(object.relation));
    if (!goes_with_relation) changes_.drift.push_back(fmt::format("{} {}", shown(object.title()), what));
  }

  void removed(const Object& old) {
    // Made again under its name, either is still what the target has.
    if (is_one_of(old.kind, {"schema", "extension"}) && current_titles_.contains(old.title())) return;
    note(old, "is gone from the source");
    changes_.obsolete.insert(old.title());
  }

  void added(const Object& object) {
    const bool is_shared = is_one_of(object.kind, {"schema", "extension"});
    if (is_shared && recorded_titles_.contains(object.title())) return;
    note(object, "is new");
    if (!object.entries.empty() && !is_shared && present_.contains(object.title()) &&
        !recorded_titles_.contains(object.title())) {
      changes_.problems.push_back(
          fmt::format("the target has a {} of its own; drop or rename it there", shown(object.title())));
    }
  }

  void kept(const Object& old, const Object& now) {
    const bool is_renamed = old.name != now.name && !now.entries.empty();
    const bool has_data = is_one_of(old.kind, {"table", "type", "enum"});
    if (is_renamed) note(old, "is now " + shown(now.name));
    if (is_renamed && has_data && present_.contains(old.title())) changes_.moved.emplace_back(&old, &now);
    if (is_renamed && !has_data) changes_.obsolete.insert(old.title());
    if (!present_.contains(old.title()) && !present_.contains(now.title())) note(now, "is missing on the target");
    if (old.values != now.values) follow_enum(old, now);
    if (old.digest == now.digest) return;
    note(now, "has changed");
    if (old.kind == "type") {
      follow_composite_type(old);
    } else if (is_one_of(old.kind, {"function", "procedure"}) && !is_renamed) {
      changes_.replaced.insert(now.handle);
    } else {
      changes_.obsolete.insert(old.title());
    }
  }

  // Its attributes are not followed one by one. So it is made anew, and the tables that hold it are copied again.
  void follow_composite_type(const Object& old) {
    changes_.obsolete.insert(old.title());
    std::erase_if(changes_.moved, [&](const auto& move) { return move.first == &old; });
  }

  void follow_enum(const Object& old, const Object& now) {
    note(now, "has other values");
    const Object* here = look_up(present_, old.title());
    if (here == nullptr) return;
    std::set<std::string> labels;
    for (const auto& [oid, label] : here->values) labels.insert(label);
    const std::map<Oid, std::string> recorded(old.values.begin(), old.values.end());
    const auto alter = [&](const std::string& how) {
      changes_.enum_statements.push_back(fmt::format("ALTER TYPE {} {}", old.name, how));
    };
    for (const auto& [oid, label] : now.values) {
      const auto was = recorded.find(oid);
      if (was == recorded.end() || was->second == label || !labels.contains(was->second)) continue;
      if (!labels.insert(label).second) {
        changes_.problems.push_back(
            fmt::format("enum {} has passed the name {} from one value to another; rename "
                        "them on the target too, or drop the replica and create it anew",
                        shown(old.name), sql_literal(label)));
      }
      labels.erase(was->second);
      alter(fmt::format("RENAME VALUE {} TO {}", sql_literal(was->second), sql_literal(label)));
    }
    // From the last, so that each has its successor to stand before.
    std::string position;
    for (auto value = now.values.rbegin(); value != now.values.rend(); ++value) {
      if (!labels.contains(value->second)) alter("ADD VALUE " + sql_literal(value->second) + position);
      position = " BEFORE " + sql_literal(value->second);
    }
  }

  const Inventories& sides_;
  Changes& changes_;
  const std::map<std::string, const Object*> current_ = sides_.source.by_handle();
  const std::map<std::string, const Object*> current_titles_ = sides_.source.by_title();
  const std::map<std::string, const Object*> recorded_titles_ = sides_.recorded.by_title();
  const std::map<std::string, const Object*> present_ = sides_.target.by_title();
};

}  // namespace

Place Changes::follow(const Place& place) const {
  if (const auto found = renamed.find(place); found != renamed.end()) return found->second;
  const auto table = renamed.find(place.whole());
  return table == renamed.end() ? place : Place{table->second.schema, table->second.relation, place.column};
}

Changes compare(const Inventories& inventories, const Oids& unfinished) {
  Changes changes;
  ObjectComparison(inventories, changes).run();
  compare_relations(inventories, unfinished, changes);
  return changes;
}

}  // namespace copilot_guard::cli::replica
