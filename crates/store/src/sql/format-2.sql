-- The place in the journal from which the session can be folded.
ALTER TABLE sessions ADD COLUMN checkpoint BIGINT NOT NULL DEFAULT 0;
-- 1 while the timer is for another try, and not only for a deadline.
ALTER TABLE sessions ADD COLUMN retrying BIGINT NOT NULL DEFAULT 0;
CREATE INDEX sessions_retrying ON sessions (scope) WHERE retrying = 1;
-- How many more crashes than usual the session is allowed, since it may not have caused those so far.
ALTER TABLE sessions ADD COLUMN retrials BIGINT NOT NULL DEFAULT 0;

-- The bytes of attachments under their SHA-256, and the sessions that use them.
CREATE TABLE blobs (hash TEXT NOT NULL PRIMARY KEY, bytes BLOB NOT NULL);
CREATE TABLE blob_uses (session BIGINT NOT NULL, hash TEXT NOT NULL, PRIMARY KEY (session, hash));
CREATE INDEX blob_uses_by_hash ON blob_uses (hash);
