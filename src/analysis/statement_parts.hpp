// What a raw or analysed statement wraps.
#pragma once

#include "pg/boundary.hpp"

namespace copilot_guard::analysis {

// What EXPLAIN, DECLARE, PREPARE and a COPY to the client wrap, at any depth; otherwise the statement itself.
const Node* innermost_statement(const Node* statement);

// Null for any statement but COPY ... TO STDOUT.
const CopyStmt* copy_to_client(const Node* statement);

bool explain_option(const ExplainStmt* explain, const char* name, bool by_default);

// For a PREPARE of a SELECT.
bool takes_parameters(const PrepareStmt* prepare);

// The arguments of an EXECUTE, which are in no tree that the planner sees, as a query that selects them.
// Null if the statement is no EXECUTE, bare or under EXPLAIN, or has no arguments.
const Query* execute_arguments(const Node* statement, const char* source);

}  // namespace copilot_guard::analysis
