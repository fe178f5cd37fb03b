#include "cli/replica/survey.hpp"

#include <fmt/core.h>

#include "cli/replica/closing.hpp"
#include "cli/replica/progress.hpp"
#include "cli/replica/subscription.hpp"

namespace copilot_guard::cli::replica {

Survey::Survey(Replica& replica, const Skips& skips) {
  replica.source.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  lsn = current_lsn(replica.source);
  scope = read_scope(replica.source, replica.target, skips);
  inventories.recorded = replica.state.inventory;
  inventories.source = read_inventory(replica.source, scope.roles, scope.left_out);
  inventories.target = read_inventory(replica.target, scope.target_roles());

  const Oids published = published_tables(replica);
  const std::map<Place, bool> subscribed = subscribed_tables(replica.target, replica.state);
  const std::set<Place> closed = tables_closed_for_copy(replica.target);
  Oids cut_off;
  for (const Oid& oid : inventories.recorded.leaves()) {
    if (inventories.source.relation(oid) == nullptr) continue;
    const Place place = inventories.recorded.relation(oid)->place();
    const bool is_subscribed =
        subscribed.contains(place) || subscribed.contains(inventories.source.relation(oid)->place());
    if (!published.contains(oid) || !is_subscribed || replica.state.to_copy.contains(oid)) cut_off.insert(oid);
    if (closed.contains(place)) unfinished.insert(oid);
  }
  changes = compare(inventories, unfinished);
  for (const Oid& oid : cut_off) {
    changes.to_copy.insert(oid);
    changes.drift.push_back(
        fmt::format("table {} is not being replicated", shown(inventories.source.relation(oid)->sql())));
  }
}

}  // namespace copilot_guard::cli::replica
