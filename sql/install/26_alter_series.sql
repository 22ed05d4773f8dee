-- Changing a series that is in use.

CREATE FUNCTION idgen_private.lock_series(name text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_lock_series';
COMMENT ON FUNCTION idgen_private.lock_series IS
    'waits for the transactions that have drawn from a series, and keeps out further draws';

CREATE FUNCTION idgen_private.check_format(format text, gapless boolean, start bigint,
    OUT step int, OUT max_step int)
LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_check_format';
COMMENT ON FUNCTION idgen_private.check_format IS
    'fails unless a new format suits a series, and returns the steps of the series'' tag';

CREATE FUNCTION idgen_private.format_has_scope(format text) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_format_has_scope';
COMMENT ON FUNCTION idgen_private.format_has_scope IS 'whether a format has the field {scope}';

CREATE FUNCTION idgen_private.format_may_repeat(earlier text, earlier_year_starts int, next text,
    next_year_starts int, scope text DEFAULT NULL, period date DEFAULT NULL) RETURNS boolean
LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'idgen_pg_format_may_repeat';
COMMENT ON FUNCTION idgen_private.format_may_repeat IS
    'whether a format could give a text that an earlier one gave: for any counter, or for one';

-- An older snapshot would miss the counters that have begun since.
CREATE FUNCTION idgen_private.require_read_committed(action text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING MESSAGE = format('%s only at READ COMMITTED', action),
            HINT = 'Begin the transaction with BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.require_read_committed IS 'fails at a higher level of isolation';

-- The counters go on under the new settings, so these must count alike, and give no earlier text.
CREATE FUNCTION idgen_private.check_series_change(old idgen_private.series, new idgen_private.series)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    is_in_use boolean := CASE
        WHEN old.gapless THEN EXISTS (SELECT FROM idgen_private.series_counter WHERE series = old.name)
        ELSE (SELECT last_value IS NOT NULL FROM idgen_private.series_position(old.name))
            OR (SELECT shared_as IS NOT NULL FROM idgen_private.tag WHERE tag = old.tag) END;
    earlier text;
BEGIN
    IF idgen_private.series_resets(new.format) <> idgen_private.series_resets(old.format) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the counters of series "%s" would start again at other times', old.name),
            HINT = 'Keep the finest field of the date, or create another series.';
    ELSIF NOT is_in_use THEN
        RETURN;
    ELSIF idgen_private.format_has_scope(old.format) AND NOT idgen_private.format_has_scope(new.format) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('without {scope}, the scopes of series "%s" would repeat one another', old.name),
            HINT = 'Keep {scope} in the format.';
    END IF;

    FOREACH earlier IN ARRAY old.earlier_formats || old.format LOOP
        IF idgen_private.format_may_repeat(earlier, old.year_starts, earlier, new.year_starts) THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('with another fiscal year, series "%s" could repeat the numbers of "%s"',
                    old.name, earlier),
                HINT = 'Create another series, whose format differs in a letter.';
        END IF;
        CONTINUE WHEN NOT idgen_private.format_may_repeat(earlier, old.year_starts, new.format, new.year_starts);
        IF NOT old.gapless OR EXISTS (SELECT FROM idgen_private.series_counter WHERE series = old.name AND
            idgen_private.format_may_repeat(earlier, old.year_starts, new.format, new.year_starts, scope, period))
        THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('format "%s" could repeat a number that series "%s" gave as "%s"',
                    new.format, old.name, earlier),
                HINT = 'Give it a letter or a sign that sets it apart, such as another prefix.';
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.check_series_change IS
    'fails if a change of a series'' format or fiscal year could repeat a number';

-- A change of the tag's row, even to the same values, has every session read the settings again.
CREATE FUNCTION idgen_private.write_series(new idgen_private.series) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    UPDATE idgen_private.series
    SET (format, time_zone, start, year_starts, closed_before, earlier_formats, altered, origin, created, imported)
        = (new.format, new.time_zone, new.start, new.year_starts, new.closed_before, new.earlier_formats,
            new.altered, new.origin, new.created, new.imported)
    WHERE name = new.name;
    UPDATE idgen_private.tag SET step = step WHERE tag = new.tag;
$$;
COMMENT ON FUNCTION idgen_private.write_series IS 'stores the settings of a series that is locked';

CREATE FUNCTION @extschema@.idgen_alter_series(
    name text, format text DEFAULT NULL, year_starts int DEFAULT NULL, closed_before date DEFAULT NULL)
    RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    old idgen_private.series;
    new idgen_private.series;
BEGIN
    IF year_starts NOT BETWEEN 1 AND 12 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'year_starts must be a month from 1 to 12',
            HINT = 'For a fiscal year that begins in April, pass 4.';
    END IF;
    PERFORM idgen_private.require_read_committed('a series can be altered');
    PERFORM idgen_private.lock_series(name);
    SELECT * INTO STRICT old FROM idgen_private.series s WHERE s.name = name COLLATE "C";

    new := old;
    new.format := coalesce(format, old.format);
    new.year_starts := coalesce(year_starts, old.year_starts);
    new.closed_before := nullif(coalesce(closed_before, old.closed_before), '-infinity');
    new.altered := clock_timestamp();
    IF new.format <> old.format THEN
        new.earlier_formats := array_remove(old.earlier_formats, new.format) || old.format;
        UPDATE idgen_private.tag t SET (step, max_step) = (f.step, f.max_step)
        FROM idgen_private.check_format(new.format, old.gapless, old.start) f WHERE t.tag = old.tag;
    END IF;
    IF (new.format, new.year_starts) <> (old.format, old.year_starts) THEN
        PERFORM idgen_private.check_series_change(old, new);
    END IF;
    IF year_starts > 1 AND strpos(new.format, '{FY') = 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = pg_catalog.format('the format of series "%s" has no fiscal year', name),
            HINT = 'Also pass a format with {FY} in place of {YYYY}.';
    END IF;
    PERFORM idgen_private.write_series(new);

    IF (new.format, new.year_starts) <> (old.format, old.year_starts) AND NOT old.gapless
        AND (SELECT p.period > p.todays_period FROM idgen_private.series_position(name) p)
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = pg_catalog.format('series "%s" has begun a later period than today''s would be', name),
            HINT = 'Its date never goes back. Make the change once that period has begun.';
    END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_alter_series IS
    'changes a series'' format or fiscal year, or closes its earlier dates; NULL leaves one as it is';
CALL idgen_private.allow('manager', 'FUNCTION idgen_alter_series');

CREATE FUNCTION @extschema@.idgen_drop_series_scope(name text, scope text) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_drop_series_scope';
COMMENT ON FUNCTION @extschema@.idgen_drop_series_scope IS
    'drops the counters of one scope of a gapless series, and forgets which numbers they issued';
CALL idgen_private.allow('manager', 'FUNCTION idgen_drop_series_scope');
