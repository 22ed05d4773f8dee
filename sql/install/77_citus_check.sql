-- Citus: comparing counters with the rows of shards, and gathering every node's findings.

CREATE FUNCTION idgen_private.has_shards(tbl regclass) RETURNS boolean
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_has_shards';
COMMENT ON FUNCTION idgen_private.has_shards IS 'whether Citus keeps a table''s rows in shards';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.has_shards');

-- query_shards and search_nodes give a column's values from low to high that are start plus a multiple of increment:
-- all of them, or at least the largest. A NULL stands for a shard that was not searched.
CREATE FUNCTION idgen_private.query_shards(tbl regclass, col text, low bigint, high bigint, start bigint,
    increment bigint, wants_all boolean) RETURNS SETOF bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
BEGIN
    -- Citus casts the bounds of a distribution column to its type.
    SELECT least(high, idgen_private.type_limit(atttypid, atttypmod)) INTO high
    FROM pg_attribute WHERE attrelid = tbl AND attname = col;
    IF low > high THEN
        RETURN;
    END IF;
    RETURN QUERY EXECUTE format(
        'SELECT %1$I::bigint FROM %2$s WHERE %1$I BETWEEN %3$s AND %4$s AND %1$I %% %6$s = %5$s %7$s',
        col, tbl, low, high, start % increment, increment,
        CASE WHEN NOT wants_all THEN format('ORDER BY %I DESC LIMIT 1', col) END);
END
$$;
COMMENT ON FUNCTION idgen_private.query_shards IS 'a distributed column''s values, by a query of the caller''s';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.query_shards');

-- `call` has %L where it takes the array of a node's shards.
CREATE FUNCTION idgen_private.ask_shards(tbl regclass, call text) RETURNS SETOF text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    node record;
    answer text;
BEGIN
    FOR node IN
        SELECT groupid, format(call, array_agg(shard_name(logicalrelid, shardid, false))) AS query
        FROM (SELECT DISTINCT ON (shardid) * FROM pg_dist_shard JOIN pg_dist_placement USING (shardid)
            WHERE logicalrelid = tbl ORDER BY shardid, groupid) placements
        GROUP BY groupid
    LOOP
        IF node.groupid = idgen_private.citus_group() THEN
            EXECUTE node.query INTO answer;
            RETURN NEXT answer;
        ELSE
            RETURN NEXT idgen_private.ask_node(node.groupid, node.query);
        END IF;
    END LOOP;
EXCEPTION WHEN system_error THEN
    RETURN NEXT NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.ask_shards IS
    'runs a query on each node that has shards of a table; the last answer is NULL if a node failed';

-- A check goes on without a node, and reports it. Whatever may move a counter must see every row.
CREATE FUNCTION idgen_private.search_nodes(tbl regclass, col text, low bigint, high bigint, start bigint,
    increment bigint, wants_all boolean, full_scan boolean) RETURNS SETOF bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    answer text;
BEGIN
    FOR answer IN SELECT idgen_private.ask_shards(tbl, 'SELECT idgen_private.column_values(%L, '
        || replace(format('%L, %s, %s, %s, %s, %L, %L)', col, low, high, start, increment, wants_all, full_scan),
            '%', '%%'))
    LOOP
        IF answer IS NULL AND full_scan THEN
            RAISE system_error USING MESSAGE = format('could not read every shard of %s', tbl),
                HINT = 'Try again when idgen_check() reaches every node, and the table is not locked.';
        END IF;
        RETURN QUERY SELECT unnest(coalesce(answer, '{NULL}')::bigint[]);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.search_nodes IS 'a distributed column''s values, from each node';

-- Shards are read later than their counter was, so they may hold IDs that it has issued since.
CREATE FUNCTION idgen_private.was_issued_since(tbl regclass, tag_name text, seq regclass, top bigint)
    RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF top IS NULL OR num_nonnulls(tag_name, seq) = 0 OR NOT idgen_private.has_shards(tbl) THEN
        RETURN false;
    ELSIF seq IS NOT NULL THEN
        RETURN coalesce(top < idgen_private.next_value(seq), true);
    END IF;
    RETURN NOT EXISTS (
        SELECT FROM idgen_private.segments WHERE tag = tag_name AND shared_as IS NULL AND top > coalesce(max_id, -1)
        UNION ALL
        SELECT FROM generate_series(0, 1) slot, idgen_private.cached_batch(tag_name, slot) cached,
            idgen_private.stopped_batch(idgen_private.tag_sequence(tag_name), slot) stopped
        WHERE top BETWEEN cached.first_id AND cached.last_id OR top BETWEEN stopped.first_id AND stopped.last_id);
END
$$;
COMMENT ON FUNCTION idgen_private.was_issued_since IS 'whether a value that a search found is no longer ahead';

CREATE FUNCTION idgen_private.shard_numbers(shards regclass[], col name, formats text[], year_starts int,
    full_scan boolean, current date, reserved bigint) RETURNS bigint[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
AS $$
    SELECT ARRAY[max(n), count(*)]
    FROM unnest(shards) shard, idgen_private.series_rows(shard, col, '', formats, year_starts, full_scan)
    WHERE period = current AND n > reserved
$$;
COMMENT ON FUNCTION idgen_private.shard_numbers IS 'the largest of a period''s numbers above one, and their count';

-- A series in a distributed table is compared with what it has reserved for all nodes, in its current
-- period. `advance` is right if the rows run on from there.
CREATE FUNCTION idgen_private.distributed_series_behind(full_scan boolean)
    RETURNS TABLE (series text, label text, period date, top bigint, run_on boolean, advance text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET datestyle = iso
AS $$
DECLARE
    source record;
    held bigint;
BEGIN
    FOR source IN
        SELECT f.*, greatest(p.period, p.todays_period) AS period,
            greatest(s.start - 1, CASE WHEN p.period >= p.todays_period THEN p.last_value END) AS reserved
        FROM idgen_private.series_sources(NULL) f JOIN idgen_private.series s ON s.name = f.series COLLATE "C"
        JOIN idgen_private.tag t USING (tag), idgen_private.series_position(s.name) p
        WHERE idgen_private.has_shards(f.member) AND NOT s.gapless AND t.shared_as IS NULL
    LOOP
        SELECT max((answer::bigint[])[1]), sum((answer::bigint[])[2]) INTO top, held
        FROM idgen_private.ask_shards(source.member, 'SELECT idgen_private.shard_numbers(%L, '
            || replace(format('%L, %L, %s, %L, %L, %s)', source.col, source.formats, source.year_starts, full_scan,
                source.period, source.reserved), '%', '%%')) answer;
        CONTINUE WHEN top IS NULL OR (SELECT (p.period, p.last_value) >= (source.period, top)
            FROM idgen_private.series_position(source.series) p) IS TRUE;
        series := source.series;
        period := nullif(source.period, '-infinity');
        label := idgen_private.column_name(source.member, source.col);
        run_on := source.granted AND NOT source.contested AND top - source.reserved - held <= 100 + held / 100;
        advance := format('SELECT @extschema@.idgen_advance_series(%L, %s%s)', series, top,
            ', on_date => ' || quote_literal(period));
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.distributed_series_behind IS 'the series that have yet to issue what a shard holds';

-- What concerns tables, and tags that are not the worker's own, is the coordinator's to report.
CREATE FUNCTION idgen_private.worker_findings(full_scan boolean) RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM idgen_private.server_findings()
    UNION ALL
    SELECT * FROM idgen_private.failover_findings() WHERE code <> 'inherited_counters'
    UNION ALL
    SELECT f.* FROM idgen_private.status(), idgen_private.value_findings(layout, full_scan) f WHERE code = 'tag_behind'
    UNION ALL
    SELECT * FROM (SELECT * FROM idgen_private.tag_findings() UNION ALL SELECT * FROM idgen_private.fleet_findings()) f
    WHERE code = 'frequent_stalls' OR NOT EXISTS (
        SELECT FROM idgen_private.tag WHERE tag = object COLLATE "C" AND idgen_private.is_mirror(shared_as))
$$;
COMMENT ON FUNCTION idgen_private.worker_findings IS 'the rows of idgen_check() on a Citus worker';

CREATE FUNCTION idgen_private.node_report(findings jsonb) RETURNS jsonb
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT jsonb_build_object('node_id', node_id, 'node_source', node_source, 'layout', layout, 'findings', findings,
        'own_tags', ARRAY(SELECT tag FROM idgen_private.tag WHERE shared_as IS NULL AND increment = 1),
        'keys', (SELECT coalesce(jsonb_object_agg(name, idgen_private.key_digest(k)), '{}') FROM idgen_private.mask_key k))
    FROM idgen_private.status()
$$;
COMMENT ON FUNCTION idgen_private.node_report IS 'what the coordinator''s check must know of a node';

-- Being SECURITY DEFINER makes it read the shards as the check does; see src/postgres/citus/shards.c.
CREATE FUNCTION idgen_private.worker_report(full_scan boolean) RETURNS jsonb
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
AS $$
    SELECT idgen_private.node_report(coalesce(jsonb_agg(f), '[]'))
    FROM idgen_private.findings(full_scan) f
$$;
COMMENT ON FUNCTION idgen_private.worker_report IS 'the same with the node''s own findings';

-- A node that does not answer has only an `error`.
CREATE FUNCTION idgen_private.node_reports(full_scan boolean) RETURNS TABLE (node text, report jsonb)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    worker int;
BEGIN
    RETURN QUERY SELECT 'the coordinator', idgen_private.node_report('[]');
    FOR worker, node IN SELECT groupid, format('%s:%s', nodename, nodeport) FROM pg_dist_node
        WHERE groupid <> 0 AND noderole = 'primary' AND isactive AND nodecluster = current_setting('citus.cluster_name')
    LOOP
        BEGIN
            report := idgen_private.ask_node(worker, format('SELECT idgen_private.worker_report(%L)', full_scan));
        EXCEPTION WHEN system_error THEN
            report := jsonb_build_object('error', SQLERRM);
        END;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.node_reports IS 'those of the coordinator and of every active worker';

CREATE FUNCTION idgen_private.cluster_findings(full_scan boolean) RETURNS SETOF idgen_private.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idgen_private.citus_group() > 0 THEN
        RETURN QUERY SELECT * FROM idgen_private.worker_findings(full_scan);
    END IF;
    IF idgen_private.citus_group() IS NULL OR pg_is_in_recovery() THEN
        RETURN;
    END IF;
    RETURN QUERY SELECT 'error', 'cluster_node_id', 'idgen.layout',
        format('layout "%s" has no node id for Citus group %s, so that node issues no snowflakes; give every '
            'node a layout with more bits for the node, or a node id of its own', layout, idgen_private.citus_group()), NULL
    FROM idgen_private.status() WHERE node_source = 'cluster' AND node_id IS NULL AND layout IS NOT NULL
        AND EXISTS (SELECT FROM pg_dist_node WHERE groupid = 0);
    IF idgen_private.citus_group() > 0 THEN
        RETURN;
    END IF;

    RETURN QUERY
    WITH nodes AS MATERIALIZED (SELECT * FROM idgen_private.node_reports(full_scan)),
        here AS (SELECT report AS ours FROM nodes WHERE node = 'the coordinator')
    SELECT f.severity, f.code, f.object, format('on %s: %s', node, f.problem) COLLATE "default", f.fix
    FROM nodes, jsonb_populate_recordset(NULL::idgen_private.finding, report->'findings') f
    UNION ALL
    SELECT 'error', 'cluster_node_silent', node, report->>'error', NULL FROM nodes WHERE report ? 'error'
    UNION ALL
    SELECT 'error', 'cluster_node_id', 'idgen.node_id',
        format('%s have node id %s, so their snowflakes can repeat; leave idgen.node_id unset on every node',
            string_agg(node, ' and ' ORDER BY node), report->>'node_id'), NULL
    FROM nodes WHERE report->>'node_id' IS NOT NULL GROUP BY report->>'node_id' HAVING count(*) > 1
    UNION ALL
    SELECT 'error', 'cluster_unsynced', node,
        'the node lacks Citus''s metadata, so it has neither the cluster''s tags nor a node id from it',
        'SELECT start_metadata_sync_to_all_nodes()'
    FROM nodes WHERE report->>'node_source' = 'random'
    UNION ALL
    SELECT 'error', 'cluster_differs', 'idgen.layout',
        format('%s has layout "%s" and the coordinator "%s", so their snowflakes can repeat; Citus copies no '
            'settings, so set it on every node', node, report->>'layout', ours->>'layout'), NULL
    FROM nodes, here WHERE report->>'layout' <> ours->>'layout'
    UNION ALL
    SELECT 'error', 'cluster_differs', own.tag,
        format('%s has a counter of its own under this name, whose IDs other nodes can issue too; create or '
            'advance the coordinator''s above it, and then drop it on that node', node), NULL
    FROM nodes, jsonb_array_elements_text(report->'own_tags') own(tag) WHERE node <> 'the coordinator'
    UNION ALL
    SELECT 'error', 'cluster_differs', theirs.key,
        format('%s has a mask key of its own under this name, which masks differently; when nothing that it '
            'has masked is in use, drop it on that node', node), NULL
    FROM nodes, here, jsonb_each_text(report->'keys') theirs
    WHERE theirs.value IS DISTINCT FROM ours->'keys'->>theirs.key
    UNION ALL
    SELECT 'warning', 'cluster_unsynced', 'pg_dist_node',
        'the workers do not know the coordinator''s address, so they can get no node id, tag, series or mask '
        'key; give it with citus_set_coordinator_host()', NULL
    WHERE NOT EXISTS (SELECT FROM pg_dist_node WHERE groupid = 0)
    UNION ALL
    SELECT 'error', 'series_behind', series COLLATE "default",
        format('%s holds number %s, which the series has yet to issue%s', label, top,
            CASE WHEN NOT run_on THEN '; if the rows are its own, run ' || advance END),
        CASE WHEN run_on THEN advance END
    FROM idgen_private.distributed_series_behind(full_scan);
END
$$;
COMMENT ON FUNCTION idgen_private.cluster_findings IS 'the rows of idgen_check() about a Citus cluster and its workers';

-- A worker's batches may hold the IDs of rows that were inserted by hand. Its next ones are above the
-- coordinator's counter, so outdating its mirrors mends that.
CREATE FUNCTION idgen_private.resync_cluster() RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    behind record;
BEGIN
    IF idgen_private.citus_group() IS DISTINCT FROM 0 THEN
        RETURN;
    END IF;
    PERFORM idgen_private.tell_at_commit('idgen_private.outdate_tag(tag, false) FROM idgen_private.tag');
    FOR behind IN SELECT * FROM idgen_private.distributed_series_behind(true) LOOP
        IF behind.run_on THEN
            PERFORM idgen_private.advance_series(behind.series, behind.top, '', behind.period);
            RETURN NEXT (behind.series, 'advance'::text, behind.advance);
        ELSE
            RETURN NEXT idgen_private.decision(behind.series,
                format('%s holds number %s, and the rows may not be its own', behind.label, behind.top), behind.advance);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.resync_cluster IS 'the part of idgen_resync that only a Citus coordinator has';
