#include "rules/column_messages.hpp"

#include <algorithm>
#include <map>

#include "pg/catalog.hpp"

namespace copilot_guard::rules {
namespace {

using analysis::ColumnLineage;
using analysis::RelationLineage;
using policy::Treatment;

// What is left of an error's 1 KiB for lists of names.
constexpr std::size_t kRoomForNames = 780;

// Columns by relation, in the order in which they were met.
class Columns {
 public:
  void add(const RestrictedColumn& one) {
    auto group = std::ranges::find(groups_, one.relation, &Group::relation);
    if (group == groups_.end()) group = groups_.insert(group, {one.relation, {}});
    group->names.push_back(in_quotes(one.column->name));
    ++count_;
  }

  std::string subject(std::size_t room) const {
    std::string text;
    for (const Group& group : groups_) {
      text += std::string(text.empty() ? "" : " and ") + (group.names.size() > 1 ? "columns " : "column ") +
              listing(group.names, room / groups_.size()) + " of " + in_quotes(group.relation->name);
    }
    return text;
  }

  std::string advice(std::size_t room, bool may_replace) const {
    std::string text;
    for (const Group& group : groups_) {
      std::vector<std::string> usable;
      group.relation->for_columns(0, [&](const ColumnLineage& column) {
        if (!column.restricted() || (may_replace && column.treatment() > Treatment::hide))
          usable.push_back(pg::quoted_identifier(column.name));
      });
      text += "; " + (groups_.size() > 1 ? "for " + in_quotes(group.relation->name) + ", " : "") +
              (usable.empty() ? "answer without this relation"
                              : "select only " + listing(usable, std::min<std::size_t>(room / groups_.size(), 600)));
    }
    return text;
  }

  bool empty() const { return count_ == 0; }
  bool several() const { return count_ > 1; }

 private:
  struct Group {
    const RelationLineage* relation;
    std::vector<std::string> names;
  };
  std::vector<Group> groups_;
  std::size_t count_ = 0;
};

const char* what_may_be_done(const analysis::Replacement& replacement) {
  if (replacement.treatment == Treatment::pseudonym) {
    return "A pseudonym may be selected, counted, grouped by, tested for NULL, sorted by after another key, and "
           "compared "
           "by =, <> or IN with a token (p_...) or a pseudonym of its class. For anything else use another column, "
           "such as an id";
  }
  if (replacement.treatment == Treatment::mask)
    return "A masked column may only be selected or grouped by. For anything else use another column";
  return replacement.is_string
             ? "A hidden column may only be selected. For anything else use another column, such as an id"
             : "A hidden column of this type may only be selected with all the others, as by *. Leave it out";
}

const char* state_of(Treatment treatment, bool several) {
  if (treatment == Treatment::pseudonym) return several ? " are pseudonyms" : " is a pseudonym";
  if (treatment == Treatment::mask) return several ? " are masked" : " is masked";
  return several ? " are hidden" : " is hidden";
}

}  // namespace

std::string message_for(const std::vector<Misuse>& misuses, bool may_replace) {
  Columns refused;
  struct Kind {
    const Misuse* first;
    Columns columns;
  };
  std::map<std::string_view, Kind> replaced;
  for (const Misuse& misuse : misuses) {
    Columns& columns =
        misuse.replacement == nullptr
            ? refused
            : replaced.try_emplace(what_may_be_done(*misuse.replacement), Kind{&misuse, {}}).first->second.columns;
    columns.add(misuse.of);
  }
  const std::size_t room = kRoomForNames / (3 * replaced.size() + 1);
  std::string explained;
  for (const auto& [permitted, kind] : replaced) {
    explained += (explained.empty() && refused.empty() ? "" : ". Also, ") + kind.columns.subject(room) +
                 state_of(kind.first->replacement->treatment, kind.columns.several()) +
                 ", and the answer would be wrong with " + in_quotes(kind.first->of.column->name) + " " +
                 kind.first->use + ". " + std::string(permitted);
  }
  if (refused.empty()) return explained;
  const std::string subject = refused.subject(room);
  return subject + (refused.several() ? " are restricted" : " is restricted") +
         refused.advice(kRoomForNames - std::min(kRoomForNames, subject.size() + explained.size()), may_replace) +
         explained;
}

std::string notice_of(const Replacements& replacements) {
  std::vector<std::string> names;
  names.reserve(replacements.columns.size());
  for (const Replacements::Column& column : replacements.columns)
    names.push_back(column.name + " (" + name_of(column.treatment) + ")");
  std::string notice(text::kMessagePrefix);
  return notice.append("masked]: the real values of these columns are replaced: ").append(listing(names, 4000));
}

}  // namespace copilot_guard::rules
