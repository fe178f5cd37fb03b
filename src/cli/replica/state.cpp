#include "cli/replica/state.hpp"

#include "cli/replica/serial.hpp"

namespace copilot_guard::cli::replica {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Skips, tables, extensions, matched)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(State, name, copy_slots, source_id, is_live, was_complete, skips, inventory, to_copy,
                                   sinks, own_labels, kept, outdated)

State load_state(Session& target) {
  const std::string text = target.value("SELECT state FROM copilot_guard._replica");
  return text.empty() ? State() : Json::parse(text).get<State>();
}

void save_state(Session& target, const State& state) {
  target.rows("INSERT INTO copilot_guard._replica (state) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET state = $1",
              {Json(state).dump()});
}

}  // namespace copilot_guard::cli::replica
