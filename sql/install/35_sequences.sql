-- Ordinary sequences

CREATE FUNCTION idgen_private.first_plan(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_first_plan';
COMMENT ON FUNCTION idgen_private.first_plan IS 'loads the library while a statement can still be rewritten';

CREATE FUNCTION @extschema@.idgen_nextval(seq regclass) RETURNS bigint
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE SUPPORT idgen_private.first_plan
AS 'MODULE_PATHNAME', 'idgen_pg_nextval';
COMMENT ON FUNCTION @extschema@.idgen_nextval IS 'a sequence''s next value, from batches in memory';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_nextval');

CREATE FUNCTION @extschema@.idgen_lastval() RETURNS bigint
LANGUAGE c VOLATILE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idgen_pg_lastval';
COMMENT ON FUNCTION @extschema@.idgen_lastval IS
    'this session''s last value from idgen_nextval, a served sequence or an adopted column';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_lastval');

CREATE FUNCTION idgen_private.nextval_sequences(only_in_defaults boolean DEFAULT false) RETURNS oid[]
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_nextval_sequences';
COMMENT ON FUNCTION idgen_private.nextval_sequences IS
    'the sequences that defaults pass to idgen_nextval, and those that it has batches of';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.nextval_sequences');

CREATE FUNCTION idgen_private.sequence_state(
    seq oid, OUT max_id bigint, OUT current_step int, OUT cached bigint, OUT ids_left bigint,
    OUT prefetches bigint, OUT stalls bigint, OUT stall_time interval, OUT last_error text)
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_sequence_state';
COMMENT ON FUNCTION idgen_private.sequence_state IS 'a sequence''s figures, for idgen_sequences';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.sequence_state');

CREATE VIEW @extschema@.idgen_sequences AS
SELECT known::regclass AS sequence, s.*
FROM (SELECT DISTINCT unnest(idgen_private.nextval_sequences())) AS list (known),
     idgen_private.sequence_state(known) AS s
WHERE known IN (SELECT seqrelid FROM pg_sequence);
COMMENT ON VIEW @extschema@.idgen_sequences IS
    'this database''s sequences under idgen_nextval: their progress and waits';
CALL idgen_private.allow('monitor', 'TABLE idgen_sequences');
