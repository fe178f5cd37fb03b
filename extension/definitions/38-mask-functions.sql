
-- The usual masks. None is STRICT, which would keep it from being inlined, but each gives null for null. A value of
-- another shape than expected gives '[restricted]'. The collation is fixed, since a column's own may refuse patterns.

CREATE OR REPLACE FUNCTION copilot_guard.email_domain(value text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN value COLLATE "C" ~ '^\s*[^@\s]+@([a-zA-Z0-9-]|[^\x01-\x7f])+(\.([a-zA-Z0-9-]|[^\x01-\x7f])+)+\s*$'
                THEN lower(rtrim(split_part(value COLLATE "C", '@', 2), E' \t\n\r\f\x0b'))
                WHEN value IS NOT NULL THEN '[restricted]' END;
COMMENT ON FUNCTION copilot_guard.email_domain IS 'A mask: the domain of an e-mail address, in lower case.';

CREATE OR REPLACE FUNCTION copilot_guard.last_digits(value text, digits integer DEFAULT 4) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN digits BETWEEN 1 AND length(regexp_replace(value COLLATE "C", '[^0-9]+', '', 'g')) / 2
                THEN '***' || right(regexp_replace(value COLLATE "C", '[^0-9]+', '', 'g'), digits)
                WHEN value IS NOT NULL THEN '[restricted]' END;
COMMENT ON FUNCTION copilot_guard.last_digits IS 'A mask: the last digits of a number, if they are at most half of it.';

CREATE OR REPLACE FUNCTION copilot_guard.start_of_year(value timestamp) RETURNS timestamp
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN date_trunc('year', value);
COMMENT ON FUNCTION copilot_guard.start_of_year(timestamp) IS 'A mask: the first moment of the year.';

CREATE OR REPLACE FUNCTION copilot_guard.start_of_year(value timestamptz) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN date_trunc('year', value AT TIME ZONE 'UTC') AT TIME ZONE 'UTC';
COMMENT ON FUNCTION copilot_guard.start_of_year(timestamptz) IS 'A mask: the first moment of the year in UTC.';

CREATE OR REPLACE FUNCTION copilot_guard.start_of_year(value date) RETURNS date
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN date_trunc('year', value::timestamp)::date;
COMMENT ON FUNCTION copilot_guard.start_of_year(date) IS 'A mask: the first day of the year.';

-- A quotient could be rounded up into the next bucket, and the scale would tell how many decimals the value has.
CREATE OR REPLACE FUNCTION copilot_guard.bucket(value numeric, width numeric) RETURNS numeric
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN trim_scale(value - (value % width + abs(width)) % width);
COMMENT ON FUNCTION copilot_guard.bucket IS 'A mask: the number rounded down to a multiple of the width.';

-- Whole words go, and a run of them leaves one mark, so that neither a part nor a length is left.
-- The ranges are the Arabic, Persian, Devanagari and full-width digits.
CREATE OR REPLACE FUNCTION copilot_guard.scrub_text(value text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN regexp_replace(
        regexp_replace(regexp_replace(value COLLATE "C", '\S*(\s*[@\uFF20]\s*|://|www\.)\S*', '[address]', 'gi'),
                       '\S*[0-9\u0660-\u0669\u06F0-\u06F9\u0966-\u096F\uFF10-\uFF19]\S*', '[number]', 'g'),
        '\[number\](\s+\[number\])+', '[number]', 'g');
COMMENT ON FUNCTION copilot_guard.scrub_text IS 'A mask: free text without e-mail and web addresses, and numbers.';
