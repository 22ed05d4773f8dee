-- Series. Each is a row here and a hidden tag, which holds its grants and, unless the series is
-- gapless, is its counter. The library reads the columns of both tables by position.

CREATE FUNCTION idgen_private.series_resets(format text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_series_resets';
COMMENT ON FUNCTION idgen_private.series_resets IS
    'when the counters of a format start again: day, month, year or never; fails for a bad format';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.series_resets');

-- idgen_alter_series sets the columns from year_starts to altered. The last three tell a logical
-- replica that its origin has dropped the series and created it again.
CREATE TABLE idgen_private.series (
    name      text COLLATE pg_catalog."C" CONSTRAINT series_pkey PRIMARY KEY
              CHECK (pg_catalog.length(name) BETWEEN 1 AND 128),
    format    text    NOT NULL CHECK (idgen_private.series_resets(format) IS NOT NULL),
    time_zone text    NOT NULL,
    gapless   boolean NOT NULL,
    start     bigint  NOT NULL CHECK (start >= 0::bigint),
    tag       text COLLATE pg_catalog."C" NOT NULL CONSTRAINT series_tag_key UNIQUE
              CHECK (pg_catalog.starts_with(tag, 'idgen_series:') AND pg_catalog.length(tag) <= 128),
    year_starts     int     NOT NULL DEFAULT 1 CHECK (year_starts BETWEEN 1 AND 12),
    closed_before   date,
    earlier_formats text[]  NOT NULL DEFAULT '{}',
    altered         timestamptz,
    origin          text,
    created         timestamptz,
    imported        boolean NOT NULL DEFAULT false
);
SELECT pg_catalog.pg_extension_config_dump('idgen_private.series', '');

CREATE FUNCTION idgen_private.series_origin() RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s/%s', system_identifier, oid) FROM pg_control_system(), pg_database
    WHERE datname = current_database()
$$;
COMMENT ON FUNCTION idgen_private.series_origin IS 'names this database among those of all servers';

-- The gapless counters. The period is its first day, but 1 January for a fiscal year, and -infinity
-- if the counter never resets.
-- Free space on each page lets an update stay there, and leave the index alone.
CREATE TABLE idgen_private.series_counter (
    series     text COLLATE pg_catalog."C",
    scope      text COLLATE pg_catalog."C",
    period     date,
    last_value bigint NOT NULL,
    CONSTRAINT series_counter_pkey PRIMARY KEY (series, scope, period)
) WITH (fillfactor = 80);
SELECT pg_catalog.pg_extension_config_dump('idgen_private.series_counter', '');

-- A transaction writes a counter's row at its first draw and at its end, and counts in memory between.
-- So whatever reads the table calls the first of these, and whatever changes it the second.
CREATE FUNCTION idgen_private.last_counted(series text, scope text, period date, last_value bigint)
RETURNS bigint
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idgen_pg_last_counted';
COMMENT ON FUNCTION idgen_private.last_counted IS
    'a gapless counter''s value, with the draws of this transaction';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.last_counted');

CREATE FUNCTION idgen_private.write_counters() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_write_counters';
COMMENT ON FUNCTION idgen_private.write_counters IS
    'writes the draws of this transaction to the rows of their gapless counters';

CREATE FUNCTION idgen_private.first_day(format text, year_starts int, period date) RETURNS date
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_first_day';
COMMENT ON FUNCTION idgen_private.first_day IS 'the first day of a stored period; NULL for -infinity';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.first_day');

CREATE FUNCTION @extschema@.idgen_number(series text, scope text DEFAULT '', on_date date DEFAULT NULL)
RETURNS text
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_number';
COMMENT ON FUNCTION @extschema@.idgen_number IS 'the next number of a series';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_number');

CREATE FUNCTION @extschema@.idgen_set_number() RETURNS trigger
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_set_number';
COMMENT ON FUNCTION @extschema@.idgen_set_number IS
    'numbers a row that has no number; the arguments are (column, series [, scope_column [, date_column]])';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_set_number');

CREATE FUNCTION @extschema@.idgen_create_series(
    name text, format text DEFAULT '{n}', time_zone text DEFAULT 'UTC', gapless boolean DEFAULT false,
    start bigint DEFAULT 1, shared_as text DEFAULT NULL, if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_create_series';
COMMENT ON FUNCTION @extschema@.idgen_create_series IS
    'creates a series of numbers that people read, from which its creator may draw';
CALL idgen_private.allow('manager', 'FUNCTION idgen_create_series');

CREATE FUNCTION @extschema@.idgen_advance_series(
    name text, past bigint, scope text DEFAULT '', on_date date DEFAULT NULL) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_advance_series';
COMMENT ON FUNCTION @extschema@.idgen_advance_series IS
    'makes the later numbers of one of a series'' counters exceed a number';
CALL idgen_private.allow('manager', 'FUNCTION idgen_advance_series');

CREATE FUNCTION @extschema@.idgen_drop_series(name text, if_exists boolean DEFAULT false) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_drop_series';
COMMENT ON FUNCTION @extschema@.idgen_drop_series IS
    'drops a series, and forgets which numbers it issued';
CALL idgen_private.allow('manager', 'FUNCTION idgen_drop_series');

CREATE FUNCTION @extschema@.idgen_grant_series(name text, grantee name) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_grant_series';
COMMENT ON FUNCTION @extschema@.idgen_grant_series IS 'lets a role, or public, draw from a series';
CALL idgen_private.allow('manager', 'FUNCTION idgen_grant_series');

CREATE FUNCTION @extschema@.idgen_revoke_series(name text, grantee name) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_revoke_series';
COMMENT ON FUNCTION @extschema@.idgen_revoke_series IS 'takes back the right to draw from a series';
CALL idgen_private.allow('manager', 'FUNCTION idgen_revoke_series');

CREATE VIEW @extschema@.idgen_series AS
SELECT s.name, s.format, s.time_zone, s.gapless, s.start, t.shared_as,
    idgen_private.series_resets(s.format) AS resets, s.year_starts, s.closed_before
FROM idgen_private.series s LEFT JOIN idgen_private.tag t USING (tag);
COMMENT ON VIEW @extschema@.idgen_series IS 'this database''s series and their settings';
CALL idgen_private.allow('monitor', 'TABLE idgen_series');

-- Everyone may execute this, since it asks for SELECT on idgen_series_counters.
CREATE FUNCTION idgen_private.series_position(name text,
    OUT period date, OUT last_value bigint, OUT todays_period date)
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_series_position';
COMMENT ON FUNCTION idgen_private.series_position IS
    'how far a series that is not gapless has reserved, or NULLs, and the period of the clock';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.series_position');

CREATE VIEW @extschema@.idgen_series_counters AS
SELECT c.series, c.scope,
    CASE WHEN s.year_starts > 1 THEN idgen_private.first_day(s.format, s.year_starts, c.period)
        ELSE nullif(c.period, '-infinity') END AS period,
    idgen_private.last_counted(c.series, c.scope, c.period, c.last_value) AS last_value
FROM idgen_private.series_counter c LEFT JOIN idgen_private.series s ON s.name = c.series
UNION ALL
SELECT s.name, '' COLLATE pg_catalog."C", idgen_private.first_day(s.format, s.year_starts, p.period),
    p.last_value
FROM idgen_private.series s, idgen_private.series_position(s.name) p
WHERE NOT s.gapless AND p.last_value IS NOT NULL;
COMMENT ON VIEW @extschema@.idgen_series_counters IS 'how far each counter of each series has got';
CALL idgen_private.allow('monitor', 'TABLE idgen_series_counters');
