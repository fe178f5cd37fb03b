
-- Who may use what. Whatever is not listed is for superusers alone, even where default privileges would give it away.
-- An update touches only what it creates, so an administrator's grants and revocations stay, and stay in dumps.
DO $$
DECLARE
    access CONSTANT jsonb := '{
        "PUBLIC": ["guarded_roles", "labels", "effective_policy", "admit", "pin", "check_query", "sanitize", "scan_text",
                   "screen_question", "schema_prompt", "system_prompt", "is_refusal", "frame_untrusted", "is_grounded",
                   "ungrounded_numbers", "redact", "escape_markdown", "_read_policy", "_identify",
                   "canary_dump", "_dumped_canaries", "_check_statistics", "_open_last_value",
                   "_read_events", "_activity", "remembered_names", "_remembered",
                   "_token", "_mask", "email_domain", "last_digits", "start_of_year", "bucket", "scrub_text"],
        "pg_monitor": ["column_treatments", "_treatments_under", "_object_named", "_label_target", "_look_up_label",
                       "_check_label", "_check_mask", "_read_restriction", "_names_in_policy", "_unknown_names",
                       "events", "stats", "read_events", "verify_events", "event_store_status",
                       "reads", "read_gaps", "read_reads", "read_totals", "verify_reads", "read_store_status",
                       "activity"]
    }';
    command text;
BEGIN
    FOR command IN
        WITH object (class, id, name, target, privilege, acl, owner) AS (
            SELECT tableoid, oid, proname, 'ROUTINE ' || oid::regprocedure, 'EXECUTE',
                   coalesce(proacl, acldefault('f', proowner)), proowner
            FROM pg_proc
            UNION ALL
            SELECT tableoid, oid, relname, 'TABLE ' || oid::regclass, 'SELECT', relacl, relowner FROM pg_class
        ), created AS (
            -- The server writes the extension's row just before it runs a script.
            SELECT o.* FROM pg_extension e
            JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e') AND d.xmin = e.xmin
            JOIN object o ON (o.class, o.id) = (d.classid, d.objid)
            WHERE e.extname = 'copilot_guard'
        ), held AS (
            SELECT target, privilege_type,
                   CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END COLLATE "C"
            FROM created, aclexplode(acl) WHERE grantee <> owner
        ), wanted AS (
            SELECT target, privilege, grantee COLLATE "C"
            FROM created JOIN jsonb_each(access) AS a (grantee, names) ON names ? name
        )
        SELECT format('REVOKE %s ON %s FROM %s', privilege, target, grantee)
        FROM (TABLE held EXCEPT TABLE wanted) AS surplus (target, privilege, grantee)
        UNION ALL
        SELECT format('GRANT %s ON %s TO %s', privilege, target, grantee)
        FROM (TABLE wanted EXCEPT TABLE held) AS missing (target, privilege, grantee)
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;
