-- Who may do what: each call is made as each kind of role.
BEGIN;
\ir helpers.psql
SELECT no_plan();

CREATE ROLE regress_anyone;
CREATE ROLE regress_grantee;
CREATE ROLE regress_member IN ROLE regress_grantee;
CREATE ROLE regress_owner;
CREATE ROLE regress_deputy;
CREATE ROLE regress_monitor IN ROLE pg_monitor;
SELECT format('ALTER DATABASE %I OWNER TO regress_owner', current_database()) \gexec
GRANT CREATE ON SCHEMA public TO regress_anyone, regress_owner;

SET ROLE regress_owner;
SELECT idgen_create_segment('order'), idgen_grant_segment('order', 'regress_grantee'),
    idgen_create_mask_key('key');
RESET ROLE;

-- The roles that can make a call.  Each try is undone, and only 42501 counts as a refusal.
CREATE FUNCTION pg_temp.who_may(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    who text;
    got record;
    allowed text[];
BEGIN
    FOREACH who IN ARRAY '{anyone,grantee,member,owner,deputy,monitor}'::text[] LOOP
        BEGIN
            got := pg_temp.outcome('SELECT ' || call, 'regress_' || who);
            RAISE EXCEPTION 'undo';
        EXCEPTION WHEN raise_exception THEN
            IF got.state <> '42501' THEN
                allowed := allowed || concat_ws(': ', who, got.message);
            END IF;
        END;
    END LOOP;
    RETURN coalesce(array_to_string(allowed, ' '), 'no one');
END $$;

SELECT idgen_snowflake(), idgen_segment('order');
SELECT is(pg_temp.who_may(call), 'anyone grantee member owner deputy monitor', 'everyone may ' || call)
FROM unnest(ARRAY[
    'idgen_snowflake()', 'idgen_snowflake_for_shard(1, 2)', 'idgen_last_snowflake()', 'idgen_uuid()',
    'idgen_uuid_v4()', 'idgen_snowflake_time(1)', 'idgen_snowflake_decode(1)',
    'idgen_snowflake_floor(now())', $$idgen_snowflake_time(1, 'discord')$$,
    $$idgen_snowflake_decode(1, 'discord')$$, $$idgen_snowflake_floor(now(), 'discord')$$,
    'idgen_uuid_time(idgen_uuid())', 'idgen_uuid_floor(now())', 'idgen_decode(idgen_encode(1))']) call;

SELECT is(pg_temp.who_may(call), 'grantee member owner', 'the creator and grantees may ' || call)
FROM unnest(ARRAY[$$idgen_segment('order')$$, $$idgen_currval('order')$$]) call;

CREATE TEMP TABLE managing AS SELECT unnest(ARRAY[
    $$idgen_create_segment('new')$$, $$idgen_alter_segment('order', step => 5)$$,
    $$idgen_advance_segment('order', 5)$$, $$idgen_drop_segment('order')$$,
    $$idgen_grant_segment('order', 'public')$$, $$idgen_revoke_segment('order', 'regress_grantee')$$,
    $$idgen_segment_reserve('order', 5)$$, $$idgen_create_mask_key('new')$$,
    $$idgen_drop_mask_key('key')$$, $$idgen_mask(1, 'key')$$, $$idgen_unmask(1, 'key')$$,
    'idgen_export_state()', format('idgen_import_state(%L)', idgen_export_state())]) AS call;
SELECT is(pg_temp.who_may(call), 'owner', 'the database owner may ' || left(call, 45)) FROM managing;

CREATE TEMP TABLE watching AS SELECT unnest(ARRAY[
    'count(s.*) FROM idgen_segments s', 's.* FROM idgen_status s', 'count(*) FROM idgen_check()']) AS call;
SELECT is(pg_temp.who_may(call), 'owner monitor', 'the owner and pg_monitor may ' || call) FROM watching;

SELECT doesnt_match(pg_temp.who_may(call), 'anyone', 'the views have no back door in ' || call)
FROM unnest(ARRAY[$$idgen_private.segment_state('order', 1, 1, 100)$$, 'idgen_private.status()',
    'idgen_private.snowflake_state()', '* FROM idgen_private.tag']) call;

SELECT format('GRANT EXECUTE ON FUNCTION %s TO regress_deputy', split_part(call, '(', 1))
FROM managing \gexec
SELECT is(pg_temp.who_may(call), 'owner deputy', 'a role given EXECUTE may ' || left(call, 45))
FROM managing;
GRANT SELECT ON idgen_segments, idgen_status TO regress_deputy;
GRANT EXECUTE ON FUNCTION idgen_check TO regress_deputy;
SELECT is(pg_temp.who_may(call), 'owner deputy monitor', 'a role given the right may ' || call)
FROM watching;

SELECT is(pg_temp.who_may(call), 'no one', 'only superusers may ' || call)
FROM unnest(ARRAY['idgen_advance_snowflake(1)', 'idgen_reset_snowflake()']) call;

SELECT is((pg_temp.outcome($$SELECT idgen_create_segment('own')$$, 'regress_deputy')).state, '00000',
    'a deputy creates a tag');
SELECT matches(pg_temp.who_may($$idgen_segment('own')$$), '^(owner )?deputy$', 'and may draw from it');

SELECT substring(hint FROM 'idgen_grant_segment\(.*\)') AS granting_call
FROM pg_temp.outcome($$SELECT idgen_segment('order')$$, 'regress_anyone') \gset
SELECT :granting_call;
SELECT is(pg_temp.who_may($$idgen_segment('order')$$), 'anyone grantee member owner',
    'the hint of a refused draw is the granting call');
SELECT idgen_revoke_segment('order', 'regress_anyone'), idgen_revoke_segment('order', 'regress_grantee');
SELECT is(pg_temp.who_may($$idgen_segment('order')$$), 'owner', 'a revoke applies to IDs in memory');
SELECT idgen_grant_segment('order', 'public');
SELECT is(pg_temp.who_may($$idgen_segment('order')$$), 'anyone grantee member owner deputy monitor',
    'a tag can be granted to public');
SELECT idgen_revoke_segment('order', 'PUBLIC');
SELECT is(pg_temp.who_may($$idgen_segment('order')$$), 'owner', 'and revoked, in either letter case');

-- PL/pgSQL keeps a simple expression's state for the whole transaction, whoever calls it.
CREATE FUNCTION next_order() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN idgen_segment('order');
END $$;
SELECT next_order();
SELECT is(pg_temp.who_may('next_order()'), 'owner', 'a call site that is kept checks each new role');

SELECT idgen_grant_segment('order', 'regress_grantee');
SELECT is(pg_temp.who_may(format('%s(%L%s)', f, 'idgen_private.' || idgen_private.sequence_name('order'),
    arguments)), 'no one', 'the right to draw is no right to ' || f)
FROM (VALUES ('setval', ', 1')) direct(f, arguments);
SELECT is_empty($$
    SELECT c.oid::regclass, who FROM pg_class c,
        unnest('{regress_anyone,regress_grantee,regress_owner,regress_monitor}'::name[]) who
    WHERE relnamespace = 'idgen_private'::regnamespace AND relkind = 'r'
        AND has_table_privilege(who, c.oid, 'UPDATE, DELETE, TRUNCATE, TRIGGER')$$,
    'no role changes the private tables directly');

CREATE TABLE foreign_table (id bigserial);
SELECT is(pg_temp.who_may($$idgen_adopt('foreign_table', 'id')$$), 'no one',
    'idgen_adopt has only its caller''s rights');

SELECT * FROM finish();
ROLLBACK;
