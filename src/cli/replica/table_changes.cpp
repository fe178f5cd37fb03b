// Tables are told apart by their OIDs and columns by their numbers, so that a rename is never taken for a drop.
#include <fmt/core.h>

#include "cli/replica/changes.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli::replica {
namespace {

Place place_of(const Relation& relation, const Attribute& column) {
  return {relation.schema, relation.name, column.name};
}

// One table that the source had and has, and that the target has.
class TableComparison {
 public:
  TableComparison(const Inventories& sides, const Relation& old, const Relation& here, Changes& changes)
      : sides_(sides), old_(old), now_(*sides.source.relation(old.oid)), here_(here), changes_(changes) {}

  void run(bool is_unfinished) {
    for (const Attribute& was : old_.columns) {
      if (now_.column(was.number) == nullptr) dropped(was);
    }
    for (const Attribute& column : now_.columns) {
      const Attribute* was = old_.column(column.number);
      was == nullptr ? added(column) : kept(*was, column);
    }
    if (now_.holds_rows() && (old_.identity != now_.identity || old_.key != now_.key)) {
      changes_.drift.push_back(fmt::format("table {} has another replica identity", shown(now_.sql())));
      copy();
    }
    // It leaves what bound it through its parent.
    if (std::ranges::any_of(old_.parents, [&](const Oid& parent) { return !includes(now_.parents, parent); })) {
      changes_.brought.insert(now_.place());
    }
    if (is_unfinished && (is_reshaped_ || old_.place() != now_.place())) copy();
  }

 private:
  void note(const Attribute& column, std::string_view what) {
    if (now_.is_partition) return;
    changes_.drift.push_back(fmt::format("column {} {}", shown(place_of(now_, column).sql()), what));
  }

  void copy() {
    if (now_.holds_rows()) changes_.to_copy.insert(now_.oid);
  }

  void alter() {
    is_reshaped_ = true;
    changes_.altered.insert(now_.oid);
  }

  void dropped(const Attribute& was) {
    note(was, "is gone from the source");
    is_reshaped_ = true;
    const Attribute* present = here_.column(was.name);
    if (present == nullptr) return;
    (old_.is_partition && now_.is_partition ? changes_.dropped_with_parent : changes_.dropped)
        .push_back(place_of(old_, was));
  }

  // Rows that are older than the column have one value in it, which the source's catalog holds until a rewrite.
  void added(const Attribute& column) {
    note(column, "is new");
    alter();
    if (!column.inherited) changes_.brought.insert(place_of(now_, column));
    if (!now_.holds_rows() || !column.generated.empty()) return;
    const Relation* root = &now_;
    for (const Relation* ancestor : sides_.source.ancestry(now_)) {
      if (ancestor->column(column.name) != nullptr) root = ancestor;
    }
    const bool fills_alike =
        changes_.fills.try_emplace(place_of(*root, column), column.fill).first->second == column.fill;
    // A column that came and went in between may have had this name, and its values would be taken for this one's.
    const auto is_new = [&](const Attribute& each) { return each.number > old_.last_number; };
    const bool some_went = std::ranges::count_if(now_.columns, is_new) != now_.last_number - old_.last_number;
    // Under REPLICA IDENTITY FULL an older change would look for its row with NULL in this column.
    const bool misleads = now_.identity == "f" && column.fill != "NULL";
    if (old_.file != now_.file || !fills_alike || some_went || misleads || here_.column(column.name) != nullptr) copy();
  }

  void kept(const Attribute& was, const Attribute& column) {
    const Attribute* present = here_.column(was.name);
    if (was.name != column.name) {
      note(was, "is now " + shown(identifier(column.name)));
      is_reshaped_ = true;
      changes_.renamed[place_of(old_, was)] = place_of(now_, column);
      // Changes go by name, so those for this column may have reached the one that had its name.
      if (old_.column(column.name) != nullptr) copy();
      if (present == nullptr) present = here_.column(column.name);
    }
    if (present == nullptr) {
      note(column, "is missing on the target");
      alter();
      if (column.generated.empty()) copy();
    } else if (was.type_id != column.type_id || is_remade(was.type) ||
               (present->type != was.type && present->type != column.type)) {
      note(column, "has another type");
      alter();
      changes_.retyped.insert(place_of(now_, column));
      copy();
    } else if (was.generated != column.generated ||
               (!was.generated.empty() && was.expression_id != column.expression_id)) {
      note(column, "is generated in another way");
      alter();
      changes_.regenerated.insert(place_of(now_, column));
      if (!column.inherited) changes_.brought.insert(place_of(now_, column));
      copy();
    } else if (old_.file != now_.file && was.version != column.version && now_.holds_rows()) {
      // ALTER TYPE ... USING can change every value and no type, and the stream does not carry it.
      note(column, "may have been rewritten");
      copy();
    } else if (was.not_null != column.not_null || was.expression_id != column.expression_id) {
      note(column, "has another default or NOT NULL");
    }
  }

  bool is_remade(const std::string& type) const {
    return changes_.obsolete.contains("type " + (type.ends_with("[]") ? type.substr(0, type.size() - 2) : type));
  }

  const Inventories& sides_;
  const Relation& old_;
  const Relation& now_;
  const Relation& here_;
  Changes& changes_;
  bool is_reshaped_ = false;
};

// A view holds no data and is known by its name.
void bring_view(const Relation& view, const Relation* old, Changes& changes) {
  if (old == nullptr) changes.brought.insert(view.place());
  for (const Attribute& column : view.columns) {
    if (old != nullptr && old->column(column.name) == nullptr) changes.brought.insert(place_of(view, column));
  }
}

// ATTACH PARTITION checks the rows of the table and of the default partition, and the target's may be out of date.
void copy_what_is_attached(const Inventories& sides, Changes& changes) {
  const auto recorded = sides.recorded.by_handle();
  Oids attached;
  Oids parents;
  for (const Object& object : sides.source.objects) {
    const Object* old = look_up(recorded, object.handle);
    if (object.kind != "parent" || (old != nullptr && old->digest == object.digest)) continue;
    attached.insert(object.relation);
    parents.insert(sides.source.relation(object.relation)->parents.front());
  }
  for (const Oid& leaf : sides.source.leaves()) {
    for (const Relation* each : sides.source.ancestry(*sides.source.relation(leaf))) {
      if (attached.contains(each->oid) || (each->is_default_partition && parents.contains(each->parents.front()))) {
        changes.to_copy.insert(leaf);
      }
    }
  }
}

}  // namespace

void compare_relations(const Inventories& sides, const Oids& unfinished, Changes& changes) {
  const auto recorded = sides.recorded.by_place();
  const auto present = sides.target.by_place();
  for (const auto& [oid, old] : sides.recorded.relations) {
    if (old.is_table() && sides.source.relation(oid) == nullptr && present.contains(old.place())) {
      changes.dropped.push_back(old.place());
    }
  }
  for (const auto& [oid, now] : sides.source.relations) {
    const Relation* namesake = look_up(recorded, now.place());
    if (!now.is_table()) {
      bring_view(now, namesake, changes);
      continue;
    }
    const Relation* old = sides.recorded.relation(oid);
    // A partition is read under its parent's policy.
    if (old == nullptr && !now.is_partition) changes.brought.insert(now.place());
    const Relation* here = old == nullptr ? nullptr : look_up(present, old->place());
    if (old != nullptr && here == nullptr && namesake == nullptr) here = look_up(present, now.place());
    if (old != nullptr && old->place() != now.place()) changes.renamed[old->place()] = now.place();
    if (here != nullptr) TableComparison(sides, *old, *here, changes).run(unfinished.contains(oid));
    if (now.holds_rows() && here == nullptr) changes.to_copy.insert(oid);
    if (namesake == nullptr || namesake->oid == oid) continue;
    // Changes go by name, so those for this table may have reached the one that had its name.
    for (const Relation* each : {&now, sides.source.relation(namesake->oid)}) {
      if (each != nullptr && each->holds_rows()) changes.to_copy.insert(each->oid);
    }
  }
  copy_what_is_attached(sides, changes);
}

}  // namespace copilot_guard::cli::replica
