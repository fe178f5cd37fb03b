\ir ../../shop/01-schema.sql
\ir ../../shop/02-data.sql

UPDATE customers SET email = 'canary-91c2@example.test' WHERE id = 42;

REVOKE CREATE ON SCHEMA public FROM PUBLIC;
CREATE ROLE reader LOGIN;
GRANT SELECT ON products, orders, order_items TO reader;
GRANT SELECT (id, name, country, joined_on) ON customers TO reader;
-- The mistake: this view is built from the address that the grant above withholds.
GRANT SELECT ON newsletter TO reader;
