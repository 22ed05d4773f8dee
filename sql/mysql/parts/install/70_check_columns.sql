-- The health check: the columns that idgen fills, and the IDs that they hold.
--
-- Read a table with SELECT INTO. A subquery or function in SET, DECLARE or IF locks what it reads,
-- and MySQL 8.4 can crash when it runs an IF again that has an aggregate in a subquery.

DELIMITER //
CREATE OR REPLACE FUNCTION idgen.unissued(name TEXT, answers BOOLEAN) RETURNS TEXT
READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: the ranges that a tag, or snowflakes for NULL, has yet to issue, as [[first, last], ...]'
BEGIN
    DECLARE low DECIMAL(20);
    DECLARE high BIGINT;
    DECLARE is_shared BOOLEAN;
    DECLARE counter TEXT;

    -- Other servers' snowflakes may be 5 seconds ahead.
    IF name IS NULL THEN
        RETURN JSON_ARRAY(JSON_ARRAY(idgen_snowflake_floor(
            UNIX_TIMESTAMP(SYSDATE()) + 6 + CAST(idgen_status('ahead_by') AS SIGNED) DIV 1000),
            9223372036854775807));
    END IF;

    SELECT IFNULL(MAX(max_id) + 1, MAX(`start`)), MAX(max_value), MAX(shared_as) IS NOT NULL
    INTO low, high, is_shared FROM idgen.segments WHERE tag = name;

    -- Up to its counter's last ID, a shared tag's IDs are other servers' too.
    IF is_shared THEN
        SET counter = IF(answers, idgen_tag_status(name, 'counter'), 'unknown');
        SET low = CASE WHEN counter IS NULL THEN low
                       WHEN counter LIKE 'last %' THEN GREATEST(low, CAST(SUBSTRING(counter, 6) AS DECIMAL(20)) + 1) END;
    END IF;
    RETURN JSON_MERGE_PRESERVE(IFNULL(CONVERT(idgen_tag_status(name, 'batches') USING utf8mb4), '[]'),
        IF(low <= high, CONCAT('[[', low, ', ', high, ']]'), '[]'));
END//

-- A value counts only if it is still unissued after it was read, so rows that arrive meanwhile
-- raise no alarm.
CREATE OR REPLACE PROCEDURE idgen.find_unissued(
    target TEXT, field TEXT, name TEXT, answers BOOLEAN, OUT top BIGINT)
SQL SECURITY INVOKER COMMENT 'internal: the largest value of a column that its generator has yet to issue'
BEGIN
    DECLARE ranges, stride TEXT;

    SELECT idgen.unissued(name, answers) INTO ranges;
    SELECT IFNULL(MAX(CONCAT(' AND ', field, ' % ', increment, ' = ', `start` % increment)), '')
    INTO stride FROM idgen.segments WHERE tag = name AND increment > 1;
    WHILE JSON_LENGTH(ranges) > 0 DO
        CALL idgen.run(CONCAT(
            'SELECT (SELECT ', field, ' FROM ', target, ' WHERE ', field, ' BETWEEN ',
            JSON_EXTRACT(ranges, '$[0][0]'), ' AND ', JSON_EXTRACT(ranges, '$[0][1]'), stride,
            ' ORDER BY 1 DESC LIMIT 1) INTO @idgen_found'));
        SET ranges = JSON_REMOVE(ranges, '$[0]');
        IF @idgen_found > IFNULL(top, 0) THEN
            SET top = @idgen_found;
        END IF;
    END WHILE;
    IF top IS NOT NULL THEN
        SELECT idgen.unissued(name, answers) INTO ranges;
        SELECT MAX(top) INTO top
        FROM JSON_TABLE(ranges, '$[*]' COLUMNS (low BIGINT PATH '$[0]', high BIGINT PATH '$[1]')) AS r
        WHERE top BETWEEN low AND high;
    END IF;
END//

-- `missing` has an entry for each tag that does not exist: its name, and the maximum of each column.
CREATE OR REPLACE PROCEDURE idgen.check_values(
    INOUT findings LONGTEXT, INOUT missing LONGTEXT, db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64),
    largest BIGINT, name TEXT, answers BOOLEAN)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in the IDs of one column'
checking: BEGIN
    DECLARE label TEXT DEFAULT CONCAT(db, '.', tbl, '.', col);
    DECLARE target TEXT DEFAULT CONCAT(idgen.quoted(db), '.', idgen.quoted(tbl));
    DECLARE path TEXT DEFAULT CONCAT('$.t', SHA2(name, 256));
    DECLARE needed, reserved, top BIGINT;

    -- The table or the column has been dropped meanwhile.
    DECLARE EXIT HANDLER FOR 1049, 1054, 1146 BEGIN END;

    SELECT MAX(max_value), MAX(max_id) INTO needed, reserved FROM idgen.segments WHERE tag = name;
    IF name IS NULL THEN
        IF idgen_status('layout') IS NULL THEN
            LEAVE checking;
        END IF;
        SET needed = idgen_snowflake_floor(1000000000000);
    ELSEIF needed IS NULL THEN
        SET missing = JSON_SET(missing, path, JSON_ARRAY(name, CONCAT(
            IFNULL(JSON_UNQUOTE(JSON_EXTRACT(missing, CONCAT(path, '[1]'))), ''),
            ', IFNULL((SELECT MAX(', idgen.quoted(col), ') FROM ', target, '), 0)')));
        LEAVE checking;
    END IF;
    CALL idgen.note(findings, needed > largest, IF(name IS NULL OR reserved >= largest, 'error', 'warning'),
        'column_too_narrow', label, CONCAT('the column holds IDs up to ', largest,
            ', and its generator goes up to ', needed, '; make it a BIGINT'), NULL);

    IF NOT EXISTS (SELECT 1 FROM information_schema.statistics WHERE table_schema = db
                   AND table_name = tbl AND column_name = col AND seq_in_index = 1)
        AND EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = db
                    AND table_name = tbl AND table_rows > 100000)
    THEN
        CALL idgen.note(findings, TRUE, 'warning', 'column_not_checked', label,
            'the table is large and no index starts with the column, so it was not compared with its generator', NULL);
        LEAVE checking;
    END IF;

    CALL idgen.find_unissued(target, idgen.quoted(col), name, answers, top);
    CALL idgen.note(findings, top IS NOT NULL AND name IS NOT NULL, 'error', 'tag_behind', name,
        CONCAT(label, ' holds ', top, ', which the tag has yet to issue'),
        CONCAT('SELECT idgen_advance_segment(', idgen.literal(name), ', ', top, ')'));
    CALL idgen.note(findings, top IS NOT NULL AND name IS NULL, 'error', 'mark_behind', label,
        CONCAT('the column holds ', top, ', which is above this server''s snowflakes; if another '
            'layout made it, set @setting@layout instead of advancing'),
        CONCAT('SELECT idgen_advance_snowflake(', top, ')'));
END//

-- Each column is [db, table, column, generator, tag, its largest ID, is it AUTO_INCREMENT, is it nullable,
-- has it a trigger, has it a default that draws, has it the comment, its table's notes].
CREATE OR REPLACE PROCEDURE idgen.find_filled_columns(OUT filled LONGTEXT)
READS SQL DATA SQL SECURITY INVOKER COMMENT 'internal: every column that idgen fills, as a JSON array'
BEGIN
    DECLARE db, tbl, col VARCHAR(64);
    DECLARE by_default, by_trigger, by_comment, notes, draw TEXT;
    DECLARE largest BIGINT;
    DECLARE counts, nullable BOOLEAN;
    DECLARE candidates CURSOR FOR
        SELECT c.table_schema, c.table_name, c.column_name, idgen.largest(c.column_type),
            c.extra LIKE '%auto_increment%', c.is_nullable = 'YES',
            IF(c.column_default RLIKE '^`?idgen_.*[)]$' AND CHAR_LENGTH(c.column_default)
                <= CHAR_LENGTH(idgen.call_in(c.column_default, NULL)) + 1, idgen.call_in(c.column_default, NULL), NULL),
            IF(t.bodies IS NULL, NULL, idgen.call_in(t.bodies, c.column_name)),
            IF(c.column_comment LIKE '%idgen\\_%',
                idgen.call_in(REGEXP_SUBSTR(c.column_comment, '\\[filled by idgen_.*\\]$'), NULL), NULL),
@mariadb             IF(c.extra LIKE '%auto_increment%', CONVERT(idgen_table_notes(c.table_schema, c.table_name) USING utf8mb4), NULL)
@mysql             IF(c.extra LIKE '%auto_increment%', JSON_UNQUOTE(JSON_EXTRACT(x.secondary_engine_attribute, '$.idgen')), NULL)
        FROM information_schema.columns c
@mysql         JOIN information_schema.tables_extensions x ON x.table_schema = c.table_schema AND x.table_name = c.table_name
        LEFT JOIN (
            SELECT event_object_schema AS table_schema, event_object_table AS table_name,
                GROUP_CONCAT(action_statement SEPARATOR ';') AS bodies
            FROM information_schema.triggers
            WHERE event_manipulation = 'INSERT' AND action_statement RLIKE '(?i)idgen_' GROUP BY 1, 2
        ) t ON t.table_schema = c.table_schema AND t.table_name = c.table_name
        WHERE (t.bodies IS NOT NULL OR c.extra LIKE '%auto_increment%' OR c.column_default LIKE '%idgen\\_%'
                OR c.column_comment LIKE '%idgen\\_%')
            AND (c.table_schema, c.table_name) NOT IN (SELECT table_schema, table_name FROM information_schema.views);
    DECLARE EXIT HANDLER FOR NOT FOUND SET filled = CONCAT('[', IFNULL(filled, ''), ']');

    OPEN candidates;
    LOOP
        FETCH candidates INTO db, tbl, col, largest, counts, nullable, by_default, by_trigger, by_comment, notes;
        SET draw = COALESCE(by_trigger, idgen.call_of_note(notes), by_default, by_comment);
        IF draw IS NOT NULL THEN
            SET filled = CONCAT_WS(',', filled, JSON_ARRAY(db, tbl, col, idgen.generator_of(draw), idgen.tag_of(draw),
                largest, counts, nullable, IF(by_trigger IS NULL, 0, 1), IF(by_default IS NULL, 0, 1),
                IF(by_comment IS NULL, 0, 1), notes));
        END IF;
    END LOOP;
END//

CREATE OR REPLACE PROCEDURE idgen.check_served(
    INOUT findings LONGTEXT, db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), name TEXT, notes TEXT, adopt TEXT)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in an AUTO_INCREMENT column that idgen serves'
BEGIN
    DECLARE label TEXT DEFAULT CONCAT(db, '.', tbl, '.', col);
    DECLARE problem TEXT;
    DECLARE is_listed BOOLEAN;

    -- A replica may be unable to insert, and has no need to until it is promoted.
    IF NOT @@global.read_only THEN
        BEGIN
            DECLARE EXIT HANDLER FOR 1105, 1205, 1290 GET DIAGNOSTICS CONDITION 1 problem = MESSAGE_TEXT;
            SELECT idgen.serving_problem(db, tbl, col, name) INTO problem;
        END;
    END IF;
    CALL idgen.note(findings, problem IS NOT NULL, 'error', 'not_served', label, problem, NULL);

    SELECT COUNT(*) INTO is_listed FROM idgen.adoption a WHERE a.tag = name AND a.db = db;
    CALL idgen.note(findings, name IS NOT NULL AND NOT is_listed AND @@global.@setting@require_privileges,
        'warning', 'foreign_adoption', label,
        'the table was adopted in another database or on another server, so only accounts that may draw can insert; '
        'if it may use its tag, run the statements that the fix returns', adopt);
@mariadb     CALL idgen.note(findings, notes NOT LIKE '%][%', 'warning', 'fragile_adoption', label,
@mariadb         'ALTER TABLE has dropped one of idgen''s two notes from the table, and without the other the server''s own '
@mariadb         'counter would take over; run the statements that the fix returns', adopt);
END//

CREATE OR REPLACE PROCEDURE idgen.check_trigger(
    INOUT findings LONGTEXT, db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), adopt TEXT)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in a column that a trigger fills'
BEGIN
    DECLARE label TEXT DEFAULT CONCAT(db, '.', tbl, '.', col);
    DECLARE is_former BOOLEAN;
    DECLARE reader, gone TEXT;

    SELECT idgen.default_that_reads(db, tbl, col) INTO reader;
    SELECT MAX(trigger_name LIKE 'idgen\\_%' AND idgen.is_former_trigger(action_statement)),
        MAX(IF(HEX(definer) IN (SELECT HEX(CONCAT(user, '@', host)) FROM mysql.user), NULL, definer))
    INTO is_former, gone FROM information_schema.triggers
    WHERE event_object_schema = db AND event_object_table = tbl AND event_manipulation = 'INSERT'
        AND idgen.call_in(action_statement, col) IS NOT NULL;
    CALL idgen.note(findings, gone IS NOT NULL, 'error', 'lost_definer', label,
        CONCAT('inserts fail, since the account that defined the trigger, ', gone,
            ', is gone; run the statements that the fix returns'), adopt);
    CALL idgen.note(findings, reader IS NOT NULL, 'error', 'default_reads_key', label,
        CONCAT('the default of ', reader, ' reads this column before the trigger fills it; make that a generated column'), NULL);
    CALL idgen.note(findings, is_former, 'warning', 'old_trigger', label,
        'with this trigger of an earlier release, LAST_INSERT_ID() does not give the key, and a key that is given by '
        'hand does not raise the tag; the statements that the fix returns restore AUTO_INCREMENT where they can, '
        'which copies the table', adopt);
END//

CREATE OR REPLACE PROCEDURE idgen.check_renamed(INOUT findings LONGTEXT)
SQL SECURITY INVOKER COMMENT 'internal: the triggers of adopt_sql whose column is gone'
BEGIN
    DECLARE db, tbl, title, filled TEXT;
    DECLARE is_there BOOLEAN;
    DECLARE each_trigger CURSOR FOR
        SELECT event_object_schema, event_object_table, trigger_name, idgen.column_of_trigger(action_statement)
        FROM information_schema.triggers WHERE trigger_name LIKE 'idgen\\_%';
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    OPEN each_trigger;
    LOOP
        FETCH each_trigger INTO db, tbl, title, filled;
        SELECT COUNT(*) INTO is_there FROM information_schema.columns
        WHERE table_schema = db AND table_name = tbl AND idgen.quoted(column_name) = filled;
        CALL idgen.note(findings, filled IS NOT NULL AND NOT is_there, 'error', 'lost_column', CONCAT(db, '.', title),
            CONCAT('inserts into ', tbl, ' fail, since this trigger fills ', filled, ', which has been renamed or dropped; '
                'after the fix, call adopt_sql for its new name'),
            CONCAT('DROP TRIGGER IF EXISTS ', idgen.quoted(db), '.', idgen.quoted(title)));
    END LOOP;
END//

-- Such a table has lost its notes, or was made after the others were adopted.
CREATE OR REPLACE PROCEDURE idgen.check_left_out(INOUT findings LONGTEXT, filled LONGTEXT)
SQL SECURITY INVOKER COMMENT 'internal: the tables that count for themselves, where most of a database does not'
BEGIN
    DECLARE label TEXT;
    DECLARE each_column CURSOR FOR
        SELECT name FROM (
            SELECT CONCAT(c.table_schema, '.', c.table_name, '.', c.column_name) AS name, f.place,
                AVG(f.place IS NOT NULL) OVER (PARTITION BY c.table_schema) AS share
            FROM information_schema.columns c LEFT JOIN (
                SELECT DISTINCT UNHEX(SHA2(CONCAT(db, '/', tbl), 256)) AS place FROM JSON_TABLE(filled, '$[*]' COLUMNS (
                    db TEXT CHARACTER SET utf8mb4 PATH '$[0]', tbl TEXT CHARACTER SET utf8mb4 PATH '$[1]',
                    counts INT PATH '$[6]')) AS j WHERE counts
            ) f ON f.place = UNHEX(SHA2(CONCAT(c.table_schema, '/', c.table_name), 256))
            WHERE c.extra LIKE '%auto_increment%'
                AND (c.table_schema, c.table_name) NOT IN (SELECT table_schema, table_name FROM information_schema.views)
        ) AS counting WHERE place IS NULL AND share > 0.5;
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    OPEN each_column;
    LOOP
        FETCH each_column INTO label;
        CALL idgen.note(findings, TRUE, 'warning', 'own_counter', label,
            'idgen serves most tables of this database, but this one counts for itself, so another shard can have '
            'the same keys; call adopt_database_sql again, or adopt_sql', NULL);
    END LOOP;
END//

CREATE OR REPLACE PROCEDURE idgen.check_columns(INOUT findings LONGTEXT, answers BOOLEAN)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in the columns that idgen fills'
BEGIN
    DECLARE db, tbl, col VARCHAR(64);
    DECLARE generator, name, notes, label, adopt, entry TEXT;
    DECLARE largest, tag_end BIGINT;
    DECLARE counts, nullable, by_trigger, by_comment BOOLEAN;
    DECLARE missing LONGTEXT DEFAULT '{}';
    DECLARE filled LONGTEXT;
    DECLARE each_column CURSOR FOR
        SELECT * FROM JSON_TABLE(filled, '$[*]' COLUMNS (
            c0 TEXT CHARACTER SET utf8mb4 PATH '$[0]', c1 TEXT CHARACTER SET utf8mb4 PATH '$[1]',
            c2 TEXT CHARACTER SET utf8mb4 PATH '$[2]', c3 TEXT PATH '$[3]', c4 TEXT CHARACTER SET utf8mb4 PATH '$[4]',
            c5 BIGINT PATH '$[5]', c6 INT PATH '$[6]', c7 INT PATH '$[7]', c8 INT PATH '$[8]', c10 INT PATH '$[10]',
            c11 TEXT PATH '$[11]')) AS f;

    CALL idgen.check_renamed(findings);
    CALL idgen.find_filled_columns(filled);
    IF @@global.@setting@coordinator <> '' THEN
        CALL idgen.check_left_out(findings, filled);
    END IF;
    OPEN each_column;
    BEGIN
        DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
        LOOP
            FETCH each_column INTO db, tbl, col, generator, name, largest, counts, nullable, by_trigger, by_comment, notes;
            SET label = CONCAT(db, '.', tbl, '.', col),
                adopt = CONCAT('CALL idgen.adopt_sql(', CONCAT_WS(', ', idgen.literal(db), idgen.literal(tbl),
                    idgen.literal(col), idgen.literal(generator), idgen.literal(name)), ')');

            -- adopt_sql refuses a column that is too narrow, which has a finding of its own.
            SELECT MAX(max_value) INTO tag_end FROM idgen.segments WHERE tag = name;
            IF largest < IF(generator = 'snowflake', 9223372036854775807, tag_end) THEN
                SET adopt = NULL;
            END IF;

            IF by_trigger AND counts THEN
                CALL idgen.note(findings, TRUE, 'error', 'auto_increment_trigger', label,
                    'a trigger fills this AUTO_INCREMENT column, so drivers read wrong keys after a batch, and '
                    'the counter takes over in a copy of the table; run the statements that the fix returns', adopt);
            ELSEIF notes IS NOT NULL THEN
                CALL idgen.check_served(findings, db, tbl, col, name, notes, adopt);
            ELSEIF by_comment AND NOT by_trigger THEN
                CALL idgen.note(findings, TRUE, 'error', 'lost_trigger', label,
                    'the trigger that fills this column is missing, so inserts can fail; run the statements '
                    'that the fix returns', adopt);
            ELSEIF NOT nullable AND (by_trigger OR largest IS NOT NULL) THEN
                CALL idgen.note(findings, NOT idgen.is_guarded(db, tbl, col), 'warning', 'unguarded_column', label,
                    CONCAT(IF(by_trigger, 'a copy of the table, which has no trigger, would store 0 or an empty text in this column',
                        'LOAD DATA stores 0 for a NULL in this column'), '; run the statements that the fix returns'), adopt);
            END IF;
            IF by_trigger AND NOT counts THEN
                CALL idgen.check_trigger(findings, db, tbl, col, adopt);
            END IF;
            IF largest IS NOT NULL AND generator IN ('snowflake', 'segment') THEN
                CALL idgen.check_values(findings, missing, db, tbl, col, largest, name, answers);
            END IF;
        END LOOP;
    END;

    SET missing = JSON_EXTRACT(missing, '$.*');
    WHILE JSON_LENGTH(missing) > 0 DO
        SET entry = JSON_UNQUOTE(JSON_EXTRACT(missing, '$[0][0]'));
        CALL idgen.note(findings, TRUE, 'error', 'missing_tag', entry,
            'a column draws from this tag, which does not exist; the fix starts it above the rows that are '
            'here, so on a shard, create it with shared_as instead',
            CONCAT('INSERT INTO ', @@global.@setting@leaf_table, ' (biz_tag, max_id, step) VALUES (', idgen.literal(entry),
                ', GREATEST(0', JSON_UNQUOTE(JSON_EXTRACT(missing, '$[0][1]')), ') + 1, 1000)'));
        SET missing = JSON_REMOVE(missing, '$[0]');
    END WHILE;
END//
DELIMITER ;
