// Reading and validating the security labels that hold the policy.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "pg/boundary.hpp"
#include "policy/policy.hpp"

extern "C" {
#include "catalog/objectaddress.h"
}

namespace copilot_guard::policy {

inline constexpr const char* kProvider = "copilot_guard";
inline constexpr const char* kEndUserSetting = "copilot_guard.end_user";
inline constexpr const char* kOwnSchema = "copilot_guard";

// A label that this release does not know reads as the strictest one for its kind of object.
enum class Label { none, restricted, allowed, trusted, denied };

struct DataLabel {
  Label word = Label::none;
  Restriction restriction = {};
};

// Labels' texts by catalog and object, and then by column number.
using LabelSet = std::map<std::pair<Oid, Oid>, std::map<int, std::string>>;

// While it is set, it stands in for this database's labels. What is worked out meanwhile must not be kept.
extern const LabelSet* supposed_labels;

// All that is in force, by column number; 0 is the relation itself.
std::map<int, DataLabel> relation_labels(Oid relation);
// The labels of a relation or schema, as they are stored.
std::map<int, std::string> stored_labels(Oid catalog, Oid object);
// All that have a label, on themselves or on a column. The list may hold repeats.
std::vector<Oid> labelled_objects(Oid catalog);
DataLabel schema_label(Oid schema);
Label function_label(Oid function);

// Throws if the label is JSON that this release cannot read.
DataLabel read_data_label(const char* text);

// The same for a label that is stored. It never throws: all but 'allowed' restricts.
DataLabel stored_data_label(const char* text);
std::string label_for(const Restriction& restriction);

// Makes `restriction` one that gives no role more than it did, or than `other` does.
void tighten(std::optional<Restriction>& restriction, const Restriction& other);

// Empty if the role is not guarded.
std::optional<std::string> role_label(Oid role);

// Throws if the label cannot be read as a policy.
Policy stored_policy(const std::string& label);

// Throws unless the current user may give the object this label. A null label is a removal.
void check_label(const ObjectAddress& object, const char* label);

}  // namespace copilot_guard::policy
