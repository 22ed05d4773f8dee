-- Citus: one set of tags, series, mask keys and grants for the cluster.
--
-- They live on the coordinator. A worker that lacks one fetches a mirror of it, so a new node needs
-- no set-up. A transaction that changes an original marks its mirrors as stale just before it commits,
-- and from then until its end holds a lock that every fetch waits for. So a mirror is either stale or
-- true, whether that transaction commits or not.

CREATE FUNCTION idgen_private.citus_group() RETURNS int
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_citus_group';
COMMENT ON FUNCTION idgen_private.citus_group IS
    'this node''s group: 0 on the coordinator, more on a worker, and NULL outside a Citus cluster';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.citus_group');

CREATE FUNCTION idgen_private.is_mirror(shared_as text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN coalesce(shared_as IN ('idgen: the Citus coordinator', 'idgen: the Citus coordinator (stale)'), false);
COMMENT ON FUNCTION idgen_private.is_mirror IS 'whether a tag with this shared_as is a worker''s mirror';

-- Messages between nodes. A command runs as a superuser under the database's own search_path, so it
-- must be one call in this schema, with constants as its arguments.

CREATE FUNCTION idgen_private.ask_node(node_group int, command text) RETURNS text
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_ask_node';
COMMENT ON FUNCTION idgen_private.ask_node IS
    'runs a command on a group''s primary, in a transaction of its own, and returns its one value';

-- A disabled worker counts, since it would come back with its mirrors. A crash must not undo what it was told.
CREATE FUNCTION idgen_private.tell_workers(statements text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idgen_private.ask_node(groupid, format('DO %L', format(
        'BEGIN IF pg_catalog.current_setting(''synchronous_commit'') OPERATOR(pg_catalog.=) ''off'' THEN '
        'SET LOCAL synchronous_commit = local; END IF; '
        'IF pg_catalog.to_regproc(''idgen_private.take_mirror'') IS NOT NULL THEN %s END IF; END',
        statements)))
    FROM pg_dist_node
    WHERE groupid <> 0 AND noderole = 'primary' AND hasmetadata
        AND nodecluster = current_setting('citus.cluster_name');
END
$$;
COMMENT ON FUNCTION idgen_private.tell_workers IS 'runs PL/pgSQL on each worker that can have mirrors';

CREATE FUNCTION idgen_private.tell_at_commit(call text) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_tell_at_commit';
COMMENT ON FUNCTION idgen_private.tell_at_commit IS 'passes a call to outdate_mirrors before this commit';

-- The offset of the cluster's node ids; see src/postgres/counter/citus_node.c. Dumps leave it out.

CREATE SEQUENCE idgen_private.citus_offset MINVALUE 0;
COMMENT ON SEQUENCE idgen_private.citus_offset IS 'where the node ids of this Citus cluster begin';

CREATE FUNCTION idgen_private.cluster_offset(may_obtain boolean) RETURNS bigint
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_cluster_offset';
COMMENT ON FUNCTION idgen_private.cluster_offset IS 'that offset, or -1 if this node has yet to learn it';

CREATE FUNCTION idgen_private.draw_snowflake() RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_snowflake';
COMMENT ON FUNCTION idgen_private.draw_snowflake IS 'idgen_snowflake, for what has the extension owner''s rights';

-- The draw leaves the coordinator's node id in its mark, where a restore finds it.
CREATE FUNCTION idgen_private.send_offset() RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
AS $$
BEGIN
    PERFORM idgen_private.draw_snowflake() FROM idgen_private.status()
    WHERE node_source = 'cluster' AND node_id IS NOT NULL;
    RETURN idgen_private.cluster_offset(true);
END
$$;
COMMENT ON FUNCTION idgen_private.send_offset IS 'answers a worker''s request for the offset';

CREATE FUNCTION idgen_private.workers_offset() RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (SELECT coalesce(max(idgen_private.ask_node(groupid, 'SELECT idgen_private.cluster_offset(false)')::bigint), -1)
        FROM pg_dist_node WHERE groupid <> 0 AND noderole = 'primary' AND hasmetadata
            AND nodecluster = current_setting('citus.cluster_name'));
END
$$;
COMMENT ON FUNCTION idgen_private.workers_offset IS 'the offset that any worker has, or -1';

-- On the coordinator. The advisory lock's keys are idgen's class of locks and the table of tags.

CREATE FUNCTION idgen_private.outdate_mirrors(statements text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT pg_advisory_xact_lock(7534, 'idgen_private.tag'::regclass::int);
    SELECT idgen_private.tell_workers(statements);
$$;
COMMENT ON FUNCTION idgen_private.outdate_mirrors IS
    'tells the workers of changes, and keeps them from fetching until this transaction ends';

-- The worker reads the original itself: a secret in a command would be logged with any error.
CREATE FUNCTION idgen_private.send_mirror(worker int, kind text, name text) RETURNS boolean
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
AS $$
    SELECT pg_advisory_xact_lock_shared(7534, 'idgen_private.tag'::regclass::int);
    SELECT idgen_private.ask_node(worker, format('SELECT idgen_private.take_mirror(%L, %L)', kind, name))::boolean;
$$;
COMMENT ON FUNCTION idgen_private.send_mirror IS
    'has a worker take a mirror while no change can commit; false if there is no original';

CREATE FUNCTION idgen_private.holders(acl aclitem[], privilege text) RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(jsonb_agg(DISTINCT CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END), '[]')
    FROM aclexplode(acl) WHERE privilege_type = privilege
$$;
COMMENT ON FUNCTION idgen_private.holders IS 'the names of the roles that have a privilege in a list';

CREATE FUNCTION idgen_private.mask_functions() RETURNS regprocedure[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT array_agg(oid::regprocedure) FROM pg_proc
    WHERE proname IN ('idgen_mask', 'idgen_unmask') AND probin = 'MODULE_PATHNAME'
$$;
COMMENT ON FUNCTION idgen_private.mask_functions IS 'the functions whose grants are those of the mask keys';

CREATE FUNCTION idgen_private.original(kind text, wanted text) RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET extra_float_digits = 1 SET bytea_output = hex SET lock_timeout = '5s'
AS $$
    SELECT to_jsonb(k) FROM idgen_private.mask_key k WHERE kind = 'mask key' AND k.name = wanted
    UNION ALL
    SELECT (SELECT jsonb_object_agg(proname, idgen_private.holders(proacl, 'EXECUTE'))
        FROM pg_proc WHERE oid = ANY (idgen_private.mask_functions()))
    WHERE kind = 'grants'
    UNION ALL
    SELECT jsonb_build_object('tag', t, 'series', (SELECT s FROM idgen_private.series s WHERE s.tag = t.tag),
        'users', (SELECT idgen_private.holders(relacl, 'USAGE') FROM pg_class
            WHERE oid = idgen_private.tag_sequence(t.tag)))
    FROM idgen_private.tag t
    WHERE t.tag = CASE kind WHEN 'tag' THEN wanted
        WHEN 'series' THEN (SELECT s.tag FROM idgen_private.series s WHERE s.name = wanted) END COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.original IS 'all that a mirror is made of, or no row';

CREATE FUNCTION idgen_private.reserve_for_worker(tag text, past bigint, min_count int, count int) RETURNS text
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_reserve_for_worker';
COMMENT ON FUNCTION idgen_private.reserve_for_worker IS
    'the first ID, the last ID and the increment of a new batch above `past`, or NULL at the end';

-- An advance by nothing begins a series' period as a draw here would, with any jump that is due.
CREATE FUNCTION idgen_private.send_batch(tag_name text, past bigint, min_count int, count int) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
AS $$
    SELECT idgen_private.advance_series(name, -1, '', NULL) FROM idgen_private.series WHERE tag = tag_name;
    SELECT idgen_private.reserve_for_worker(tag_name, past, min_count, count);
$$;
COMMENT ON FUNCTION idgen_private.send_batch IS 'answers a worker''s request for a batch';

-- On a worker. Citus must not pass these functions' DDL on, and the guard below must let them write.

CREATE TABLE idgen_private.mirrored_key (name text COLLATE pg_catalog."C" PRIMARY KEY);
COMMENT ON TABLE idgen_private.mirrored_key IS 'the mask keys that a Citus worker has fetched, and that are not its own';

CREATE TABLE idgen_private.mirrors_renewed (began_at bigint PRIMARY KEY);
COMMENT ON TABLE idgen_private.mirrors_renewed IS
    'where in the WAL a Citus worker was promoted or copied, once it has outdated its mirrors for that';

CREATE FUNCTION idgen_private.grant_to_holders(privilege text, holders jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    holder text;
BEGIN
    FOR holder IN SELECT name FROM jsonb_array_elements_text(holders) name
        WHERE name = 'public' OR name IN (SELECT rolname FROM pg_roles)
    LOOP
        EXECUTE format('GRANT %s TO %I', privilege, holder);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.grant_to_holders IS 'grants a privilege to those of some roles that exist here';

CREATE FUNCTION idgen_private.take_tag(original jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    mirror idgen_private.tag := jsonb_populate_record(NULL::idgen_private.tag, original->'tag');
    seq text := format('SEQUENCE idgen_private.%I', idgen_private.sequence_name(mirror.tag));
BEGIN
    IF EXISTS (SELECT FROM idgen_private.tag WHERE tag = mirror.tag AND NOT idgen_private.is_mirror(shared_as)) THEN
        RETURN;
    ELSIF idgen_private.tag_sequence(mirror.tag) IS NULL THEN
        PERFORM idgen_private.create_sequence(mirror.tag, 'pg_database_owner');
    END IF;
    mirror.shared_as := 'idgen: the Citus coordinator';
    INSERT INTO idgen_private.tag SELECT mirror.* ON CONFLICT (tag) DO UPDATE
    SET (start, increment, step, max_step, prefetch, max_value, shared_as) = (mirror.start, mirror.increment,
        mirror.step, mirror.max_step, mirror.prefetch, mirror.max_value, mirror.shared_as);
    INSERT INTO idgen_private.series
    SELECT * FROM jsonb_populate_record(NULL::idgen_private.series, nullif(original->'series', 'null'))
    WHERE name IS NOT NULL ON CONFLICT DO NOTHING;

    PERFORM idgen_private.revoke_all(seq, relacl, relowner)
    FROM pg_class WHERE oid = idgen_private.tag_sequence(mirror.tag);
    EXECUTE format('GRANT SELECT ON %s TO pg_database_owner', seq);
    PERFORM idgen_private.grant_to_holders('USAGE ON ' || seq, original->'users');
END
$$;
COMMENT ON FUNCTION idgen_private.take_tag IS 'makes or renews the mirror of a tag, and of its series';

CREATE FUNCTION idgen_private.take_mirror(kind text, name text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
    SET citus.enable_ddl_propagation = off SET idgen_private.mirroring = on
AS $$
DECLARE
    original jsonb := nullif(
        idgen_private.ask_node(0, format('SELECT idgen_private.original(%L, %L)', kind, name)), '');
BEGIN
    PERFORM pg_advisory_xact_lock(7534, 'idgen_private.tag'::regclass::int);
    IF original IS NULL THEN
        RETURN false;
    ELSIF kind = 'mask key' THEN
        INSERT INTO idgen_private.mask_key
        SELECT * FROM jsonb_populate_record(NULL::idgen_private.mask_key, original) ON CONFLICT DO NOTHING;
        INSERT INTO idgen_private.mirrored_key SELECT take_mirror.name WHERE FOUND ON CONFLICT DO NOTHING;
    ELSIF kind = 'grants' THEN
        PERFORM idgen_private.grant_to_holders('EXECUTE ON FUNCTION ' || oid::regprocedure, original->proname)
        FROM pg_proc WHERE oid = ANY (idgen_private.mask_functions())
            AND NOT idgen_private.holders(proacl, 'EXECUTE') @> (original->proname);
    ELSE
        PERFORM idgen_private.take_tag(original);
    END IF;
    RETURN true;
END
$$;
COMMENT ON FUNCTION idgen_private.take_mirror IS 'copies an original from the coordinator; false if there is none';

CREATE FUNCTION idgen_private.touch_tag(tag text) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_touch_tag';
COMMENT ON FUNCTION idgen_private.touch_tag IS 'keeps later statements from using a tag''s batches in memory';

CREATE FUNCTION idgen_private.discard_batches(tag_name text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
AS $$
    SELECT idgen_private.touch_tag(tag) FROM idgen_private.tag
    WHERE tag = tag_name AND idgen_private.is_mirror(shared_as)
$$;
COMMENT ON FUNCTION idgen_private.discard_batches IS 'the same for a mirror, if there is one';

CREATE FUNCTION idgen_private.drop_segment(tag text, if_exists boolean) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_drop_segment';
COMMENT ON FUNCTION idgen_private.drop_segment IS 'idgen_drop_segment, for what has the extension owner''s rights';

-- Only a drop waits for the transactions that have drawn here.
CREATE FUNCTION idgen_private.outdate_tag(tag_name text, is_dropped boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
    SET citus.enable_ddl_propagation = off SET idgen_private.mirroring = on SET idgen_private.dropping_series = on
AS $$
BEGIN
    UPDATE idgen_private.tag SET shared_as = 'idgen: the Citus coordinator (stale)'
    WHERE tag = tag_name AND idgen_private.is_mirror(shared_as);
    IF FOUND THEN
        DELETE FROM idgen_private.series WHERE tag = tag_name;
        PERFORM idgen_private.touch_tag(tag_name);
        PERFORM idgen_private.drop_segment(tag_name, false) WHERE is_dropped;
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.outdate_tag IS 'has the next use of a tag or its series fetch it again';

CREATE FUNCTION idgen_private.key_digest(k idgen_private.mask_key) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$SELECT format('%s/%s/%s', encode(sha256(k.secret), 'hex'), k.bits, k.digits)$$;
COMMENT ON FUNCTION idgen_private.key_digest IS 'tells mask keys apart without showing their secrets';

-- A key that differs is the worker's own, and what it has masked needs it. So it is never replaced.
CREATE FUNCTION idgen_private.outdate_key(key_name text, digest text, is_new boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
    SET idgen_private.mirroring = on
AS $$
DECLARE
    ours text := (SELECT idgen_private.key_digest(k) FROM idgen_private.mask_key k WHERE name = key_name);
BEGIN
    IF is_new AND ours <> digest THEN
        RAISE duplicate_object USING
            MESSAGE = format('it has another mask key named "%s"; choose another name, or drop that key there',
                key_name);
    ELSIF NOT is_new AND ours = digest THEN
        PERFORM set_config('idgen_private.dropping', key_name, true);
        DELETE FROM idgen_private.mask_key WHERE name = key_name;
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.outdate_key IS 'drops the mirror of an old key, or checks that a new one has no rival';

CREATE FUNCTION idgen_private.outdate_mask_grants() RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
    SET citus.enable_ddl_propagation = off
AS $$
    SELECT idgen_private.revoke_all('FUNCTION ' || oid::regprocedure, proacl, proowner)
    FROM pg_proc WHERE oid = ANY (idgen_private.mask_functions())
$$;
COMMENT ON FUNCTION idgen_private.outdate_mask_grants IS 'has the next mask fetch the grants on its function again';

-- A standby may have been promoted without the last of the calls above.
CREATE FUNCTION idgen_private.renew_mirrors(began_at bigint) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(7534, 'idgen_private.tag'::regclass::int);
    INSERT INTO idgen_private.mirrors_renewed VALUES (renew_mirrors.began_at) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        DELETE FROM idgen_private.mirrors_renewed r WHERE r.began_at <> renew_mirrors.began_at;
        PERFORM idgen_private.outdate_tag(tag, false) FROM idgen_private.tag;
        PERFORM idgen_private.outdate_key(k.name, idgen_private.key_digest(k), false)
        FROM idgen_private.mask_key k WHERE k.name IN (SELECT name FROM idgen_private.mirrored_key);
        PERFORM idgen_private.outdate_mask_grants();
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.renew_mirrors IS 'outdates every mirror, once for each promotion or copy';

CREATE FUNCTION idgen_private.fetch_mask_grants(internal) RETURNS internal
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_fetch_mask_grants';
COMMENT ON FUNCTION idgen_private.fetch_mask_grants IS 'fetches those grants while a query is planned';
ALTER FUNCTION @extschema@.idgen_mask(bigint, text) SUPPORT idgen_private.fetch_mask_grants;
ALTER FUNCTION @extschema@.idgen_unmask(bigint, text) SUPPORT idgen_private.fetch_mask_grants;

-- Noticing changes

CREATE FUNCTION idgen_private.original_changed() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF TG_TABLE_NAME = 'mask_key' THEN
        PERFORM idgen_private.tell_at_commit(format('idgen_private.outdate_key(%L, %L, %L)', (k).name,
            idgen_private.key_digest(k), is_new))
        FROM (VALUES (OLD, false), (NEW, true)) versions(k, is_new) WHERE (k).name IS NOT NULL;
    ELSIF TG_OP <> 'INSERT' THEN
        PERFORM idgen_private.tell_at_commit(format('idgen_private.outdate_tag(%L, %L)', OLD.tag,
            TG_TABLE_NAME = 'tag' AND TG_OP = 'DELETE'));
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.original_changed IS 'on the coordinator, outdates the mirrors of a row';

-- A worker may still have tags that an outside coordinator shares, and may give up what it has of its own.
CREATE FUNCTION idgen_private.guard_worker() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET bytea_output = hex
AS $$
DECLARE
    is_refused boolean;
BEGIN
    IF current_setting('idgen_private.mirroring', true) = 'on' THEN
        RETURN NULL;
    ELSIF TG_TABLE_NAME = 'tag' THEN
        is_refused := TG_OP = 'INSERT' AND NEW.shared_as IS NULL
            OR idgen_private.is_mirror(OLD.shared_as) OR idgen_private.is_mirror(NEW.shared_as);
    ELSIF TG_TABLE_NAME = 'series' THEN
        is_refused := EXISTS (SELECT FROM idgen_private.tag
            WHERE tag = OLD.tag AND idgen_private.is_mirror(shared_as));
    ELSE
        is_refused := TG_OP <> 'DELETE' OR to_jsonb(OLD) = nullif(
            idgen_private.ask_node(0, format('SELECT idgen_private.original(''mask key'', %L)', OLD.name)), '')::jsonb;
    END IF;
    IF is_refused THEN
        RAISE feature_not_supported USING
            MESSAGE = 'cannot create or change a tag, a series or a mask key on a Citus worker',
            DETAIL = 'A counter of its own would repeat the other nodes'' IDs, and a key would mask differently.',
            HINT = 'Run this on the coordinator, which does it for every node.';
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.guard_worker IS 'on a worker, refuses what only the coordinator may do';

DO $$
DECLARE
    tbl text;
BEGIN
    FOREACH tbl IN ARRAY '{tag,series,mask_key}'::text[] LOOP
        EXECUTE format($ddl$
            CREATE OR REPLACE TRIGGER citus_coordinator AFTER INSERT OR UPDATE OR DELETE ON idgen_private.%1$I
                FOR EACH ROW WHEN (idgen_private.citus_group() = 0) EXECUTE FUNCTION idgen_private.original_changed();
            CREATE OR REPLACE TRIGGER citus_worker AFTER INSERT OR UPDATE OR DELETE ON idgen_private.%1$I
                FOR EACH ROW WHEN (idgen_private.citus_group() > 0) EXECUTE FUNCTION idgen_private.guard_worker();
            ALTER TABLE idgen_private.%1$I ENABLE ALWAYS TRIGGER citus_coordinator, ENABLE ALWAYS TRIGGER citus_worker
        $ddl$, tbl);
    END LOOP;
END
$$;

-- An event does not say which function lost a grant, but this transaction has written its row.
CREATE FUNCTION idgen_private.grant_revoked() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_node') IS NOT NULL THEN
        PERFORM idgen_private.tell_at_commit('idgen_private.outdate_mask_grants()')
        FROM pg_proc WHERE oid = ANY (idgen_private.mask_functions()) AND age(xmin) <= 0 LIMIT 1;
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.grant_revoked IS 'on the coordinator, outdates the workers'' grants on masks';

CREATE EVENT TRIGGER idgen_grant_revoked ON ddl_command_end WHEN TAG IN ('REVOKE')
    EXECUTE FUNCTION idgen_private.grant_revoked();
COMMENT ON EVENT TRIGGER idgen_grant_revoked IS 'takes a grant on masks from the workers of a Citus cluster too';
