-- A restriction follows the data, and leaves the columns beside it usable.
\set VERBOSITY terse
SELECT current_user AS admin \gset
CREATE ROLE regress_lineage LOGIN IN ROLE pg_read_all_data;
CREATE TABLE stays (night int, room int, card text, issuer text GENERATED ALWAYS AS (left(card, 1)) STORED)
    PARTITION BY RANGE (night);
CREATE TABLE early_stays PARTITION OF stays FOR VALUES FROM (1) TO (10);
INSERT INTO stays VALUES (1, 101, '4111'), (2, 102, NULL);
CREATE VIEW bills AS SELECT room, upper(card) AS paid_with, right(card, 2) AS ending FROM stays WHERE card IS NOT NULL;
CREATE MATERIALIZED VIEW ledger AS SELECT room, paid_with AS account FROM bills;
CREATE FUNCTION card_of(int) RETURNS text STABLE RETURN (SELECT card FROM stays WHERE room = $1);
CREATE FUNCTION has_paid(int) RETURNS boolean STABLE RETURN card_of($1) IS NOT NULL;
SELECT copilot_guard.guard_role('regress_lineage'), copilot_guard.restrict_column('stays', 'card');
SECURITY LABEL FOR copilot_guard ON COLUMN bills.ending IS 'allowed';
SECURITY LABEL FOR copilot_guard ON FUNCTION has_paid IS 'trusted';

\c - regress_lineage
SELECT room FROM stays ORDER BY card;
SELECT to_jsonb(s) FROM stays AS s;
SELECT issuer FROM stays;
SELECT card FROM early_stays;
SELECT paid_with FROM bills;
SELECT account FROM ledger;
SELECT card_of(101);

WITH everything AS (SELECT * FROM early_stays) SELECT room, has_paid(room) FROM everything ORDER BY night;
SELECT room, ending FROM bills WHERE EXISTS (SELECT * FROM ledger);

-- The dry run gives the same verdict, and the columns behind it.
SELECT answer -> 'allowed' AS allowed, answer -> 'columns' AS columns, answer #> '{violations, 0, object}' AS object
FROM unnest(ARRAY['SELECT account FROM ledger', 'SELECT room FROM ledger']) AS sql,
     copilot_guard.check_query(sql) AS answer;

\c - :admin
DROP FUNCTION has_paid, card_of;
DROP MATERIALIZED VIEW ledger;
DROP VIEW bills;
DROP TABLE stays;
DROP ROLE regress_lineage;
