-- Series gain settings, and the functions that compare them with their columns gain results.
ALTER TABLE IF EXISTS idgen_private.series
    ADD year_starts     int     NOT NULL DEFAULT 1 CHECK (year_starts BETWEEN 1 AND 12),
    ADD closed_before   date,
    ADD earlier_formats text[]  NOT NULL DEFAULT '{}',
    ADD altered         timestamptz,
    ADD origin          text,
    ADD created         timestamptz,
    ADD imported        boolean NOT NULL DEFAULT false;

DROP FUNCTION IF EXISTS idgen_private.series_columns;
DROP FUNCTION IF EXISTS idgen_private.series_rows;
DROP FUNCTION IF EXISTS idgen_private.unissued_numbers;
DROP FUNCTION IF EXISTS idgen_private.unreadable_numbers;
