CREATE EXTENSION copilot_guard;
