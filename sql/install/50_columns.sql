-- What the catalogs say about key columns, for idgen_adopt and idgen_check. The search path of these
-- functions makes names of relations print with their schema.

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
    RETURNS TABLE (label text, type regtype, id_limit bigint, widen_sql text)
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE holder(rel, attname) AS (
        SELECT tbl::oid, col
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
        format('ALTER TABLE %s ALTER COLUMN %I TYPE bigint', h.rel::regclass, h.attname)
    FROM narrow h
    -- A child's type changes with its parent's.
    WHERE (h.rel, h.attname) NOT IN (
        SELECT inhrelid, attname FROM narrow JOIN pg_inherits ON inhparent = rel)
    ORDER BY h.rel <> tbl, 1
$$;
COMMENT ON FUNCTION idgen_private.narrow_columns(regclass, name, bigint) IS
    'those of a column and the foreign keys that lead to it which cannot hold an ID';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.narrow_columns(regclass, name, bigint)');

-- A default is "direct" if the generator's ID is stored as it is, apart from casts. The tag is NULL
-- for snowflakes, and where it is not a constant.
CREATE FUNCTION idgen_private.fed_columns()
    RETURNS TABLE (tbl regclass, col name, generator text, tag text, direct boolean,
        inherited boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off
AS $$
    WITH generator(name, function) AS (
        SELECT split_part(p.proname, '_', 2), p.oid
        FROM pg_proc p JOIN pg_extension e ON e.extnamespace = p.pronamespace
        WHERE e.extname = 'idgen'
            AND p.proname IN ('idgen_segment', 'idgen_snowflake', 'idgen_snowflake_for_shard')
    ), fed AS (
        SELECT a.attrelid, a.attname, g.name, g.function,
            coalesce(pg_get_expr(own.adbin, own.adrelid), pg_get_expr(t.typdefaultbin, 0)) AS source
        FROM generator g
        JOIN pg_depend d ON d.refclassid = 'pg_proc'::regclass AND d.refobjid = g.function
        LEFT JOIN pg_attrdef own ON d.classid = 'pg_attrdef'::regclass AND own.oid = d.objid
        LEFT JOIN pg_type t ON d.classid = 'pg_type'::regclass AND t.oid = d.objid
        CROSS JOIN LATERAL (
            SELECT attrelid, attname FROM pg_attribute
            WHERE attrelid = own.adrelid AND attnum = own.adnum
            UNION ALL
            SELECT attrelid, attname FROM pg_attribute
            WHERE t.oid IS NOT NULL AND atttypid = t.oid AND NOT atthasdef
        ) a
        JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'f')
        WHERE NOT pg_is_other_temp_schema(c.relnamespace)
    )
    SELECT f.attrelid::regclass, f.attname, f.name,
        replace(substring(f.source FROM $re$idgen_segment\(\(?'((?:[^']|'')*)'::[a-z ]+(?:\)::text)?\)$re$),
            '''''', ''''),
        -- Without its quoted parts, a direct default is one call and perhaps a cast.
        regexp_replace(f.source, $re$'[^']*'|"[^"]*"$re$, '', 'g')
            ~ '^\(?\w*\.?idgen_(segment|snowflake|snowflake_for_shard)\(.*\)(::[\w. ]+)?$'
            AND regexp_replace(f.source, $re$'[^']*'|"[^"]*"$re$, '', 'g') !~ '[-+*/%|&#<>]',
        (f.attrelid, f.attname, f.source) IN (
            SELECT inhrelid, attname, source FROM fed JOIN pg_inherits ON inhparent = attrelid)
    FROM fed f
$$;
COMMENT ON FUNCTION idgen_private.fed_columns() IS
    'the columns whose default, or whose domain''s default, calls a generator';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.fed_columns()');

CREATE FUNCTION idgen_private.column_max(tbl regclass, col name, low bigint, high bigint,
    start bigint, increment int, full_scan boolean, OUT top bigint, OUT complete boolean)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_column_max';
COMMENT ON FUNCTION idgen_private.column_max(regclass, name, bigint, bigint, bigint, int, boolean)
    IS 'a column''s largest value from low to high that is start plus a multiple of increment';
