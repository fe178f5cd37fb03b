-- An invented bank. Each restricted string contains "xyzzy".
CREATE EXTENSION copilot_guard;
CREATE EXTENSION citext;
CREATE DOMAIN address AS varchar(16) CHECK (VALUE LIKE '%@%');

CREATE TABLE clients (id int PRIMARY KEY, city text, name text, email address, note varchar(9) NOT NULL, income int,
                      born date, profile jsonb);
INSERT INTO clients
SELECT n, 'city ' || n % 3, 'Xyzzy ' || n % 10, CASE WHEN n < 12 THEN 'xyzzy' || n % 8 || '@m' || n % 2 || '.test' END,
       'xyzzy-' || n, 1000 * n, date '1980-03-04' + 200 * n, jsonb_build_object('tier', n % 2, 'ssn', 'xyzzy')
FROM generate_series(1, 12) n;
CREATE INDEX ON clients (email);
CREATE TABLE leads (id int, email text, source text);
INSERT INTO leads SELECT n, 'xyzzy' || n + 4 || '@m' || n % 2 || '.test', 'fair' FROM generate_series(1, 6) n;
CREATE TABLE loans (id int PRIMARY KEY, client_id int, amount int);
INSERT INTO loans SELECT n, 1 + n * n % 13, 10 * n FROM generate_series(1, 30) n;

SELECT copilot_guard.restrict_column('clients', 'name', class => 'person'),
       copilot_guard.restrict_column('clients', 'email', class => 'contact'),
       copilot_guard.restrict_column('leads', 'email', class => 'contact'),
       copilot_guard.restrict_column('clients', 'note'),
       copilot_guard.restrict_column('clients', 'income', class => 'pay'),
       copilot_guard.restrict_column('clients', 'born', class => 'partial',
                                     mask => 'make_date(extract(year FROM VALUE)::int, 1, 1)'),
       copilot_guard.restrict_column('clients', 'profile', class => 'partial', mask => $$VALUE - 'ssn'$$,
                                     mask_use => 'any');
