-- Moving series past the numbers that their columns hold.

-- idgen_resync passes NULL, and advances only where the rows prove that right. A series is named as it
-- begins to count here, by its creation or on leaving a shared counter. It then goes on above whatever
-- its own columns hold.
CREATE FUNCTION idgen_private.resync_series(only_series text) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET datestyle = iso
AS $$
DECLARE
    item record;
    advance text;
BEGIN
    FOR item IN SELECT u.*, idgen_private.first_day(s.format, s.year_starts, u.period) AS day,
            max(top) FILTER (WHERE doubt = 'early') OVER (PARTITION BY series) AS early_top
        FROM idgen_private.unissued_numbers(only_series, true) u
        JOIN idgen_private.series s ON s.name = u.series COLLATE "C"
        ORDER BY doubt = 'early' DESC NULLS LAST, series, scope, period
    LOOP
        advance := format('SELECT @extschema@.idgen_advance_series(%L, %s, %L, %L)', item.series, item.top,
            item.scope, item.day);
        IF item.doubt = 'early' AND only_series IS NOT NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('%s holds numbers of %s, which series "%s" would issue again then',
                    item.label, item.day, item.series),
                HINT = format('Pass start => %s, choose another format, or renumber those rows.',
                    item.early_top + 1::numeric);
        ELSIF item.doubt = 'early' THEN
            RETURN NEXT idgen_private.review(item.series, format('%s holds numbers of the future date %s; '
                'see idgen_check()', item.label, item.day));
        ELSIF item.doubt IS NULL OR only_series IS NOT NULL AND item.doubt <> 'contested' THEN
            PERFORM idgen_private.advance_series(item.series, item.top, item.scope, item.day);
            RETURN NEXT (item.series::text COLLATE "default", 'advance'::text, advance);
        ELSE
            RETURN QUERY SELECT r.object, r.action, advance FROM idgen_private.review(item.series, format(
                '%s holds %s, but %s; if the number is the series'' own, run %s', item.label, item.top,
                idgen_private.explain_doubt(item.doubt), advance)) r;
        END IF;
    END LOOP;
    RETURN QUERY SELECT r.* FROM idgen_private.unreadable_numbers(only_series) u,
        idgen_private.review(u.label, format('the numbers of series "%s" cannot be read from it; advance the '
            'series past any that are in use with idgen_advance_series', u.series)) r;
    RETURN QUERY SELECT r.*
    FROM (SELECT DISTINCT left(f.series, 128) FROM idgen_private.series_columns() f WHERE only_series IS NULL
            AND NOT EXISTS (SELECT FROM idgen_private.series s WHERE s.name = f.series COLLATE "C")) missing(name),
        idgen_private.review(missing.name, 'the series does not exist, and its format is not known; '
            'idgen_create_series makes it above its columns'' rows') r;
END
$$;
COMMENT ON FUNCTION idgen_private.resync_series IS
    'moves the counters of one new series, or of all, past the numbers that their columns hold';
