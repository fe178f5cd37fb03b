
CREATE TABLE IF NOT EXISTS copilot_guard._replica (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    state text NOT NULL
);
-- With no policy, this also keeps out the members of pg_read_all_data.
ALTER TABLE copilot_guard._replica ENABLE ROW LEVEL SECURITY;
COMMENT ON TABLE copilot_guard._replica IS 'What `copilot-guard replica` last saw of its source. It holds no password.';
