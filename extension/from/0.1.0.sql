\echo Use "ALTER EXTENSION copilot_guard UPDATE" to load this file. \quit
