// The queries behind read_schema. Each is sent behind the first. Columns are given by their place in the root table,
// as a partition may number them differently.
#pragma once

namespace copilot_guard::cli::vary {

inline constexpr const char* user_relations_sql = R"sql(
WITH RECURSIVE own AS (
    SELECT c.oid, relname, relkind, nspname || '.' || relname AS name, format('%I.%I', nspname, relname) AS quoted,
           coalesce(pg_partition_root(c.oid)::oid, c.oid) AS root
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND nspname NOT IN ('information_schema', 'copilot_guard') AND nspname !~ '^pg_'
), rel AS (
    SELECT own.*, top.name AS root_name FROM own JOIN own top ON top.oid = own.root
), att AS (
    SELECT rel.root, attrelid, attnum, attname, attnotnull,
           (SELECT count(*) FROM pg_attribute earlier, pg_attribute same
            WHERE same.attrelid = rel.root AND same.attname = a.attname AND earlier.attrelid = rel.root
              AND earlier.attnum BETWEEN 1 AND same.attnum - 1 AND NOT earlier.attisdropped) AS place
    FROM rel JOIN pg_attribute a ON attrelid = rel.oid WHERE attnum > 0 AND NOT attisdropped AND relkind <> 'v'
))sql";

inline constexpr const char* relations_sql = R"sql(
SELECT name, root_name, quoted, relkind,
       EXISTS (SELECT FROM pg_trigger WHERE tgrelid = rel.oid AND tgenabled <> 'D' AND tgconstrrelid = 0)
       OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = rel.oid AND ev_type <> '1'),
       CASE WHEN relkind = 'f' THEN 'its rows are on another server'
            WHEN relkind IN ('v', 'm') THEN NULL
            WHEN EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = rel.oid AND deptype = 'e')
            THEN 'it belongs to an extension'
            WHEN NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = rel.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '')
            THEN 'it has no column to write' END
FROM rel ORDER BY oid <> root, name COLLATE "C"
)sql";

inline constexpr const char* fields_sql = R"sql(
, layer(type, base) AS (  -- a domain, and each type under it
    SELECT oid, oid FROM pg_type WHERE oid IN (SELECT atttypid FROM pg_attribute JOIN rel ON rel.oid = attrelid)
    UNION ALL SELECT type, typbasetype FROM layer JOIN pg_type t ON t.oid = base WHERE typtype = 'd'
), rule(root, attname, alone, sql) AS (
    SELECT root, attname, contype = 'c' AND cardinality(conkey) = 1 AND conrelid = root, pg_get_expr(conbin, conrelid)
    FROM pg_constraint JOIN att ON attrelid = conrelid AND attnum = ANY (conkey) WHERE contype IN ('c', 'x')
    UNION
    SELECT root, attname, false, pg_get_expr(indpred, indrelid)
    FROM pg_index JOIN att ON attrelid = indrelid
    WHERE (indisunique OR indisexclusion) AND (indpred IS NOT NULL OR indexprs IS NOT NULL)
      AND (attnum = ANY (indkey) OR (attrelid, attnum) IN (SELECT refobjid, refobjsubid FROM pg_depend WHERE objid = indexrelid))
    UNION
    SELECT root, attname, partrelid = root AND partnatts = 1 AND partexprs IS NULL AND partstrat <> 'h' AND partdefid = 0,
           (SELECT string_agg(pg_get_partition_constraintdef(inhrelid), ' OR ' ORDER BY inhrelid)
            FROM pg_inherits WHERE inhparent = partrelid AND partstrat <> 'h')
    FROM pg_partitioned_table JOIN att ON attrelid = partrelid AND (attnum = ANY (partattrs) OR partexprs IS NOT NULL)
), rules AS (
    SELECT root, attname, NOT bool_and(alone) AS entangled, string_agg(sql, ' ' ORDER BY sql) AS hints,
           string_agg('(' || sql || ') IS NOT FALSE', ' AND ' ORDER BY sql) FILTER (WHERE alone) AS checks
    FROM rule GROUP BY 1, 2
)
SELECT rel.name, a.attname, quote_ident(a.attname), format_type(atttypid, atttypmod), t.typname, t.typcategory,
       CASE WHEN t.typname = 'numeric' AND atttypmod > 0 THEN least((atttypmod - 4) & 2047, 6) ELSE 2 END,
       attnotnull, attgenerated <> '', coalesce(entangled, false), coalesce(checks, 'true'),
       concat_ws(' ', hints,
           (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, attnum) AND adbin::text !~ 'FUNCEXPR'),
           (SELECT string_agg(pg_get_expr(conbin, 0), ' ' ORDER BY conname) FROM layer JOIN pg_constraint ON contypid = base WHERE type = atttypid),
           (SELECT string_agg('''' || replace(enumlabel, '''', '''''') || '''', ' ' ORDER BY enumsortorder)
            FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem)))
FROM rel JOIN pg_attribute a ON attrelid = rel.oid
JOIN layer ON type = atttypid JOIN pg_type t ON t.oid = base AND typtype <> 'd'
LEFT JOIN rules ON (rules.root, rules.attname) = (rel.oid, a.attname)
WHERE rel.oid = rel.root AND relkind <> 'v' AND attnum > 0 AND NOT attisdropped ORDER BY rel.oid, attnum
)sql";

inline constexpr const char* keys_sql = R"sql(
SELECT DISTINCT root_name, string_agg(place::text, ',' ORDER BY place)
FROM rel JOIN pg_index ON indrelid = rel.oid
JOIN att ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
WHERE indisunique AND indpred IS NULL AND indexprs IS NULL GROUP BY root_name, indexrelid ORDER BY 1, 2
)sql";

inline constexpr const char* foreign_keys_sql = R"sql(
SELECT child.root_name, string_agg(c.place::text, ',' ORDER BY n), parent.root_name, string_agg(p.place::text, ',' ORDER BY n),
       format('DELETE FROM %s%s c WHERE (%s) AND NOT EXISTS (SELECT FROM %s%s p WHERE %s)',
              CASE child.relkind WHEN 'r' THEN 'ONLY ' END, child.quoted,
              string_agg(format('num_nulls(c.%I) = 0', c.attname), CASE confmatchtype WHEN 'f' THEN ' OR ' ELSE ' AND ' END),
              CASE parent.relkind WHEN 'r' THEN 'ONLY ' END, parent.quoted,
              string_agg(format('p.%I = c.%I', p.attname, c.attname), ' AND '))
FROM pg_constraint k JOIN rel child ON child.oid = conrelid JOIN rel parent ON parent.oid = confrelid,
     unnest(conkey, confkey) WITH ORDINALITY pair(own, other, n), att c, att p
WHERE contype = 'f' AND conparentid = 0 AND (c.attrelid, c.attnum) = (conrelid, own) AND (p.attrelid, p.attnum) = (confrelid, other)
GROUP BY k.oid, child.root_name, child.quoted, child.relkind, parent.root_name, parent.quoted, parent.relkind
ORDER BY 1, k.conname
)sql";

// A function's source records no dependencies, so any relation or function whose name it holds counts.
inline constexpr const char* needs_sql = R"sql(
, word AS (
    SELECT DISTINCT p.oid, regexp_split_to_table(lower(prosrc), '\W+') AS word
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang JOIN pg_namespace n ON n.oid = pronamespace
    WHERE lanname NOT IN ('c', 'internal') AND nspname NOT IN ('pg_catalog', 'information_schema', 'copilot_guard')
), edge(source, target) AS (
    SELECT coalesce(ev_class, polrelid, tgrelid, conrelid, objid), refobjid FROM pg_depend
    LEFT JOIN pg_rewrite r ON classid = r.tableoid AND objid = r.oid
    LEFT JOIN pg_policy p ON classid = p.tableoid AND objid = p.oid
    LEFT JOIN pg_trigger t ON classid = t.tableoid AND objid = t.oid AND NOT tgisinternal
    LEFT JOIN pg_constraint c ON classid = c.tableoid AND objid = c.oid AND contype = 'c'
    WHERE refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass)
      AND (coalesce(r.oid, p.oid, t.oid, c.oid) IS NOT NULL OR classid = 'pg_proc'::regclass)
    UNION SELECT inhparent, inhrelid FROM pg_inherits
    UNION SELECT word.oid, rel.oid FROM word JOIN rel ON lower(relname) = word
    UNION SELECT word.oid, p.oid FROM word JOIN pg_proc p ON lower(proname) = word WHERE p.oid IN (SELECT oid FROM word)
), reach(root_name, target) AS (
    SELECT root_name, target FROM rel JOIN edge ON source = rel.oid
    UNION SELECT root_name, edge.target FROM reach JOIN edge ON source = reach.target WHERE source NOT IN (SELECT oid FROM rel)
)
SELECT DISTINCT reach.root_name, rel.root_name FROM reach JOIN rel ON rel.oid = target
)sql";

}  // namespace copilot_guard::cli::vary
