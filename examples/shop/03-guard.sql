-- The role gets far more than it should, to show that the guard holds without help from grants.
CREATE ROLE llm LOGIN;
GRANT ALL ON ALL TABLES IN SCHEMA public TO llm;

CREATE EXTENSION IF NOT EXISTS copilot_guard;
SELECT copilot_guard.guard_role('llm');
SELECT copilot_guard.restrict_column('customers', 'email');
SELECT copilot_guard.restrict_column('customers', 'phone');
