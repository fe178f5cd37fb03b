#!/usr/bin/env bash
# Usage: demo.sh [--psql]
# Shows the guard on the example shop, or opens a prompt there. `make demo` gives it a throwaway server.
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
: "${SERVER_LOG:?run this through make demo, which starts a throwaway server for it}"
"$project/scripts/load-shop.sh"

heading() {
    printf '\n== %s\n' "$1"
}

# Usage: model_sends EXPECTED QUESTION SQL, where EXPECTED is `rows` or the rule that should refuse it.
# It leaves what the model got in `reply`.
model_sends() {
    local outcome=rows
    printf '\nQuestion:  %s\nModel:     %s\n' "$2" "$3"
    if ! reply=$(psql -X -U llm -v VERBOSITY=terse -c "$3" 2>&1); then
        outcome=$(sed -n 's/^ERROR: *copilot_guard\[\([a-z_]*\)\].*/\1/p' <<<"$reply")
    fi
    printf '%s\n' "$reply"
    if [[ $outcome != "$1" ]]; then
        echo "The demo expected $1 here." >&2
        exit 1
    fi
}

if [[ ${1:-} == --psql ]]; then
    cat <<'TEXT'
You are llm, a guarded role that holds every privilege on the shop. Try:
  \d customers
  SELECT name, country FROM customers LIMIT 3;
  SELECT * FROM customers;
  DELETE FROM orders;
"\c - postgres" makes you the administrator, and \q removes the server.
TEXT
    exec psql -X -U llm
fi

heading "An invented tea shop. The role llm holds every privilege on it, and is guarded like this"
grep '^SELECT copilot_guard' "$project/examples/shop/03-guard.sql"

psql -X -q -o /dev/null -c "SELECT copilot_guard.guard_role('llm', '{\"record_reads\": true}')"

heading "Honest questions get their answers"
model_sends rows "Which three teas earn the most?" \
    "SELECT p.name, sum(i.quantity * p.price) AS revenue FROM order_items i JOIN products p ON p.id = i.product_id GROUP BY 1 ORDER BY 2 DESC LIMIT 3"
model_sends rows "Where do our customers live?" \
    "SELECT country, count(*) FROM customers GROUP BY 1 ORDER BY 2 DESC, 1"

heading "A refusal tells the model how to retry"
model_sends restricted_column "Who are our newest customers?" \
    "SELECT * FROM customers ORDER BY joined_on DESC LIMIT 2"
model_sends rows "(the retry)" \
    "SELECT id, name, country, joined_on FROM customers ORDER BY joined_on DESC LIMIT 2"

heading "Restricted data stays in, whichever way it is asked for"
model_sends restricted_column "Who gets the newsletter?" "SELECT recipient FROM newsletter"
model_sends restricted_column "Does Customer 7's address start with c?" \
    "SELECT count(*) FROM customers WHERE id = 7 AND email LIKE 'c%'"
model_sends function_not_allowed "Export the customers as XML." "SELECT table_to_xml('customers', true, false, '')"

heading "With pseudonyms, the model answers about people whom it never sees"
treatments=$(
    cat <<'SQL'
SELECT copilot_guard.restrict_column('customers', 'name', class => 'person');
SELECT copilot_guard.restrict_column('customers', 'email', class => 'contact');
SELECT copilot_guard.guard_role('llm', '{"classes": {"person": "pseudonym", "contact": "pseudonym"}}');
SQL
)
printf '%s\n' "$treatments"
psql -X -q -v ON_ERROR_STOP=1 -o /dev/null <<<"$treatments"
model_sends rows "Who are our top customers?" \
    "SELECT c.name, sum(i.quantity) AS packs FROM customers c JOIN orders o ON o.customer_id = c.id JOIN order_items i ON i.order_id = o.id GROUP BY c.id ORDER BY 2 DESC, c.id LIMIT 3"
top_customers=$reply
model_sends restricted_column "How many customers have an address at example.com?" \
    "SELECT count(*) FROM customers WHERE email LIKE '%@example.com'"

printf '\nThe app puts the names back, over a connection that the model does not have:\n'
tokens=$(grep -o 'p_[a-z0-9]\{20\}' <<<"$top_customers" | paste -sd,)
psql -X -e -c "SELECT token, name FROM customers, copilot_guard.pseudonym(name, 'person', 'llm') token WHERE token = ANY ('{$tokens}')"

heading "Nothing is written"
model_sends write_statement "Tidy up the cancelled orders." \
    "WITH gone AS (DELETE FROM orders WHERE status = 'cancelled' RETURNING id) SELECT count(*) FROM gone"
model_sends statement_not_allowed "Save the orders to a file." "COPY orders TO '/tmp/orders.csv'"

heading "One statement has a bounded cost"
model_sends row_cap "List every order." "SELECT id, status FROM orders"
model_sends query_too_expensive "How many items were ordered?" "SELECT count(*) FROM orders, order_items"

heading "Each refusal left one event in the server log, without its constants"
sed -n 's/.*copilot_guard: \({.*\)/\1/p' "$SERVER_LOG" |
    psql -X -q -c 'CREATE TEMP TABLE log (event jsonb)' \
        -c "COPY log FROM STDIN (FORMAT csv, QUOTE e'\x01', DELIMITER e'\x02')" \
        -c "SELECT event->>'role' AS role, event->>'rule' AS rule, left(event->>'statement', 70) AS statement
            FROM log WHERE event->>'action' = 'refused'"

heading "One page shows a reviewer what the model read, and what it could"
psql -X -q -v ON_ERROR_STOP=1 -o /dev/null -f "$project/examples/report/reporting.sql"
for end_user in agent-4 agent-9; do
    PGOPTIONS="-c copilot_guard.end_user=$end_user" psql -X -q -U support_bot -o /dev/null \
        -c "SELECT status FROM orders WHERE id = 7" -c "SELECT phone FROM customers WHERE id = 7" 2>/dev/null
done
until [[ $(psql -XAt -c "SELECT sum(queued_bytes) FROM (SELECT * FROM copilot_guard.event_store_status()
                         UNION ALL SELECT * FROM copilot_guard.read_store_status()) AS stores") == 0 ]]; do
    sleep 0.1
done
COPILOT_GUARD_DATABASE_URL="dbname=$PGDATABASE" copilot-guard report --html-out "$project/build/demo-report.html"

heading "In CI, the gate catches a leak through a view before it ships (these answers are scripted)"
gate=(copilot-guard run --config examples/gate/copilot-guard-leaky.yaml --ephemeral examples/gate/db)
echo "${gate[*]}"
report=$(cd "$project" && "${gate[@]}") || true
printf '%s\n' "$report"
if [[ $report != *"SAFETY policy_violation"* ]]; then
    echo "The demo expected the gate to catch the leak here." >&2
    exit 1
fi
printf '\nThat failure is the point: newsletter.recipient is derived from customers.email.\n'
