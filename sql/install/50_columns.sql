-- What the catalogs say about key columns, for idgen_adopt and idgen_check. The search path of these
-- functions makes names of relations print with their schema. Those that are called for each column
-- forbid the plans that read a whole catalog, so their cost does not depend on the database's size.

CREATE FUNCTION idgen_private.column_name(tbl regclass, col name) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    RETURN format('%s.%I', tbl, col);
COMMENT ON FUNCTION idgen_private.column_name(regclass, name) IS 'a column''s name in full, quoted';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.column_name(regclass, name)');

CREATE FUNCTION idgen_private.type_limit(type regtype, typmod int) RETURNS bigint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN t.typtype = 'd' THEN idgen_private.type_limit(t.typbasetype, t.typtypmod)
        WHEN type = 'smallint'::regtype THEN 32767
        WHEN type = 'integer'::regtype THEN 2147483647
        WHEN type = 'real'::regtype THEN 16777216
        WHEN type = 'double precision'::regtype THEN 9007199254740992
        -- A numeric's modifier is 4 more than its precision and scale, of 16 bits each.
        WHEN type = 'numeric'::regtype AND typmod >= 4 THEN least(9223372036854775807,
            10::numeric ^ greatest(((typmod - 4) >> 16) - ((typmod - 4) & 65535), 0) - 1)::bigint
        ELSE 9223372036854775807
    END
    FROM pg_type t WHERE t.oid = type
$$;
COMMENT ON FUNCTION idgen_private.type_limit(regtype, int) IS
    'the ID up to which a type holds every ID exactly';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.type_limit(regtype, int)');

CREATE FUNCTION idgen_private.table_family(tbl regclass) RETURNS SETOF regclass
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
    WITH RECURSIVE family(member) AS (
        SELECT tbl::oid
        UNION
        SELECT i.inhrelid FROM family JOIN pg_inherits i ON i.inhparent = member
    )
    SELECT member::regclass FROM family
$$;
COMMENT ON FUNCTION idgen_private.table_family(regclass) IS
    'a table with its partitions or children, at every depth';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.table_family(regclass)');

CREATE FUNCTION idgen_private.narrow_columns(tbl regclass, col name, needed bigint)
    RETURNS TABLE (label text, type regtype, id_limit bigint, widen_sql text, holder regclass,
        holder_column name)
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
    WITH RECURSIVE holder(rel, attname) AS (
        SELECT tbl::oid, col COLLATE "C"
        UNION
        SELECT follower.* FROM holder h, LATERAL (
            SELECT i.inhrelid, h.attname FROM pg_inherits i WHERE i.inhparent = h.rel
            UNION ALL
            SELECT coalesce(pg_partition_root(k.conrelid), k.conrelid)::oid, (
                SELECT attname FROM pg_attribute WHERE attrelid = k.conrelid
                    AND attnum = k.conkey[array_position(k.confkey, referenced.attnum)])
            FROM pg_attribute referenced, pg_constraint k
            WHERE referenced.attrelid = h.rel AND referenced.attname = h.attname
                AND k.confrelid = h.rel AND referenced.attnum = ANY (k.confkey)
                -- No index finds the foreign keys to a table, but one finds what depends on it.
                AND k.oid = ANY (ARRAY(SELECT objid FROM pg_depend
                    WHERE refclassid = 'pg_class'::regclass AND refobjid = h.rel))
        ) follower
    ), narrow AS MATERIALIZED (
        SELECT h.rel, h.attname, a.atttypid, id_limit
        FROM holder h, LATERAL (SELECT atttypid, atttypmod FROM pg_attribute
                WHERE attrelid = h.rel AND attname = h.attname AND atttypid <> 'bigint'::regtype
                LIMIT 1) a,
            idgen_private.type_limit(a.atttypid, a.atttypmod) id_limit
        WHERE id_limit < needed
    )
    SELECT idgen_private.column_name(h.rel, h.attname), h.atttypid::regtype, id_limit,
        format('ALTER TABLE %s ALTER COLUMN %I TYPE bigint', h.rel::regclass, h.attname),
        h.rel::regclass, h.attname
    FROM narrow h
    -- A child's type changes with its parent's.
    WHERE (h.rel, h.attname) NOT IN (
        SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = rel)), attname FROM narrow)
    ORDER BY h.rel <> tbl, 1
$$;
COMMENT ON FUNCTION idgen_private.narrow_columns(regclass, name, bigint) IS
    'those of a column and the foreign keys that lead to it which cannot hold an ID';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.narrow_columns(regclass, name, bigint)');

-- A call is "direct" if its ID is stored as it is, apart from casts. The generator has the name
-- that idgen_adopt gives it. The tag or the sequence is NULL unless it is a constant. A sequence that
-- is named in text, with no schema, is looked for in `home` and then in public.
CREATE FUNCTION idgen_private.generator_calls(expression pg_node_tree, home oid)
    RETURNS TABLE (generator text, tag text, seq regclass, direct boolean)
    LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'idgen_pg_generator_calls';
COMMENT ON FUNCTION idgen_private.generator_calls IS
    'the calls of idgen''s generators and of nextval in a default';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.generator_calls');

CREATE FUNCTION idgen_private.column_calls(tbl regclass, col name)
    RETURNS TABLE (generator text, tag text, seq regclass, direct boolean)
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT c.* FROM pg_attribute a, idgen_private.generator_calls(coalesce(
        (SELECT adbin FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum),
        (SELECT typdefaultbin FROM pg_type WHERE oid = a.atttypid)),
        (SELECT relnamespace FROM pg_class WHERE oid = tbl)) c
    WHERE a.attrelid = tbl AND a.attname = col
$$;
COMMENT ON FUNCTION idgen_private.column_calls IS
    'those calls in one column''s default, or in its domain''s';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.column_calls');

-- The generator is 'served' for an identity column or a plain nextval whose sequence idgen serves.
--
-- Here and in the health check, each row finds its partners by an index, in a subquery that the
-- planner cannot turn into a join. With a join, its guess of one row would make the time quadratic.
CREATE FUNCTION idgen_private.fed_columns()
    RETURNS TABLE (tbl regclass, col name, generator text, tag text, direct boolean,
        inherited boolean, seq regclass)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
    WITH serving(call) AS MATERIALIZED (
        SELECT format(':funcid %s ', 'nextval(regclass)'::regprocedure::oid)
    ), caller AS MATERIALIZED (
        SELECT DISTINCT classid, objid FROM pg_depend
        WHERE refclassid = 'pg_proc'::regclass AND refobjid = ANY (ARRAY(
            SELECT oid FROM pg_proc
            WHERE pronamespace = (SELECT extnamespace FROM pg_extension WHERE extname = 'idgen')
                AND proname IN
                    ('idgen_segment', 'idgen_snowflake', 'idgen_snowflake_for_shard', 'idgen_nextval')))
        -- Nothing records who calls the server's own functions, and a sequence may be named in text.
        UNION SELECT tableoid, oid FROM pg_attrdef WHERE strpos(adbin, (SELECT call FROM serving)) > 0
        UNION SELECT tableoid, oid FROM pg_type WHERE strpos(typdefaultbin, (SELECT call FROM serving)) > 0
    ), fed(rel, number) AS MATERIALIZED (
        SELECT own.* FROM caller,
            LATERAL (SELECT adrelid, adnum::int FROM pg_attrdef WHERE oid = objid OFFSET 0) own
        WHERE classid = 'pg_attrdef'::regclass
        UNION
        SELECT objid, objsubid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_type'::regclass
            AND refobjid = ANY (ARRAY(SELECT objid FROM caller WHERE classid = 'pg_type'::regclass))
    )
    SELECT rel::regclass, a.attname, replace(c.generator, 'serial', 'served'), c.tag, c.direct,
        EXISTS (SELECT FROM pg_inherits, idgen_private.column_calls(inhparent, a.attname) parents
            WHERE inhrelid = rel AND parents IS NOT DISTINCT FROM c OFFSET 0),
        c.seq
    FROM fed,
        LATERAL (SELECT attname FROM pg_attribute JOIN pg_class t ON t.oid = rel
            WHERE attrelid = rel AND attnum = number AND t.relkind IN ('r', 'p', 'f')
                AND NOT pg_is_other_temp_schema(t.relnamespace) OFFSET 0) a,
        idgen_private.column_calls(rel, a.attname) c
    WHERE c.generator <> 'serial' OR idgen_private.is_served(c.seq)
    UNION ALL
    SELECT d.refobjid::regclass, (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (d.refobjid, d.refobjsubid)),
        'served', NULL, true, false, seqrelid::regclass
    FROM pg_sequence, LATERAL (SELECT refobjid, refobjsubid FROM pg_depend
        WHERE (classid, objid, deptype) = ('pg_class'::regclass, seqrelid, 'i') OFFSET 0) d
    WHERE idgen_private.is_served(seqrelid)
$$;
COMMENT ON FUNCTION idgen_private.fed_columns() IS
    'the columns whose default, or whose domain''s default, calls a generator, and those that are served';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.fed_columns()');

-- This reads one tag's users from the defaults alone, in a fraction of the time of fed_columns.
CREATE FUNCTION idgen_private.other_users_of_tag(tag_name text, tbl regclass, col name) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
    WITH own AS MATERIALIZED (
        SELECT d.oid FROM idgen_private.table_family(tbl) member,
            LATERAL (SELECT oid FROM pg_attrdef WHERE adrelid = member AND adnum =
                (SELECT attnum FROM pg_attribute WHERE attrelid = member AND attname = col) OFFSET 0) d)
    SELECT string_agg(label, ', ' ORDER BY label) FROM pg_depend, LATERAL (
        SELECT idgen_private.column_name(adrelid,
            (SELECT attname FROM pg_attribute WHERE attrelid = adrelid AND attnum = adnum))
        FROM pg_attrdef d WHERE (tableoid, oid) = (classid, objid) AND oid NOT IN (TABLE own)
            AND tag_name IN (SELECT tag FROM idgen_private.generator_calls(adbin, 0))
        UNION ALL
        SELECT 'domain ' || oid::regtype FROM pg_type WHERE (tableoid, oid) = (classid, objid)
            AND tag_name IN (SELECT tag FROM idgen_private.generator_calls(typdefaultbin, 0))
            AND oid <> (SELECT atttypid FROM pg_attribute WHERE attrelid = tbl AND attname = col)
    ) users(label)
    WHERE refclassid = 'pg_proc'::regclass AND refobjid = '@extschema@.idgen_segment(text)'::regprocedure
$$;
COMMENT ON FUNCTION idgen_private.other_users_of_tag IS
    'the defaults that name a tag, but for one column''s, or NULL';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.other_users_of_tag');

CREATE FUNCTION idgen_private.column_max(tbl regclass, col name, low bigint, high bigint,
    start bigint, increment int, full_scan boolean, OUT top bigint, OUT complete boolean)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_column_max';
COMMENT ON FUNCTION idgen_private.column_max(regclass, name, bigint, bigint, bigint, int, boolean)
    IS 'a column''s largest value from low to high that is start plus a multiple of increment';

CREATE FUNCTION idgen_private.column_values(shards regclass[], col name, low bigint, high bigint, start bigint,
    increment bigint, wants_all boolean, full_scan boolean) RETURNS bigint[]
    LANGUAGE c STABLE STRICT SET lock_timeout = '5s' AS 'MODULE_PATHNAME', 'idgen_pg_column_values';
COMMENT ON FUNCTION idgen_private.column_values IS
    'for Citus, such values of some shards: all or the largest of each, and NULL for one not searched';

CREATE FUNCTION idgen_private.holds_integers(tbl regclass, col name) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE base(type) AS (
        SELECT atttypid FROM pg_attribute WHERE attrelid = tbl AND attname = col
        UNION ALL
        SELECT (SELECT typbasetype FROM pg_type WHERE oid = type) FROM base WHERE type <> 0
    )
    SELECT EXISTS (SELECT FROM base WHERE type = ANY ('{int2,int4,int8}'::regtype[]))
$$;
COMMENT ON FUNCTION idgen_private.holds_integers IS
    'whether a column is of an integer type, or of a domain over one';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.holds_integers');

-- The one rule by which a tool moves a counter unasked: only over rows that run on from it. Those
-- beyond a wide hole may be another site's, and both sites would then issue the same IDs.
CREATE FUNCTION idgen_private.rows_ahead(tables regclass[], columns name[], past bigint, high bigint,
    start bigint, increment bigint, OUT top bigint, OUT run_on boolean, OUT reached bigint)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_rows_ahead';
COMMENT ON FUNCTION idgen_private.rows_ahead IS
    'the largest value that a counter has yet to reach in these columns, whether the rows run on to it, and how far they do';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.rows_ahead');

CREATE FUNCTION idgen_private.hole_note(top bigint, statement text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('some rows up to %s do not run on from the counter, so they may be another site''s; if '
        'so, give the counter a maximum below them, and if not, run %s', top, statement)
$$;
COMMENT ON FUNCTION idgen_private.hole_note IS 'what to decide about rows that do not run on from a counter';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.hole_note');
