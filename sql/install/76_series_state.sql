-- Series in exports, under logical replication, and under tools that treat every table alike.

CREATE FUNCTION idgen_private.series_headroom(name text, headroom bigint) RETURNS bigint
    LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_series_headroom';
COMMENT ON FUNCTION idgen_private.series_headroom IS
    'the ID of a series'' tag that is so many numbers above those of the current period';

CREATE FUNCTION idgen_private.warn_of_counters() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE WARNING 'the export leaves out the gapless counters, because there are too many'
        USING HINT = 'Before the new server issues a number, COPY idgen_private.series_counter from the '
            'old one into it.';
END
$$;
COMMENT ON FUNCTION idgen_private.warn_of_counters IS 'says what an export lacks, at both its ends';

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
        PERFORM idgen_private.warn_of_counters();
    END IF;
    IF NOT EXISTS (SELECT FROM idgen_private.series) THEN
        RETURN state;
    ELSIF headroom > 0 AND EXISTS (SELECT FROM idgen_private.series WHERE gapless) THEN
        RAISE WARNING 'gapless series get no headroom'
            USING HINT = 'Export and import again after this server has issued its last number.';
    END IF;

    RETURN state || jsonb_build_object(
        'format', 2,
        'counters_left_out', NOT counters_fit,
        'tags', ARRAY(
            SELECT CASE WHEN headroom > 0 AND NOT s.gapless AND entry ->> 'shared_as' IS NULL
                THEN entry || jsonb_build_object('past', idgen_private.series_headroom(s.name, headroom)::text)
                ELSE entry END
            FROM jsonb_array_elements(state -> 'tags') WITH ORDINALITY tags(entry, place)
            LEFT JOIN idgen_private.series s ON s.tag = entry ->> 'tag' ORDER BY place),
        'series', ARRAY(
            SELECT to_jsonb(s) || jsonb_build_object('start', s.start::text, 'counters', ARRAY(
                SELECT jsonb_build_array(c.scope, c.period, c.last_value::text)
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
BEGIN
    IF state -> 'format' = '2' AND jsonb_typeof(state -> 'series') IS DISTINCT FROM 'array' THEN
        PERFORM idgen_private.refuse_state('the list of series in the state is malformed');
    ELSIF state -> 'counters_left_out' = 'true' THEN
        PERFORM idgen_private.warn_of_counters();
    END IF;
    FOR entry IN SELECT jsonb_array_elements(state -> 'series') WHERE state -> 'format' = '2' LOOP
        BEGIN
            theirs := jsonb_populate_record(NULL::idgen_private.series, entry);
            INSERT INTO idgen_private.series SELECT (theirs).* ON CONFLICT (name) DO NOTHING;
            PERFORM idgen_private.series_position(theirs.name); -- which checks the time zone
            IF EXISTS (SELECT FROM jsonb_array_elements(coalesce(entry -> 'counters', 'null')) counter
                WHERE length(counter ->> 0) > 128 OR (counter ->> 2)::bigint < 0)
            THEN
                RAISE invalid_parameter_value USING MESSAGE = 'a counter is out of range';
            END IF;
            INSERT INTO idgen_private.series_counter AS c
            SELECT theirs.name, counter ->> 0, (counter ->> 1)::date, (counter ->> 2)::bigint
            FROM jsonb_array_elements(entry -> 'counters') counter
            ON CONFLICT (series, scope, period) DO UPDATE SET last_value = excluded.last_value
            WHERE c.last_value < excluded.last_value;
        EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
            PERFORM idgen_private.refuse_state(format('the state of series "%s" is malformed: %s',
                left(entry ->> 'name', 128), left(SQLERRM, 200)));
        END;

        SELECT * INTO ours FROM idgen_private.series WHERE name = theirs.name;
        IF NOT state -> 'tags' @> jsonb_build_array(jsonb_build_object('tag', ours.tag)) THEN
            PERFORM idgen_private.refuse_state(format('the state of series "%s" is incomplete', ours.name));
        ELSIF (ours.gapless, idgen_private.series_resets(ours.format)) IS DISTINCT FROM
            (theirs.gapless, idgen_private.series_resets(theirs.format))
        THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('series "%s" counts in another way here than in the export', ours.name),
                DETAIL = 'Only one of the two is gapless, or they start again at different times.',
                HINT = 'Drop it here with idgen_drop_series(), and import again.';
        ELSIF ours IS DISTINCT FROM theirs THEN
            RAISE WARNING 'series "%" keeps its own settings, which differ from the export''s', ours.name
                USING HINT = 'If they should be the same, drop it here and import again.';
        END IF;
    END LOOP;

    -- This moves no counter past a number, but first makes any skip that a promotion left owing.
    PERFORM idgen_private.advance_series(s.name, -1, '', NULL)
    FROM idgen_private.series s JOIN idgen_private.tag t USING (tag)
    WHERE state -> 'format' = '2' AND NOT s.gapless AND t.shared_as IS NULL
        AND idgen_private.has_counter(tag);
END
$$;
COMMENT ON FUNCTION idgen_private.import_series IS
    'creates the series of an export, and raises their gapless counters';

-- A series comes by import alone, as its tag does.
CREATE TRIGGER ignore_replicated BEFORE INSERT OR UPDATE OR DELETE ON idgen_private.series
    FOR EACH ROW EXECUTE FUNCTION idgen_private.ignore_replicated();
ALTER TABLE idgen_private.series ENABLE REPLICA TRIGGER ignore_replicated;

-- A gapless counter commits with the rows that it numbered, so a publication that has its table
-- keeps it exact. Replication never lowers or removes one.
CREATE FUNCTION idgen_private.merge_series_counter() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT pg_replication_origin_session_is_setup() THEN
        RETURN coalesce(NEW, OLD);
    END IF;
    RETURN CASE WHEN NEW.last_value >= OLD.last_value THEN NEW END;
END
$$;
COMMENT ON FUNCTION idgen_private.merge_series_counter IS
    'lets logical replication only raise a gapless counter';
CREATE TRIGGER merge_counter BEFORE UPDATE OR DELETE ON idgen_private.series_counter
    FOR EACH ROW EXECUTE FUNCTION idgen_private.merge_series_counter();
ALTER TABLE idgen_private.series_counter ENABLE REPLICA TRIGGER merge_counter;

-- A restore or a subscription can meet a counter that is here already. One duplicate would fail
-- its whole COPY, and every other counter would start over.
CREATE FUNCTION idgen_private.raise_known_counter() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
BEGIN
    UPDATE idgen_private.series_counter SET last_value = greatest(last_value, NEW.last_value)
    WHERE (series, scope, period) = (NEW.series, NEW.scope, NEW.period);
    RETURN CASE WHEN NOT FOUND THEN NEW END;
END
$$;
COMMENT ON FUNCTION idgen_private.raise_known_counter IS
    'turns the insert of a counter that exists into keeping the higher value';
CREATE TRIGGER raise_known BEFORE INSERT ON idgen_private.series_counter
    FOR EACH ROW EXECUTE FUNCTION idgen_private.raise_known_counter();
ALTER TABLE idgen_private.series_counter ENABLE ALWAYS TRIGGER raise_known;

-- A data-only restore meets the series that the migrations have made.
CREATE FUNCTION idgen_private.skip_known_series() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN CASE WHEN NOT EXISTS (SELECT FROM idgen_private.series s WHERE s.name = NEW.name AND s = NEW)
        THEN NEW END;
END
$$;
COMMENT ON FUNCTION idgen_private.skip_known_series IS
    'passes over a series that is in the table already, with the same settings';
CREATE TRIGGER skip_known BEFORE INSERT ON idgen_private.series
    FOR EACH ROW EXECUTE FUNCTION idgen_private.skip_known_series();
ALTER TABLE idgen_private.series ENABLE ALWAYS TRIGGER skip_known;

-- With its counters gone, a gapless series would start over. The check is made once a statement,
-- since a drop may delete millions of them.
CREATE FUNCTION idgen_private.keep_series() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF current_setting('idgen_private.dropping_series', true) = 'on'
        OR NOT EXISTS (SELECT FROM idgen_private.series) THEN
        RETURN NULL;
    END IF;
    RAISE feature_not_supported USING
        MESSAGE = format('cannot empty %s, which holds idgen''s own state', TG_RELID::regclass),
        HINT = 'Have the tool leave out the schema idgen_private. To remove a series, use '
            'idgen_drop_series().';
END
$$;
COMMENT ON FUNCTION idgen_private.keep_series IS
    'refuses TRUNCATE, and any DELETE but that of idgen_drop_series';
CREATE TRIGGER refuse_emptying BEFORE DELETE OR TRUNCATE ON idgen_private.series
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.keep_series();
CREATE TRIGGER refuse_emptying BEFORE DELETE OR TRUNCATE ON idgen_private.series_counter
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.keep_series();
ALTER TABLE idgen_private.series ENABLE ALWAYS TRIGGER refuse_emptying;
ALTER TABLE idgen_private.series_counter ENABLE ALWAYS TRIGGER refuse_emptying;

CREATE FUNCTION idgen_private.delete_series(series_name text) RETURNS SETOF text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- An older snapshot would miss counters, which a new series of this name would then continue.
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable')
        AND EXISTS (SELECT FROM idgen_private.series WHERE name = series_name AND gapless)
    THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'a gapless series can be dropped only at READ COMMITTED',
            HINT = 'Begin the transaction with BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
    PERFORM set_config('idgen_private.dropping_series', 'on', true);
    DELETE FROM idgen_private.series_counter WHERE series = series_name;
    RETURN QUERY DELETE FROM idgen_private.series WHERE name = series_name RETURNING name;
    PERFORM set_config('idgen_private.dropping_series', '', true);
END
$$;
COMMENT ON FUNCTION idgen_private.delete_series IS
    'deletes a series'' row and its counters, and returns its name if it had a row';
