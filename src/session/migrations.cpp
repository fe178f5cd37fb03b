#include "session/migrations.hpp"

#include <variant>

#include "analysis/descent.hpp"
#include "pg/dependents.hpp"
#include "policy/label_index.hpp"
#include "session/carried_labels.hpp"
#include "session/changes.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "utils/snapmgr.h"
}

namespace copilot_guard::session {
namespace {

struct Created {
  ObjectAddress object;
};
struct Altered {
  ObjectAddress object;
  policy::ObjectName name;
};
// Labels whose names are free, or may have been taken since.
struct Dropped {
  std::vector<policy::NamedLabel> labels;
};
struct TableRows {
  Oid table;
  analysis::Restrictions restrictions;
};
struct ViewRows {
  Oid view;
  std::map<int, analysis::Source> sources;
};

struct NewExtension {
  Oid extension;
};
// It has what was looked at forgotten when the command ends.
struct Nothing {};

struct Note {
  SubTransactionId subtransaction;
  // They are settled in this order, as each kind can bring back what a later one would find missing.
  std::variant<Altered, Dropped, Created, NewExtension, TableRows, ViewRows, Nothing> about;
};

struct Migration {
  std::vector<Note> notes;
  // What has been looked at since notes were last settled. It keeps a command on many partitions linear.
  std::set<Oid> tables_seen;
  analysis::StoredReaders readers;
} migration;

// `pg_restore --clean` drops the extension and creates it again, in one session.
std::vector<policy::NamedLabel> names_of_dropped_extension;

void keep_first_notes(std::size_t count) {
  migration.notes.erase(migration.notes.begin() + static_cast<std::ptrdiff_t>(count), migration.notes.end());
  migration.tables_seen.clear();
  migration.readers = {};
  open_notes = count;
}

// Another extension may change the catalogs with no command around it.
void settle_before_commit(XactEvent event, void* /*unused*/) {
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
    if (open_notes > 0) pg::enter([] { settle_notes_from(0); });
  } else if (open_notes > 0) {
    keep_first_notes(0);
  }
}

void drop_undone_notes(SubXactEvent event, SubTransactionId own, SubTransactionId /*parent*/, void* /*unused*/) {
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  std::size_t count = open_notes;
  while (count > 0 && migration.notes[count - 1].subtransaction >= own) --count;
  if (count < open_notes) keep_first_notes(count);
}

void take_note(decltype(Note::about) about) {
  [[maybe_unused]] static const bool follows_transactions = pg::call([] {
    RegisterXactCallback(settle_before_commit, nullptr);
    RegisterSubXactCallback(drop_undone_notes, nullptr);
    return true;
  });
  migration.notes.push_back({GetCurrentSubTransactionId(), std::move(about)});
  open_notes = migration.notes.size();
}

// Those of the object and of its columns, as they would be named if it were called `name`.
std::vector<policy::NamedLabel> restricted_names(const ObjectAddress& object, const policy::ObjectName& name) {
  std::vector<policy::NamedLabel> found;
  if (!policy::has_labels(object.classId, object.objectId)) return found;
  for (auto& [number, text] : policy::stored_labels(object.classId, object.objectId)) {
    if (object.objectSubId != 0 && number != object.objectSubId) continue;
    const policy::DataLabel label = policy::stored_data_label(text.c_str());
    if (label.word != policy::Label::restricted || label.restriction.ends_at_refresh) continue;
    const auto column = policy::name_of({object.classId, object.objectId, number});
    if (!column) continue;
    found.push_back(
        {number == object.objectSubId ? name : policy::ObjectName{name.schema, name.relation, column->column},
         std::move(text)});
  }
  return found;
}

void claim_remembered(const policy::ObjectName& name) {
  if (!name.relation.empty() && !policy::has_remembered_names(name)) return;
  for (const policy::NamedLabel& entry : policy::remembered_within(name)) {
    if (policy::holder_of(entry.name)) restrict_name(entry);
  }
}

// A relation that leaves a restricted schema takes its rows along.
void keep_schema_restriction(const ObjectAddress& relation, const std::string& former_schema) {
  const auto schema = policy::holder_of({former_schema});
  if (!schema || !policy::has_labels(NamespaceRelationId, schema->objectId)) return;
  const policy::DataLabel label = policy::schema_label(schema->objectId);
  if (label.word == policy::Label::restricted) keep_table_restricted(relation.objectId, {{0, label.restriction}});
}

// What has held a name without getting its label, as policy::relation_labels allows for, gets it on leaving.
void take_along_remembered(const Altered& note, const policy::ObjectName& name) {
  if (!policy::has_remembered_names(note.name)) return;
  for (const policy::NamedLabel& entry : policy::remembered_within(note.name)) {
    const std::string& column = name.column.empty() ? entry.name.column : name.column;
    if (const auto holder = policy::holder_of({name.schema, name.relation, column}))
      give_name_its_label(*holder, entry.label);
  }
}

void settle(const Altered& note) {
  const std::optional<policy::ObjectName> name = policy::name_of(note.object);
  if (!name || *name == note.name) return;
  if (note.object.classId == RelationRelationId) take_along_remembered(note, *name);
  std::vector<policy::NamedLabel> left = restricted_names(note.object, note.name);
  if (note.object.classId == NamespaceRelationId) {
    for (const Oid relation : pg::relations_in_schema(note.object.objectId)) {
      const ObjectAddress inside{RelationRelationId, relation, 0};
      if (const auto own = policy::has_labels(RelationRelationId, relation) ? policy::name_of(inside) : std::nullopt)
        std::ranges::move(restricted_names(inside, {note.name.schema, own->relation}), std::back_inserter(left));
    }
  } else if (name->schema != note.name.schema) {
    keep_schema_restriction(note.object, note.name.schema);
  }
  for (const policy::NamedLabel& entry : left) restrict_name(entry);
  claim_remembered(*name);
}

void settle(const Dropped& note) {
  for (const policy::NamedLabel& entry : note.labels) restrict_name(entry);
}

void settle(const Created& note) {
  if (const auto name = policy::name_of(note.object)) claim_remembered(*name);
}

void settle(const NewExtension& note) {
  const bool is_ours = pg::call([&] { return get_extension_oid(policy::kProvider, true); }) == note.extension;
  if (is_ours) settle(Dropped{names_of_dropped_extension});
}

void settle(const Nothing& /*note*/) {}

void settle(const TableRows& note) {
  keep_table_restricted(note.table, note.restrictions);
}

void settle(const ViewRows& note) {
  keep_view_restricted(note.view, note.sources);
}

}  // namespace

void note_created(const ObjectAddress& object) {
  if (object.classId == RelationRelationId) {
    // The command may have waited for the transaction that freed the name.
    pg::call(AcceptInvalidationMessages);
    const auto relation = policy::name_of_open(object.objectId);
    if (!relation || !policy::has_remembered_names(*relation)) return;
  }
  take_note(Created{object});
}

void note_altered(const ObjectAddress& object) {
  if (auto name = policy::name_of(object)) take_note(Altered{object, std::move(*name)});
}

void note_dropped(const ObjectAddress& object) {
  if (!policy::has_labels(object.classId, object.objectId)) return;
  // This also outdates the label index if a rollback brings the labels back.
  outdate_all_verdicts();
  if (const auto name = policy::name_of(object)) take_note(Dropped{restricted_names(object, *name)});
}

void note_rows_of(Oid table) {
  if (migration.tables_seen.contains(table)) return;
  take_note(Nothing{});
  for (const Oid member : analysis::with_descendants(table)) {
    if (!migration.tables_seen.insert(member).second) continue;
    analysis::Restrictions restrictions = analysis::restrictions_on_rows(member);
    if (restrictions.empty() && !policy::has_labels(RelationRelationId, member)) continue;
    take_note(TableRows{member, std::move(restrictions)});
    note_readers_of(RelationRelationId, member);
  }
}

void note_readers_of(Oid catalog, Oid object) {
  take_note(Nothing{});
  for (const Oid reader : migration.readers.of(catalog, object)) {
    if (pg::may_have_parents(reader)) {
      note_rows_of(reader);
    } else if (auto sources = analysis::sources_of_stored_view(reader); !sources.empty()) {
      take_note(ViewRows{reader, std::move(sources)});
    }
  }
}

void note_extension_dropped() {
  outdate_all_verdicts();
  names_of_dropped_extension = policy::remembered_within({});
}

void note_extension_created(Oid extension) {
  if (!names_of_dropped_extension.empty()) take_note(NewExtension{extension});
}

void settle_notes_from(std::size_t first) {
  std::vector<Note> notes(std::make_move_iterator(migration.notes.begin() + static_cast<std::ptrdiff_t>(first)),
                          std::make_move_iterator(migration.notes.end()));
  keep_first_notes(first);
  if (std::ranges::all_of(notes, [](const Note& note) { return std::holds_alternative<Nothing>(note.about); })) return;
  if (notes.size() > 1) std::ranges::stable_sort(notes, {}, [](const Note& note) { return note.about.index(); });
  // A long label needs a snapshot, and none is left at a commit or after DETACH CONCURRENTLY.
  const bool needs_snapshot = !ActiveSnapshotSet();
  pg::call([&] {
    CommandCounterIncrement();
    AcceptInvalidationMessages();
    if (needs_snapshot) PushActiveSnapshot(GetTransactionSnapshot());
  });
  for (const Note& note : notes) {
    pg::check_interrupts_and_stack();
    std::visit([](const auto& about) { settle(about); }, note.about);
  }
  if (needs_snapshot) pg::call(PopActiveSnapshot);
}

void finish_refresh(Oid materialized_view) {
  if (!policy::has_labels(RelationRelationId, materialized_view)) return;
  std::vector<int> ended;
  for (const auto& [number, text] : policy::stored_labels(RelationRelationId, materialized_view)) {
    if (policy::stored_data_label(text.c_str()).restriction.ends_at_refresh) ended.push_back(number);
  }
  if (ended.empty()) return;
  // Other materialized views may have been filled from the old rows.
  const std::size_t first = open_notes;
  note_readers_of(RelationRelationId, materialized_view);
  for (const int number : ended) store_label({RelationRelationId, materialized_view, number}, nullptr);
  settle_notes_from(first);
}

void restrict_name(const policy::NamedLabel& entry) {
  outdate_all_verdicts();
  const std::optional<ObjectAddress> holder = policy::holder_of(entry.name);
  if (!holder) return policy::remember(entry);
  policy::forget(entry.name);
  give_name_its_label(*holder, entry.label);
}

}  // namespace copilot_guard::session
