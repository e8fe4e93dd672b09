-- The place in the journal from which the session can be folded.
ALTER TABLE sessions ADD COLUMN checkpoint BIGINT NOT NULL DEFAULT 0;
-- 1 while the timer is for another try, and not only for a deadline.
ALTER TABLE sessions ADD COLUMN retrying BIGINT NOT NULL DEFAULT 0;
CREATE INDEX sessions_retrying ON sessions (scope) WHERE retrying = 1;
