\echo Use "ALTER EXTENSION copilot_guard UPDATE" to load this file. \quit

DROP FUNCTION copilot_guard._user_relations;
