// The publication, the slots and the subscription. All have the replica's name.
#pragma once

#include "cli/replica/replica.hpp"

namespace copilot_guard::cli::replica {

// Why the target's server cannot open a replication connection to the source. It changes nothing.
std::optional<std::string> probe_connection(Replica& replica);

bool is_subscribed(Session& target, const State& state);

// Whether the subscription, its publication and a slot that still has its WAL are all there.
bool can_resume(Replica& replica);

// The source's tables in the publication.
Oids published_tables(Replica& replica);

// The target's tables in the subscription, and whether the copy of each is done.
std::map<Place, bool> subscribed_tables(Session& target, const State& state);

// Stops the subscription, and returns once its slot is free.
void pause(Replica& replica);

// Publishes all tables of the state's inventory and subscribes, with a new slot.
void subscribe(Replica& replica);

// Goes on from the slot, and starts the copy of the state's `to_copy`.
void resume(Replica& replica);

// Takes these tables of the source out of the publication.
void withdraw(Replica& replica, const Oids& tables);

// Leaves the source alone, so it works while that is down and inside a transaction.
void drop_subscription(Session& target, State& state);

// Statements for the source that remove the slots and the publication.
std::vector<std::string> source_removal(const State& state);
void clear_source(Session& source, const State& state);

}  // namespace copilot_guard::cli::replica
