-- The health check: series, and the columns that they fill. The tags of series are checked as tags.

DELIMITER //
-- It reads the column's 1,000 highest values. Where the text does not show the scope, a number counts
-- as issued if any scope has reached it.
CREATE OR REPLACE PROCEDURE idgen.check_numbers(
    INOUT findings LONGTEXT, db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), wanted TEXT)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in a column that a series fills'
checking: BEGIN
    DECLARE label TEXT DEFAULT CONCAT(db, '.', tbl, '.', col);
    DECLARE tag TEXT DEFAULT CONCAT('idgen_series:', wanted);
    DECLARE is_gapless, is_shared, is_cheap BOOLEAN;
    DECLARE first_n, cached, next_id BIGINT;
    DECLARE found TEXT;

    SELECT MAX(gapless), MAX(shared_as IS NOT NULL), MAX(`start`) INTO is_gapless, is_shared, first_n
    FROM idgen.series WHERE name = wanted COLLATE @binary@;
    CALL idgen.note(findings, is_gapless IS NULL, 'error', 'missing_series', wanted,
        CONCAT('the series does not exist, but it is to fill ', label, '; create it, and advance it past the '
            'numbers in use with idgen.advance_series'), NULL);
    IF is_gapless IS NULL OR is_shared OR idgen_series_status(wanted, 'error', NULL) IS NOT NULL THEN
        LEAVE checking;
    END IF;

    SELECT IFNULL(MAX(table_rows), 0) < 100000 OR EXISTS (
        SELECT 1 FROM information_schema.statistics
        WHERE table_schema = db AND table_name = tbl AND column_name = col AND seq_in_index = 1)
    INTO is_cheap FROM information_schema.tables WHERE table_schema = db AND table_name = tbl;
    CALL idgen.note(findings, NOT is_cheap, 'warning', 'column_not_checked', label,
        'the table is large and no index starts with the column, so it was not compared with its series', NULL);
    IF NOT is_cheap THEN
        LEAVE checking;
    END IF;

    -- The table is read before the counters, so that a draw in between is no finding.
    CALL idgen.run(CONCAT('SELECT CONCAT(''['', IFNULL(GROUP_CONCAT(JSON_INSERT(seen, ''$.text'', number)), ''''), '']'') ',
        'INTO @idgen_numbers FROM (SELECT number, CONVERT(idgen_series_status(', idgen.literal(wanted),
        ', ''number'', number) USING utf8mb4) AS seen FROM (SELECT CONVERT(', idgen.quoted(col),
        ' USING utf8mb4) AS number FROM ', idgen.quoted(db), '.', idgen.quoted(tbl), ' AS t ORDER BY t.', idgen.quoted(col),
        ' DESC LIMIT 1000) AS highest) AS described'));
    IF NOT is_gapless THEN
        SET cached = IFNULL(CAST(idgen_tag_status(tag, 'cached') AS SIGNED), 0);
        SELECT GREATEST(MAX(max_id) - cached, CAST(idgen.series_field(wanted, 'date', NULL, 'floor') AS SIGNED))
        INTO next_id FROM idgen.leaf_alloc WHERE biz_tag = tag COLLATE @binary@;
    END IF;

    SELECT MAX(CONCAT(LPAD(floor_id + n, 20, '0'), label, ' holds ', number, ', which the series has yet to issue; if it is the ',
        'series'' own, run CALL idgen.advance_series(', CONCAT_WS(', ', idgen.literal(wanted), n,
            IF(is_gapless AND scope IS NULL, '''''/* or its scope */', idgen.literal(IFNULL(scope, ''))),
            idgen.literal(first_day)), ')'))
    INTO found FROM (
        SELECT *, IF(scope_at > 0, CONVERT(SUBSTRING(CAST(number AS BINARY), scope_at, scope_bytes) USING utf8mb4), NULL)
            AS scope
        FROM JSON_TABLE(@idgen_numbers, '$[*]' COLUMNS (
            number TEXT CHARACTER SET utf8mb4 PATH '$.text', period VARCHAR(10) PATH '$.period',
            first_day VARCHAR(10) PATH '$.first_day', n BIGINT PATH '$.n', floor_id BIGINT PATH '$.floor',
            scope_at INT PATH '$.scope_at', scope_bytes INT PATH '$.scope_bytes')) AS j) AS held
    WHERE n >= first_n AND IF(is_gapless, NOT EXISTS (
        SELECT 1 FROM idgen.series_counter c
        WHERE c.series = wanted COLLATE @binary@
@mariadb             AND (held.scope IS NULL OR c.scope = held.scope COLLATE utf8mb4_unicode_520_ci)
@mysql             AND (held.scope IS NULL OR c.scope = held.scope COLLATE utf8mb4_0900_ai_ci)
            AND c.period = held.period AND c.`last_value` >= held.n), floor_id + n >= next_id);
    SET @idgen_numbers = NULL;
    CALL idgen.note(findings, found IS NOT NULL, 'error', 'series_behind', wanted, SUBSTRING(found, 21), NULL);
END//

CREATE OR REPLACE PROCEDURE idgen.find_numbered_columns(OUT numbered LONGTEXT)
SQL SECURITY INVOKER COMMENT 'internal: each column that a series fills, as [db, table, column, series, scope] in JSON'
BEGIN
    DECLARE assignment TEXT DEFAULT '(?i)^NEW[.](`([^`]|``)+`|\\w+)\\s*:?=\\s*((IFNULL|COALESCE)\\s*[(][^;=(]*,\\s*)?';
    DECLARE draw TEXT DEFAULT CONCAT('(`?idgen`?[.]`?gapless_number|`?idgen_number)`?\\s*[(]\\s*(_\\w+ ?)?',
        '(X''[0-9a-f]*''|''([^''\\\\]|\\\\.|'''')*'')');
    DECLARE db, tbl VARCHAR(64);
    DECLARE source, piece, col, scope LONGTEXT;
    DECLARE sources CURSOR FOR
        SELECT event_object_schema, event_object_table, CONVERT(action_statement USING utf8mb4)
        FROM information_schema.triggers WHERE action_statement RLIKE '(?i)(idgen|gapless)_number'
@mariadb         UNION ALL
@mariadb         SELECT table_schema, table_name,
@mariadb             CONVERT(CONCAT('NEW.', idgen.quoted(column_name), ' = ', column_default) USING utf8mb4)
@mariadb         FROM information_schema.columns
@mariadb         WHERE column_default LIKE '%idgen\\_number%'
@mariadb             AND (table_schema, table_name) NOT IN (SELECT table_schema, table_name FROM information_schema.views)
        ;
    DECLARE EXIT HANDLER FOR NOT FOUND SET numbered = CONCAT('[', IFNULL(numbered, ''), ']');

    OPEN sources;
    LOOP
        FETCH sources INTO db, tbl, source;
        WHILE REGEXP_INSTR(source, '(?i)NEW[.]') > 0 DO
            SET source = SUBSTRING(source, REGEXP_INSTR(source, '(?i)NEW[.]'));
            SET piece = NULLIF(REGEXP_SUBSTR(source, CONCAT(assignment, draw)), '');

            -- The scope as an expression over the table, if it is a column or a plain string.
            SET scope = NULLIF(REGEXP_REPLACE(REGEXP_SUBSTR(SUBSTRING(source, CHAR_LENGTH(piece) + 1),
                '(?i)^\\s*,\\s*(NEW[.](`([^`]|``)+`|\\w+)|''[\\w -]*'')\\s*,'), '^\\s*,\\s*|\\s*,$', ''), '');
            SET source = SUBSTRING(source, 5), col = REGEXP_SUBSTR(source, '^(`([^`]|``)+`|\\w+)');
            IF piece IS NOT NULL THEN
                SET col = IF(col LIKE '`%', REPLACE(SUBSTRING(col, 2, CHAR_LENGTH(col) - 2), '``', '`'), col);
                SELECT MAX(column_name) INTO col FROM information_schema.columns
                WHERE table_schema = db AND table_name = tbl AND column_name = col;
                IF col IS NOT NULL THEN
                    SET numbered = CONCAT_WS(',', numbered, JSON_ARRAY(db, tbl, col,
                        idgen.tag_of(CONCAT(REGEXP_SUBSTR(piece, CONCAT('(?i)', draw)), ')')), scope));
                END IF;
            END IF;
        END WHILE;
    END LOOP;
END//

-- The query is NULL if the series has no column, or one whose scope cannot be told. Each counter gets a
-- last row, one past its end.
CREATE OR REPLACE PROCEDURE idgen.gaps_query(wanted TEXT, numbered LONGTEXT, OUT query LONGTEXT, OUT row_count BIGINT)
SQL SECURITY INVOKER COMMENT 'internal: the query that lists the gaps of a series, and about how many rows it reads'
BEGIN
    DECLARE db, tbl, col, scope TEXT;
    DECLARE shows_scope BOOLEAN;
    DECLARE first_n, table_size BIGINT;
    DECLARE held LONGTEXT DEFAULT '';
    DECLARE each_column CURSOR FOR
        SELECT f.db, f.tbl, f.col, f.scope FROM JSON_TABLE(numbered, '$[*]' COLUMNS (
            db TEXT CHARACTER SET utf8mb4 PATH '$[0]', tbl TEXT CHARACTER SET utf8mb4 PATH '$[1]',
            col TEXT CHARACTER SET utf8mb4 PATH '$[2]', name TEXT CHARACTER SET utf8mb4 PATH '$[3]',
            scope TEXT CHARACTER SET utf8mb4 PATH '$[4]')) AS f
        WHERE f.name = wanted COLLATE @binary@;

    SELECT MAX(LOCATE('{scope}', format)) > 0, MAX(`start`), 0 INTO shows_scope, first_n, row_count
    FROM idgen.series WHERE name = wanted COLLATE @binary@;
    OPEN each_column;
    BEGIN
        DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
        LOOP
            FETCH each_column INTO db, tbl, col, scope;
            SELECT IFNULL(MAX(table_rows), 0) INTO table_size FROM information_schema.tables
            WHERE table_schema = db AND table_name = tbl;
            SET row_count = row_count + table_size, held = CONCAT(held, 'SELECT CONVERT(',
                IF(shows_scope, 'SUBSTRING(CAST(number AS BINARY), JSON_EXTRACT(seen, ''$.scope_at''), '
                    'JSON_EXTRACT(seen, ''$.scope_bytes''))', 'scope'),
@mariadb                 ' USING utf8mb4) COLLATE utf8mb4_unicode_520_ci, ',
@mysql                 ' USING utf8mb4) COLLATE utf8mb4_0900_ai_ci, ',
                'CAST(JSON_UNQUOTE(JSON_EXTRACT(seen, ''$.period'')) AS DATE), ',
                'CAST(JSON_UNQUOTE(JSON_EXTRACT(seen, ''$.n'')) AS SIGNED) - 1, 0 FROM (SELECT ',
                IF(shows_scope, '0', NULLIF(scope, 'null')), ' AS scope, CONVERT(', idgen.quoted(col),
                ' USING utf8mb4) AS number, CONVERT(idgen_series_status(', idgen.literal(wanted), ', ''number'', CONVERT(',
                idgen.quoted(col), ' USING utf8mb4)) USING utf8mb4) AS seen FROM ', idgen.quoted(db), '.', idgen.quoted(tbl),
                ' AS NEW LIMIT 18446744073709551615) AS t WHERE seen IS NOT NULL UNION ALL ');
        END LOOP;
    END;
    SET query = CONCAT('WITH held (scope, period, below, is_end) AS (', NULLIF(held, ''),
        'SELECT scope, period, `last_value`, 1 FROM idgen.series_counter WHERE series = ', idgen.literal(wanted), ') ',
        'SELECT scope, period AS stored_period, IFNULL(previous + 2, ', first_n, ') AS first_missing, below AS last_missing ',
        'FROM (SELECT *, LAG(below) OVER (PARTITION BY scope, period ORDER BY below, is_end) AS previous FROM held ',
        'WHERE below >= ', first_n, ' - 1) AS h WHERE below >= IFNULL(previous + 2, ', first_n, ') AND EXISTS (',
        'SELECT 1 FROM idgen.series_counter c WHERE c.series = ', idgen.literal(wanted),
        ' AND c.scope = h.scope AND c.period = h.period AND c.`last_value` >= h.below)');
END//

CREATE OR REPLACE PROCEDURE idgen.series_gaps(name TEXT)
SQL SECURITY INVOKER COMMENT 'the numbers that a gapless series has issued, and that no row holds'
BEGIN
    DECLARE is_gapless BOOLEAN;
    DECLARE numbered, query LONGTEXT;
    DECLARE row_count BIGINT;

    CALL idgen.find_series(name, is_gapless);
    CALL idgen.find_numbered_columns(numbered);
    CALL idgen.gaps_query(name, numbered, query, row_count);
    IF NOT is_gapless OR query IS NULL THEN
        SIGNAL SQLSTATE '55000' SET MESSAGE_TEXT =
            'idgen: this needs a gapless series whose triggers set NEW.column, with a column or a plain string as the scope';
    END IF;
    CALL idgen.run(CONCAT('SELECT scope, CAST(idgen.series_field(', idgen.literal(name), ', ''period'', stored_period, ',
        '''first_day'') AS DATE) AS period, first_missing, last_missing FROM (', query, ') AS gaps ORDER BY 1, 2, 3'));
END//

-- The characters that a format has beside {n} leave that many fewer digits in a column.
CREATE OR REPLACE PROCEDURE idgen.find_series_rooms(OUT rooms LONGTEXT)
SQL SECURITY INVOKER COMMENT 'internal: for find_rooms, the largest numbers that the columns of series hold'
BEGIN
    DECLARE numbered LONGTEXT;
    DECLARE db, tbl, col, title TEXT;
    DECLARE others INT;
    DECLARE largest BIGINT;
    DECLARE each_column CURSOR FOR
        SELECT f.db, f.tbl, f.col, s.name, CHAR_LENGTH(REGEXP_REPLACE(REGEXP_REPLACE(REGEXP_REPLACE(s.format,
            '[{]n(:[0-9]+)?[}]', ''), '[{](YYYY|FY|FY[+]1)[}]', '0000'), '[{][A-Z][^{}]*[}]', '00'))
        FROM JSON_TABLE(numbered, '$[*]' COLUMNS (
            db TEXT CHARACTER SET utf8mb4 PATH '$[0]', tbl TEXT CHARACTER SET utf8mb4 PATH '$[1]',
            col TEXT CHARACTER SET utf8mb4 PATH '$[2]', name TEXT CHARACTER SET utf8mb4 PATH '$[3]')) AS f
        JOIN idgen.series s ON s.name = f.name COLLATE @binary@ WHERE NOT s.gapless;
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    CALL idgen.find_numbered_columns(numbered);
    OPEN each_column;
    LOOP
        FETCH each_column INTO db, tbl, col, title, others;
        SELECT MAX(IF(others = 0 AND idgen.largest(column_type) IS NOT NULL, idgen.largest(column_type),
            CAST(CONCAT('0', REPEAT('9', LEAST(18,
                IFNULL(character_maximum_length, numeric_precision - (others > 0)) - others))) AS SIGNED)))
        INTO largest FROM information_schema.columns WHERE table_schema = db AND table_name = tbl AND column_name = col;
        IF largest > 0 THEN
            SET rooms = CONCAT_WS(',', rooms, JSON_ARRAY(CONCAT('idgen_series:', title), largest));
        END IF;
    END LOOP;
END//

CREATE OR REPLACE PROCEDURE idgen.check_series(INOUT findings LONGTEXT)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in the series'
BEGIN
    DECLARE title, problem, reached TEXT;
    DECLARE has_counter, is_gapless BOOLEAN;
    DECLARE numbered, query LONGTEXT;
    DECLARE row_count, triggers BIGINT;
    DECLARE place INT DEFAULT 0;
    DECLARE each_series CURSOR FOR
        SELECT s.name, CONVERT(idgen_series_status(s.name, 'error', NULL) USING utf8mb4),
            s.gapless, s.gapless OR t.biz_tag IS NOT NULL, idgen.series_field(s.name, 'id', t.max_id - 1, 'first_day')
        FROM idgen.series s LEFT JOIN idgen.leaf_alloc t ON t.biz_tag = CONCAT('idgen_series:', s.name);
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    SELECT COUNT(*) INTO triggers FROM information_schema.triggers
    WHERE event_object_schema = 'idgen' AND event_object_table = 'series';
    SELECT COUNT(*) INTO row_count FROM idgen.series;
    CALL idgen.note(findings, triggers < 2 AND row_count > 0, 'error', 'invalid_series', 'idgen.series',
        'a restore has left out the triggers that check a series and make its counter; run idgen''s install.sql', NULL);
    CALL idgen.find_numbered_columns(numbered);
    WHILE place < JSON_LENGTH(numbered) DO
        SET title = JSON_EXTRACT(numbered, CONCAT('$[', place, ']')), place = place + 1;
        CALL idgen.check_numbers(findings, JSON_UNQUOTE(JSON_EXTRACT(title, '$[0]')),
            JSON_UNQUOTE(JSON_EXTRACT(title, '$[1]')), JSON_UNQUOTE(JSON_EXTRACT(title, '$[2]')),
            JSON_UNQUOTE(JSON_EXTRACT(title, '$[3]')));
    END WHILE;
    OPEN each_series;
    LOOP
        FETCH each_series INTO title, problem, is_gapless, has_counter, reached;
        IF is_gapless AND problem IS NULL THEN
            CALL idgen.gaps_query(title, numbered, query, row_count);
            IF query IS NOT NULL AND row_count < 20000 THEN
                BEGIN
                    -- A trigger may name a column that is gone.
                    DECLARE EXIT HANDLER FOR 1054 SET @idgen_found = NULL;
                    CALL idgen.run(CONCAT(
                        'SELECT SUM(last_missing - first_missing + 1) INTO @idgen_found FROM (', query, ') AS gaps'));
                END;
                CALL idgen.note(findings, @idgen_found > 0, 'warning', 'series_gaps', title,
                    CONCAT('no row holds ', @idgen_found, ' of the numbers that it has issued; CALL idgen.series_gaps(',
                        idgen.literal(title), ') lists them'), NULL);
            END IF;
        END IF;
        CALL idgen.note(findings, problem IS NOT NULL, 'error', 'invalid_series', title, problem, NULL);
        CALL idgen.note(findings, NOT has_counter, 'error', 'missing_sequence', title,
            'the series has lost its counter; restore idgen.leaf_alloc, or drop the series, create it again and '
            'advance it past the numbers in use', NULL);
        CALL idgen.note(findings, reached > idgen.series_field(title, 'date', NULL, 'first_day'),
            'warning', 'series_ahead', title,
            CONCAT('the series has reached ', reached, ', which is ahead of the clock, and its date never goes back; '
                'correct the clock. If it was wrong before, wait for that date, or create a series with another format'),
            NULL);
    END LOOP;
END//
DELIMITER ;
