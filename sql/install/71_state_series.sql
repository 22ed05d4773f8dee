-- Series in idgen_export_state and idgen_import_state.

CREATE FUNCTION idgen_private.series_headroom(name text, headroom bigint) RETURNS bigint
    LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_series_headroom';
COMMENT ON FUNCTION idgen_private.series_headroom IS
    'the ID of a series'' tag that is so many numbers above those of the current period';

-- An export that has no room for the gapless counters holds this instead, so that the import can tell
-- whether they have come another way. Each counter adds at least 1, so a missing one lowers it.
CREATE FUNCTION idgen_private.counter_total(series_name text) RETURNS numeric
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(sum(idgen_private.last_counted(series, scope, period, last_value)) + count(*), 0)
    FROM idgen_private.series_counter WHERE series = series_name
$$;
COMMENT ON FUNCTION idgen_private.counter_total IS 'a sum that rises with each of a series'' gapless counters';

-- The series' tags are in the export already. Format 2 has series, and 0.1.0 refuses it, where it
-- would otherwise leave them out in silence.
CREATE FUNCTION idgen_private.export_series(state jsonb, headroom bigint) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- An import takes 48 MB. As jsonb, a counter needs at most 56 bytes beside its scope.
    counters_fit boolean := (SELECT coalesce(sum(octet_length(scope) + 56), 0) < 32 * 1024 * 1024
        FROM idgen_private.series_counter);
BEGIN
    IF NOT counters_fit THEN
        RAISE WARNING 'the export leaves out the gapless counters, because there are too many'
            USING HINT = 'COPY idgen_private.series_counter to the new server before you import it there.';
    END IF;
    IF NOT EXISTS (SELECT FROM idgen_private.series) THEN
        RETURN state;
    ELSIF headroom > 0 AND EXISTS (SELECT FROM idgen_private.series WHERE gapless) THEN
        RAISE WARNING 'gapless series get no headroom'
            USING HINT = 'Export and import again after this server has issued its last number.';
    END IF;

    RETURN state || jsonb_build_object(
        'format', 2,
        'tags', ARRAY(
            SELECT CASE WHEN headroom > 0 AND NOT s.gapless AND entry ->> 'shared_as' IS NULL
                THEN entry || jsonb_build_object('past', idgen_private.series_headroom(s.name, headroom)::text)
                ELSE entry END
            FROM jsonb_array_elements(state -> 'tags') WITH ORDINALITY tags(entry, place)
            LEFT JOIN idgen_private.series s ON s.tag = entry ->> 'tag' ORDER BY place),
        'series', ARRAY(
            SELECT to_jsonb(s) - 'imported' || jsonb_build_object('start', s.start::text,
                'origin', coalesce(s.origin, (SELECT idgen_private.series_origin())),
                'counters_left_out', CASE WHEN NOT counters_fit THEN idgen_private.counter_total(s.name)::text END,
                'counters', ARRAY(
                    SELECT jsonb_build_array(c.scope, c.period,
                        idgen_private.last_counted(c.series, c.scope, c.period, c.last_value)::text)
                    FROM idgen_private.series_counter c WHERE counters_fit AND c.series = s.name
                    ORDER BY c.scope, c.period))
            FROM idgen_private.series s ORDER BY s.name));
END
$$;
COMMENT ON FUNCTION idgen_private.export_series IS 'an export, with the series added';

-- This can fail and be rolled back, so it comes before any tag is advanced.
CREATE FUNCTION idgen_private.import_series(state jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    entry jsonb;
    theirs idgen_private.series;
    ours idgen_private.series;
    left_out numeric;
    is_renewed boolean;
    tags jsonb := (SELECT jsonb_object_agg(tag ->> 'tag', true) FROM jsonb_array_elements(state -> 'tags') tag);
BEGIN
    PERFORM idgen_private.write_counters();
    IF state -> 'format' = '2' AND jsonb_typeof(state -> 'series') IS DISTINCT FROM 'array' THEN
        PERFORM idgen_private.refuse_state('the list of series in the state is malformed');
    END IF;
    FOR entry IN SELECT jsonb_array_elements(state -> 'series') WHERE state -> 'format' = '2' LOOP
        BEGIN
            theirs := jsonb_populate_record(NULL::idgen_private.series,
                '{"year_starts": 1, "earlier_formats": []}' || entry || '{"imported": true}');
            PERFORM idgen_private.series_resets(format) FROM unnest(theirs.earlier_formats) format;
            left_out := entry ->> 'counters_left_out';
            is_renewed := idgen_private.renew_series(theirs);
            INSERT INTO idgen_private.series SELECT (theirs).* ON CONFLICT (name) DO NOTHING;
            IF NOT idgen_private.knows_zone(theirs.name) THEN
                RAISE invalid_parameter_value USING MESSAGE = 'this server does not know its time zone';
            ELSIF EXISTS (SELECT FROM jsonb_array_elements(coalesce(entry -> 'counters', 'null')) counter
                WHERE length(counter ->> 0) > 128 OR (counter ->> 2)::bigint < least(theirs.start - 1, 0))
            THEN
                RAISE invalid_parameter_value USING MESSAGE = 'a counter is out of range';
            END IF;
            INSERT INTO idgen_private.series_counter
            SELECT theirs.name, counter ->> 0, (counter ->> 1)::date, (counter ->> 2)::bigint
            FROM jsonb_array_elements(entry -> 'counters') counter;
        EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
            PERFORM idgen_private.refuse_state(format('the state of series "%s" is malformed: %s',
                left(entry ->> 'name', 128), left(SQLERRM, 200)));
        END;

        SELECT * INTO ours FROM idgen_private.series WHERE name = theirs.name;
        IF tags -> ours.tag IS NULL THEN
            PERFORM idgen_private.refuse_state(format('the state of series "%s" is incomplete', ours.name));
        ELSIF (ours.gapless, idgen_private.series_resets(ours.format)) IS DISTINCT FROM
            (theirs.gapless, idgen_private.series_resets(theirs.format))
        THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('series "%s" counts in another way here than in the export', ours.name),
                DETAIL = 'Only one of the two is gapless, or they start again at different times.',
                HINT = 'Drop it here with idgen_drop_series(), and import again.';
        ELSIF (SELECT idgen_private.counter_total(ours.name) < left_out WHERE left_out > 0) THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('the counters of series "%s" are missing or behind here', ours.name),
                DETAIL = 'The export leaves out the gapless counters, because there are too many.',
                HINT = 'COPY idgen_private.series_counter from the exporting server into this one, and '
                    'import the same state again.';
        ELSIF (ours.format, ours.time_zone, ours.start, ours.year_starts, ours.closed_before) IS DISTINCT FROM
            (theirs.format, theirs.time_zone, theirs.start, theirs.year_starts, theirs.closed_before)
        THEN
            RAISE WARNING 'series "%" keeps its own settings, which differ from the export''s', ours.name
                USING HINT = 'If they should be the same, drop it here and import again.';
        END IF;
        IF is_renewed THEN
            PERFORM idgen_private.resync_series(ours.name);
        END IF;
    END LOOP;

    -- This moves no counter past a number, but first makes any jump that a promotion left owing.
    PERFORM idgen_private.advance_series(s.name, -1, '', NULL)
    FROM idgen_private.series s JOIN idgen_private.tag t USING (tag)
    WHERE state -> 'format' = '2' AND NOT s.gapless AND t.shared_as IS NULL
        AND idgen_private.has_counter(tag);
END
$$;
COMMENT ON FUNCTION idgen_private.import_series IS
    'creates the series of an export, and raises their gapless counters';
