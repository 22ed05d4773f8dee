-- The views. Everyone may execute their functions, which ask for SELECT on the view.

CREATE FUNCTION idgen_private.status(
    OUT node_id int, OUT node_source text, OUT layout text, OUT layout_ends_at timestamptz,
    OUT ahead_by interval, OUT clock_rollbacks bigint, OUT clock_jumps bigint,
    OUT lease_expires_at timestamptz, OUT coordinator_error text)
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_status';
COMMENT ON FUNCTION idgen_private.status IS 'the row of idgen_status';

CREATE VIEW @extschema@.idgen_status AS
SELECT s.*, f.timeline, f.margin_used, f.margin_overruns
FROM idgen_private.status() AS s, idgen_private.failover_status() AS f;
COMMENT ON VIEW @extschema@.idgen_status IS 'this server''s node id, layout, clock and lease';

CREATE FUNCTION idgen_private.segment_state(
    tag text, start bigint, increment int, max_value bigint,
    OUT max_id bigint, OUT current_step int, OUT cached bigint, OUT ids_left bigint,
    OUT prefetches bigint, OUT stalls bigint, OUT stall_time interval, OUT last_error text)
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_segment_state';
COMMENT ON FUNCTION idgen_private.segment_state IS 'a tag''s figures, for idgen_segments';

CREATE VIEW idgen_private.segments AS
SELECT t.tag, s.max_id, t.step, t.start, t.increment, t.max_step, t.prefetch, t.max_value,
       t.shared_as, coalesce(s.current_step, t.step) AS current_step, s.cached, s.ids_left,
       s.prefetches, s.stalls, s.stall_time, s.last_error
FROM idgen_private.tag AS t,
     idgen_private.segment_state(t.tag, t.start, t.increment, t.max_value) AS s;
COMMENT ON VIEW idgen_private.segments IS 'idgen_segments, with the tags of series too';

CREATE VIEW @extschema@.idgen_segments AS
SELECT * FROM idgen_private.segments WHERE NOT starts_with(tag, 'idgen_series:');
COMMENT ON VIEW @extschema@.idgen_segments IS
    'this database''s tags: their settings, progress and waits';

CREATE FUNCTION idgen_private.cached_batch(
    tag text, slot int, OUT first_id bigint, OUT last_id bigint)
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_cached_batch';
COMMENT ON FUNCTION idgen_private.cached_batch IS
    'what is left of a tag''s batch in slot 0 or 1 of its double buffer, or NULLs';

CREATE FUNCTION idgen_private.snowflake_state(OUT last_id bigint, OUT mark bigint, OUT problem text)
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_state';
COMMENT ON FUNCTION idgen_private.snowflake_state IS
    'the server''s last snowflake, this database''s mark, and any fault in the settings';

CREATE FUNCTION idgen_private.memory(OUT counters bigint, OUT bytes bigint)
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_memory';
COMMENT ON FUNCTION idgen_private.memory IS
    'the shared memory of all tags and marks in use, counting dropped ones until they are freed';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.status');
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.segment_state');
CALL idgen_private.allow('monitor', 'TABLE idgen_status');
CALL idgen_private.allow('monitor', 'TABLE idgen_segments');
