-- Citus: adopting a column of a distributed table.
--
-- Citus refuses to alter a distributed sequence, an identity, or the default of a distribution column.
-- Such a step runs on the coordinator alone. The workers' sequences stay as they are, in ranges of their
-- own. Their copies of the table are made anew, in the same transaction, which takes a superuser.

CREATE FUNCTION idgen_private.on_coordinator_alone(statement text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN 'SET LOCAL citus.enable_ddl_propagation = off; ' || statement
        || '; SET LOCAL citus.enable_ddl_propagation = on';
COMMENT ON FUNCTION idgen_private.on_coordinator_alone IS 'a statement that Citus neither checks nor passes on';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.on_coordinator_alone');

CREATE FUNCTION idgen_private.cluster_default_step(tbl regclass, col name, statement text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target pg_attribute := (SELECT a FROM pg_attribute a WHERE attrelid = tbl AND attname = col);
    needs_sync boolean := target.attidentity <> '' OR EXISTS (
        SELECT FROM pg_dist_partition WHERE logicalrelid = tbl
            AND CASE WHEN partkey IS NOT NULL THEN column_to_column_name(logicalrelid, partkey) = col END);
    -- On workers, Citus replaces a narrow column's default by one that fails, if it depends on a sequence.
    -- So once Citus has seen the sequence, the default's last argument names it in text instead.
    detached text := CASE WHEN target.atttypid <> 'bigint'::regtype AND strpos(statement, 'idgen_private.key(') > 0
        THEN left(statement, -1) || '::text::regclass)' END;
    statements text := concat_ws('; ', statement, detached);
BEGIN
    IF needs_sync AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('only a superuser can adopt %s', idgen_private.column_name(tbl, col)),
            DETAIL = 'A distribution column or an identity changes only by a sync of Citus''s metadata.',
            HINT = 'Have a superuser run this.';
    ELSIF needs_sync THEN
        -- Any ALTER TABLE that Citus sees makes it create on the workers what the table depends on.
        statements := concat_ws('; ', idgen_private.on_coordinator_alone(statement),
            format('ALTER TABLE %s OWNER TO %s', tbl, (SELECT relowner::regrole FROM pg_class WHERE oid = tbl)),
            idgen_private.on_coordinator_alone(detached), 'PERFORM start_metadata_sync_to_all_nodes()');
    END IF;

    -- Citus sends the workers the whole text that a statement is in. In a block, each has its own.
    RETURN CASE WHEN statements = statement THEN statement ELSE format('DO %L', 'BEGIN ' || statements || '; END') END;
END
$$;
COMMENT ON FUNCTION idgen_private.cluster_default_step IS 'the step that sets a distributed column''s default';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.cluster_default_step');

-- Call it in the query that plans the steps, whose snapshot has the column as it was.
CREATE FUNCTION idgen_private.cluster_step(tbl regclass, col name, action text, statement text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF statement IS NULL OR NOT idgen_private.has_shards(tbl) THEN
        RETURN statement;
    ELSIF idgen_private.citus_group() > 0 THEN
        RAISE feature_not_supported USING MESSAGE = format('cannot adopt a column of %s on a Citus worker', tbl),
            HINT = 'Run this on the coordinator, which does it for every node.';
    ELSIF action = 'start sequence' THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot give distributed table %s a new sequence', tbl),
            DETAIL = 'Citus gives each worker''s sequence a range, and the column may have IDs in those.',
            HINT = 'Adopt the column to snowflakes or to a tag.';
    ELSIF starts_with(statement, 'LOCK TABLE ') THEN
        -- A sync cannot follow a query that had several connections to a node.
        RETURN 'SET LOCAL citus.multi_shard_modify_mode = sequential; ' || statement;
    ELSIF starts_with(statement, 'ALTER SEQUENCE ') OR action = 'drop identity' THEN
        RETURN idgen_private.on_coordinator_alone(statement);
    ELSIF action = 'set default' THEN
        RETURN idgen_private.cluster_default_step(tbl, col, statement);
    END IF;
    RETURN statement;
END
$$;
COMMENT ON FUNCTION idgen_private.cluster_step IS 'a step of an adoption, as it must be for a distributed table';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.cluster_step');
