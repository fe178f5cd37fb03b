\echo Use "ALTER EXTENSION copilot_guard UPDATE" to load this file. \quit

DROP FUNCTION copilot_guard._user_relations, copilot_guard._grants, copilot_guard._write_grants;
DROP FUNCTION copilot_guard._holders, copilot_guard._audit_relations;
DROP FUNCTION copilot_guard._snake_case, copilot_guard._kind_by_name, copilot_guard._passes_luhn,
    copilot_guard._shape_of, copilot_guard._sample_shapes;

-- Dumps now take the canaries from canary_dump. The server has no command for this that keeps the table's grants.
UPDATE pg_catalog.pg_extension SET extconfig = NULL, extcondition = NULL WHERE extname = 'copilot_guard';
