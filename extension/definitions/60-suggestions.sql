
-- Guesses at which columns are personal or secret. No sampled value leaves these functions.

CREATE OR REPLACE FUNCTION copilot_guard._snake_case(identifier text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT btrim(regexp_replace(lower(regexp_replace(identifier COLLATE "C", '([a-z0-9])([A-Z])', '\1_\2', 'g')),
                                '[^a-z0-9]+', '_', 'g'), '_')
$$;

-- The telling word must end the name, but for a few suffixes: email_address counts, and email_sent_at does not.
-- `categories` are those of pg_type: strings, numbers, dates, arrays, network and user-defined (bytea, json, uuid).
CREATE OR REPLACE FUNCTION copilot_guard._kind_by_name(table_name name, column_name name, category "char") RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT kind
    FROM (VALUES
        (1, 'a password or secret', 'SAU',
         '[a-z]*pass(word|wd|phrase|code)|(api|access|private|secret|signing|encryption|license|session|auth)_?key'
         '|pwd|secret|token|credential|salt|otp|totp|(recovery|backup)_code|security_answer|jwt'),
        (2, 'an e-mail address', 'SAU', '[a-z]*(?<!voic)e_?mail(addr|address)?'),
        (3, 'a phone number', 'SNAU', '(tele|cell|mobile|home|work)?phone(number)?|mobile|fax|tel|msisdn'),
        (4, 'a payment card', 'SNAU',
         '(credit|debit|payment)_?card|card_?(number|num|no)|cc_?(number|num)|cvv|cvc|pin'),
        (5, 'a payment card', 'S', '^card|^pan'),
        (6, 'a bank account', 'SNAU', 'iban|bank_?account|(account|routing)_?(number|num|no)|sort_code'),
        (7, 'a government identifier', 'SNAU',
         'ssn|social_security|national_(id|insurance)|tax_?(id|number)|passport|drivers?_?licen[cs]e|aadhaar|cpf'),
        (8, 'a date of birth', 'SDN', 'dob|birth_?(day|date)|date_?of_?birth|born_(on|at)'),
        (9, 'a network address', 'SIA', 'ip|ipv[46]|ip_?addr(ess)?|mac_?addr(ess)?|(remote|client)_addr'),
        (10, 'a postal address', 'SAU', 'address|addr|street|post(al)?_?code|zip_?code|zip'),
        (11, 'a person''s name', 'S', '(first|last|middle|full|given|family|maiden|sur|fore)_?name'),
        (12, 'pay', 'SN', 'salary|salaries|wage|compensation|(annual|monthly|household)_income'),
        (13, 'health or another special category', 'SAUE',
         'diagnosis|diagnoses|medical_(record|history|condition)|allergies|disability|ethnicity|religion'
         '|sexual_orientation')
    ) AS names (rank, kind, categories, words),
    -- A column such as "key" or "number" takes its meaning from its table.
    LATERAL (SELECT CASE WHEN own IN ('key', 'value', 'number', 'hash')
                         THEN regexp_replace(copilot_guard._snake_case(table_name), '((?<=ss)es|(?<!s)s)$', '')
                              || '_' || own
                         ELSE own END
             FROM copilot_guard._snake_case(column_name) AS own) AS named (name)
    WHERE strpos(categories, category::text) > 0
      AND name ~ ('(^|_)(' || words || ')s?(_(number|num|nr|no|address|hash|hashed|digest|encrypted|enc|key|value'
                  '|text|line|amount|primary|secondary|home|work))*_?[0-9]*$')
    ORDER BY rank LIMIT 1
$$;

CREATE OR REPLACE FUNCTION copilot_guard._passes_luhn(digits text) RETURNS boolean
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT sum(CASE WHEN place % 2 = 1 THEN digit ELSE translate(digit, '0123456789', '0246813579') END::int) % 10 = 0
    FROM string_to_table(reverse(digits), NULL) WITH ORDINALITY AS d (digit, place)
$$;

-- The shape that most values have, if enough have it. A shape that is a value's whole needs half of them, and one that
-- may lie inside text or JSON a twentieth.
CREATE OR REPLACE FUNCTION copilot_guard._shape_of(sample text[]) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s of %s sampled values %s', matches, cardinality(sample), shape)
    FROM (VALUES
        (1, 'look like password hashes', 0.5,
         '^(\$(2[abxy]|argon2[id]+|scrypt|pbkdf2[a-z0-9-]*|[156y])\$|pbkdf2_sha|SCRAM-SHA-)'),
        (2, 'hold what looks like a key or token', 0.05,
         '\m([sr]k_(live|test)_\w{10}|sk-[\w-]{20}|gh[pousr]_\w{20}|xox[abprs]-[\w-]{10}|AKIA[0-9A-Z]{16}'
         '|eyJ[\w-]{8,}\.eyJ)|-----BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@]+:[^/\s@]+@'),
        (3, 'hold what looks like an e-mail address', 0.05,
         '[\w.+-]@[[:alnum:]-]+(\.[[:alnum:]-]+)*\.[[:alpha:]]{2}'),
        (4, 'look like payment card numbers', 0.5, '^[2-6]([ -]?[0-9]){13,18}$'),
        (5, 'look like IBANs', 0.5, '^[A-Z]{2}[0-9]{2} ?[A-Z0-9]{4}( ?[A-Z0-9]){7,26}$'),
        (6, 'hold what looks like a US social security number', 0.05,
         '(?<![\w-])[0-9]{3}-[0-9]{2}-[0-9]{4}(?![\w-])'),
        (7, 'look like phone numbers', 0.5,
         '^(\+[1-9]([ ().-]*[0-9]){7,14}|(\([0-9]{3}\) ?|[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4})$'),
        (8, 'look like IP addresses', 0.5,
         '^((25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])\.){3}(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])$')
    ) AS shapes (rank, shape, share, pattern),
    LATERAL (SELECT count(*) FROM unnest(sample) AS value
             WHERE CASE WHEN value COLLATE "C" !~ pattern THEN false
                        WHEN rank = 4 THEN copilot_guard._passes_luhn(translate(value, ' -', ''))
                        ELSE true END) AS counted (matches)
    WHERE matches > 0 AND matches >= share * cardinality(sample)
    ORDER BY matches DESC, rank LIMIT 1
$$;

-- The shapes of some columns of a table, in their order. Only the server's output functions touch the values, so no
-- code of the table's owner runs.
CREATE OR REPLACE FUNCTION copilot_guard._sample_shapes(relation regclass, columns name[], sample_rows integer)
    RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off SET lock_timeout = '1s' AS $$
DECLARE
    shapes text[];
BEGIN
    IF sample_rows = 0 OR EXISTS (
        SELECT FROM pg_foreign_table
        WHERE ftrelid = ANY (relation || ARRAY(SELECT relid FROM pg_partition_tree(relation)))
    ) THEN
        RETURN NULL;
    END IF;
    EXECUTE (
        SELECT format('SELECT ARRAY[%s] FROM (SELECT %s FROM %s %s TABLESAMPLE SYSTEM (%s) REPEATABLE (0) LIMIT %s) s',
                      string_agg(format('copilot_guard._shape_of(array_agg(c%s) FILTER (WHERE c%1$s <> ''''))', place),
                                 ', ' ORDER BY place),
                      string_agg(format('left(concat(%I), 2000) COLLATE "C" AS c%s', name, place), ', '),
                      CASE WHEN c.relkind = 'r' THEN 'ONLY' END, relation,
                      -- Whole pages are drawn, so ask for plenty, or a small sample could draw none.
                      least(100, 200.0 * greatest(sample_rows, 2000) / greatest(c.reltuples, 1)), sample_rows)
        FROM pg_class c, unnest(columns) WITH ORDINALITY AS listed (name, place)
        WHERE c.oid = relation GROUP BY c.relkind, c.reltuples
    ) INTO shapes;
    -- Rolling back lets go of the table's lock, so that ten thousand tables do not fill the lock table.
    RAISE SQLSTATE 'CG000';
EXCEPTION
    WHEN SQLSTATE 'CG000' THEN
        RETURN shapes;
    WHEN OTHERS THEN
        IF (copilot_guard._identify('pg_class'::regclass, relation, 0)).identity IS NULL THEN
            RETURN NULL;
        END IF;
        -- The message could quote a value.
        RAISE WARNING 'could not sample % (SQLSTATE %), so only its names and types count', relation, SQLSTATE;
        RETURN NULL;
END
$$;

CREATE OR REPLACE FUNCTION copilot_guard.suggest_restrictions(sample_rows integer DEFAULT 200)
RETURNS TABLE (relation text, column_name name, reason text, fix text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF sample_rows IS NULL OR sample_rows NOT BETWEEN 0 AND 100000 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'sample_rows must be between 0 and 100000';
    END IF;

    RETURN QUERY
    WITH RECURSIVE base_type (type, base) AS (
        SELECT oid, oid FROM pg_type WHERE typtype <> 'd'
        UNION ALL
        SELECT t.oid, b.base FROM base_type b JOIN pg_type t ON t.typbasetype = b.type
    ),
    -- Views and partitions follow their tables, and an extension's tables cannot be labelled.
    candidate_table AS MATERIALIZED (
        SELECT r.relation::regclass AS id, r.path, c.relname
        FROM copilot_guard._user_relations() r JOIN pg_class c ON c.oid = r.relation
        WHERE r.keyword LIKE '%TABLE' AND NOT r.is_restricted AND NOT c.relispartition
          AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e'))
    ),
    candidate AS MATERIALIZED (
        SELECT id, path, a.attname, a.attnum,
               'its name suggests ' || copilot_guard._kind_by_name(relname, a.attname, t.typcategory) AS by_name,
               CASE WHEN t.typname IN ('inet', 'macaddr', 'macaddr8') THEN 'its type holds a network address'
                    WHEN t.oid <> a.atttypid THEN 'its type suggests ' || copilot_guard._kind_by_name(
                        '', (SELECT typname FROM pg_type WHERE oid = a.atttypid), t.typcategory) END AS by_type,
               t.typcategory = 'S' OR t.typname IN ('json', 'jsonb', 'xml', 'hstore', '_text', '_varchar', 'int8')
                   AS has_shape
        FROM candidate_table, copilot_guard.column_lineage(id, quote_ident(current_user)::regrole) l
        JOIN pg_attribute a ON a.attname = l.column_name
        JOIN base_type b ON b.type = a.atttypid JOIN pg_type t ON t.oid = b.base
        WHERE a.attrelid = id AND NOT l.restricted AND NOT l.released
    ),
    sampled AS MATERIALIZED (
        SELECT id, attname, shape
        FROM (SELECT id, array_agg(attname) AS names FROM candidate WHERE has_shape GROUP BY id) AS tables,
             unnest(names, copilot_guard._sample_shapes(id, names, sample_rows)) AS s (attname, shape)
    )
    SELECT path, attname, concat_ws('; ', by_name, by_type, shape),
           format('SELECT copilot_guard.restrict_column(%L, %L);', path, attname)
    FROM candidate LEFT JOIN sampled USING (id, attname)
    WHERE coalesce(by_name, by_type, shape) IS NOT NULL
    ORDER BY path COLLATE "C", attnum;
END
$$;

COMMENT ON FUNCTION copilot_guard.suggest_restrictions IS
    'unrestricted columns that look personal or secret, with the SQL that restricts them';
