-- Series. Each is a row here and a hidden tag, which holds its grants and, unless the series is
-- gapless, is its counter. The library reads the columns of both tables by position.

CREATE FUNCTION idgen_private.series_resets(format text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_series_resets';
COMMENT ON FUNCTION idgen_private.series_resets IS
    'when the counters of a format start again: day, month, year or never; fails for a bad format';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.series_resets');

CREATE TABLE idgen_private.series (
    name      text COLLATE pg_catalog."C" CONSTRAINT series_pkey PRIMARY KEY
              CHECK (pg_catalog.length(name) BETWEEN 1 AND 128),
    format    text    NOT NULL CHECK (idgen_private.series_resets(format) IS NOT NULL),
    time_zone text    NOT NULL,
    gapless   boolean NOT NULL,
    start     bigint  NOT NULL CHECK (start >= 0::bigint),
    tag       text COLLATE pg_catalog."C" NOT NULL CONSTRAINT series_tag_key UNIQUE
              CHECK (pg_catalog.starts_with(tag, 'idgen_series:') AND pg_catalog.length(tag) <= 128)
);
SELECT pg_catalog.pg_extension_config_dump('idgen_private.series', '');

-- The gapless counters. The period is its first day, or -infinity if the counter never resets.
-- Free space on each page lets an update stay there, and leave the index alone.
CREATE TABLE idgen_private.series_counter (
    series     text COLLATE pg_catalog."C",
    scope      text COLLATE pg_catalog."C",
    period     date,
    last_value bigint NOT NULL,
    CONSTRAINT series_counter_pkey PRIMARY KEY (series, scope, period)
) WITH (fillfactor = 80);
SELECT pg_catalog.pg_extension_config_dump('idgen_private.series_counter', '');

CREATE FUNCTION @extschema@.idgen_number(series text, scope text DEFAULT '', on_date date DEFAULT NULL)
RETURNS text
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_number';
COMMENT ON FUNCTION @extschema@.idgen_number IS 'the next number of a series';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_number');

CREATE FUNCTION @extschema@.idgen_set_number() RETURNS trigger
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_set_number';
COMMENT ON FUNCTION @extschema@.idgen_set_number IS
    'numbers a new row; the arguments are (column, series [, scope_column [, date_column]])';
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
    idgen_private.series_resets(s.format) AS resets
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
SELECT series, scope, nullif(period, '-infinity') AS period, last_value
FROM idgen_private.series_counter
UNION ALL
SELECT s.name, '' COLLATE pg_catalog."C", nullif(p.period, '-infinity'), p.last_value
FROM idgen_private.series s, idgen_private.series_position(s.name) p
WHERE NOT s.gapless AND p.last_value IS NOT NULL;
COMMENT ON VIEW @extschema@.idgen_series_counters IS 'how far each counter of each series has got';
CALL idgen_private.allow('monitor', 'TABLE idgen_series_counters');
