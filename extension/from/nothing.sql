\echo Use "CREATE EXTENSION copilot_guard" to load this file. \quit

GRANT USAGE ON SCHEMA copilot_guard TO PUBLIC;
