-- More for the report to show: what a shop's analysts build on its tables, and a second role that is still observed.
ALTER TABLE customers ADD email_key text GENERATED ALWAYS AS (lower(email)) STORED;
CREATE VIEW newsletter_queue AS SELECT recipient, country FROM newsletter;

CREATE FUNCTION provider_of(address text) RETURNS text IMMUTABLE RETURN split_part(address, '@', 2);
CREATE VIEW customer_providers AS SELECT id, provider_of(email) AS provider FROM customers;
SECURITY LABEL FOR copilot_guard ON COLUMN customer_providers.provider IS 'allowed';
CREATE VIEW provider_shares AS SELECT provider, count(*) AS customers FROM customer_providers GROUP BY 1;

CREATE FUNCTION can_be_called(customer integer) RETURNS boolean STABLE
    RETURN (SELECT phone IS NOT NULL FROM customers WHERE id = customer);
SECURITY LABEL FOR copilot_guard ON FUNCTION can_be_called IS 'trusted';
CREATE VIEW reachable_customers AS SELECT id, country FROM customers WHERE phone IS NOT NULL;

CREATE TABLE staff (id integer PRIMARY KEY, team text, salary numeric);

CREATE ROLE support_bot LOGIN;
GRANT SELECT ON customers, orders, customer_providers TO support_bot;
SELECT copilot_guard.guard_role('support_bot', '{"mode": "observe", "record_reads": true}');
