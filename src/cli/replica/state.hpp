// What the target remembers between commands.
#pragma once

#include "cli/replica/inventory.hpp"

namespace copilot_guard::cli::replica {

struct Skips {
  std::set<std::string> tables;  // as typed: schema.table or schema.*
  std::set<std::string> extensions;
  Oids matched;  // so that a skipped table stays so under a new name
};

struct State {
  std::string name;        // of the publication, the slot and the subscription; empty before the first `create`
  std::string copy_slots;  // a pattern for the slots that the subscription takes while it copies a table
  std::string source_id;
  bool is_live = false;       // `create` finished, and no `drop` followed
  bool was_complete = false;  // the tables have held the source's rows at some time
  Skips skips;
  Inventory inventory;             // the source's, as the target's schema now has it
  Oids to_copy;                    // tables of the source whose copy has yet to start
  std::vector<std::string> sinks;  // statements that remove what only lets old changes pass

  std::map<Place, std::string> own_labels;  // of tables that are closed for their copy
  std::set<Place> kept;                     // restricted by a label that a change of schema brought there
  std::set<std::string> outdated;           // the policy file's names of what the source has renamed or dropped
};

State load_state(Session& target);
void save_state(Session& target, const State& state);

}  // namespace copilot_guard::cli::replica
