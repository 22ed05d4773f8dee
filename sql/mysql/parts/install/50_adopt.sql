-- Moving a column to a generator. A stored program can neither lock a table nor create a trigger,
-- so these routines return the statements that do.
--
-- An AUTO_INCREMENT column stays as it is, and its table gets a note. Any other column gets a
-- trigger. No column has both: the server would report the last key of a batch, which drivers take
-- for the first.
--
-- A list of steps is a text of JSON strings, each with a comma before it.

DELIMITER //
CREATE OR REPLACE FUNCTION idgen.step(statement LONGTEXT) RETURNS LONGTEXT DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: a statement as a list of steps, which for NULL is empty'
RETURN IFNULL(CONCAT(',', JSON_QUOTE(statement)), '')//

@mariadb -- From 11.1 on, the old name gives a warning, which would hide the error before it.
CREATE OR REPLACE FUNCTION idgen.read_only_name() RETURNS TEXT READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: the variable that makes a session read-only'
@mysql RETURN 'transaction_read_only'//
@mariadb RETURN (SELECT LOWER(MIN(variable_name)) FROM information_schema.session_variables
@mariadb         WHERE variable_name IN ('TRANSACTION_READ_ONLY', 'TX_READ_ONLY'))//

-- If the client goes on after a failure, the read-only session refuses the later changes.
CREATE OR REPLACE FUNCTION idgen.vital_step(statement LONGTEXT) RETURNS LONGTEXT READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: a step without which none of the later ones may take effect'
RETURN IF(statement IS NULL, '', CONCAT(idgen.step(statement),
    idgen.step(REPLACE('SET SESSION ? = @@? OR @@error_count > 0', '?', idgen.read_only_name()))))//

CREATE OR REPLACE FUNCTION idgen.script(steps LONGTEXT) RETURNS LONGTEXT READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: the steps as a JSON array, between those that set up the session and put it back'
RETURN CONCAT('[', JSON_QUOTE(CONCAT(
    'SET @idgen_mode = @@sql_mode, @idgen_client = @@character_set_client,',
    ' @idgen_results = @@character_set_results, @idgen_collation = @@collation_connection,',
    ' @idgen_autocommit = @@autocommit, @idgen_checks = @@foreign_key_checks,',
    ' @idgen_read_only = @@', idgen.read_only_name(), ', @idgen_quotes = @@sql_quote_show_create,',
@mariadb     ' @idgen_other = @@system_versioning_alter_history')),
@mysql     ' @idgen_other = @@information_schema_stats_expiry')),
    idgen.step(CONCAT(
        'SET NAMES utf8mb4, sql_mode = ''STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'', autocommit = 1,',
        -- The servers refuse to restate a referenced column, though its values stay.
        ' foreign_key_checks = 0, sql_quote_show_create = 1,',
@mariadb         ' system_versioning_alter_history = KEEP')),
@mysql         ' information_schema_stats_expiry = 0')),
    steps,
    idgen.step(CONCAT(
        'SET sql_mode = @idgen_mode, character_set_client = @idgen_client,',
        ' character_set_results = @idgen_results, collation_connection = @idgen_collation,',
        ' autocommit = @idgen_autocommit, foreign_key_checks = @idgen_checks, ', idgen.read_only_name(),
        ' = @idgen_read_only, sql_quote_show_create = @idgen_quotes,',
@mariadb         ' system_versioning_alter_history = @idgen_other')), ']')//
@mysql         ' information_schema_stats_expiry = @idgen_other')), ']')//

CREATE OR REPLACE FUNCTION idgen.escaped(content TEXT) RETURNS TEXT DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: a string for where the servers take no hexadecimal one, under the sql_mode of a script'
RETURN CONCAT('''', REPLACE(REPLACE(REPLACE(content, '\\', '\\\\'), '''', ''''''), '\n', '\\n'), '''')//

CREATE OR REPLACE PROCEDURE idgen.refuse(problem TEXT, tbl VARCHAR(64)) SQL SECURITY INVOKER
COMMENT 'internal: fails unless the problem is NULL, and names the table unless that is'
IF problem IS NOT NULL THEN
@mariadb     SET problem = CONCAT_WS(': ', 'idgen', tbl, problem);
@mysql     SET problem = LEFT(CONCAT_WS(': ', 'idgen', tbl, problem), 128);
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = problem;
END IF//

CREATE OR REPLACE FUNCTION idgen.type_problem(generator TEXT, tag TEXT, full_type TEXT, size BIGINT) RETURNS TEXT
DETERMINISTIC SQL SECURITY INVOKER COMMENT 'internal: why a generator cannot fill a type of column, or NULL'
RETURN CASE
    WHEN IFNULL(generator, '') NOT IN
        ('snowflake', 'segment', 'uuid', 'uuid_v4', 'uuid_bin', 'uuid_v4_bin', 'ulid', 'auto_increment')
        THEN 'the generator must be snowflake, segment, uuid, uuid_v4, uuid_bin, uuid_v4_bin, ulid or auto_increment'
    WHEN (generator = 'segment') = (tag IS NULL) THEN 'give a tag for a segment, and NULL for any other generator'
    WHEN CHAR_LENGTH(tag) NOT BETWEEN 1 AND 128 THEN 'a tag has 1 to 128 characters'
    WHEN generator = 'snowflake' AND full_type NOT LIKE 'bigint%'
        THEN 'the column must be a BIGINT; widen it, and the columns that refer to it'
    WHEN generator = 'segment' AND idgen.largest(full_type) IS NULL THEN 'the column must be an integer'
    WHEN generator LIKE 'uuid%bin' AND (full_type NOT LIKE '%binary%' OR size < 16)
        THEN 'the column must be a BINARY(16)'
    WHEN generator IN ('uuid', 'uuid_v4') AND IFNULL(size, 0) < 36 AND full_type <> 'uuid'
        THEN 'the column must be a CHAR(36), or on MariaDB a UUID'
    WHEN generator = 'ulid' AND IFNULL(size, 0) < 26 THEN 'the column must be a CHAR(26)'
END//

CREATE OR REPLACE FUNCTION idgen.is_writable_replica() RETURNS BOOLEAN READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: does this server take writes and also follow another? False if the caller may not know'
BEGIN
    DECLARE follows BOOLEAN;
    DECLARE EXIT HANDLER FOR 1142 RETURN FALSE;

@mariadb     SELECT MAX(variable_value) <> '0' INTO follows
@mariadb     FROM information_schema.global_status WHERE variable_name = 'SLAVES_RUNNING';
@mysql     SELECT COUNT(*) > 0 INTO follows FROM performance_schema.replication_connection_status
@mysql     WHERE service_state = 'ON' AND channel_name NOT LIKE 'group\\_replication\\_%';
    RETURN follows AND NOT @@global.read_only;
END//

-- `tbl` is NULL unless a whole database is being adopted. Its new tags are then shared, if they can be.
CREATE OR REPLACE FUNCTION idgen.tag_steps(tag TEXT, largest BIGINT, tbl VARCHAR(64)) RETURNS TEXT
READS SQL DATA SQL SECURITY INVOKER COMMENT 'internal: checks that a tag suits a column, or creates it'
BEGIN
    DECLARE tag_end BIGINT DEFAULT CAST(idgen_tag_status(tag, 'max_value') AS SIGNED);
    DECLARE is_narrow BOOLEAN DEFAULT largest < 9223372036854775807;
    DECLARE is_in_fleet BOOLEAN DEFAULT @@global.@setting@coordinator <> '';
    DECLARE is_misspelt BOOLEAN;

    -- Each would take the other's reservations for a failover.
    IF IF(tag_end IS NULL, NOT is_in_fleet, idgen_tag_status(tag, 'shared_as') IS NULL) AND idgen.is_writable_replica() THEN
        CALL idgen.refuse('two primaries cannot draw from one local tag; give it shared_as, or use snowflake', tbl);
    END IF;
    IF tag_end IS NOT NULL THEN
        CALL idgen.refuse(CASE
            WHEN tag_end <= largest THEN NULL
            WHEN idgen_tag_status(tag, 'shared_as') IS NOT NULL
                THEN 'the tag goes beyond the column, and a shared counter cannot be narrowed; make the column a BIGINT'
            ELSE CONCAT('the tag goes beyond the column; make that a BIGINT, ',
                'or UPDATE the tag''s row to max_value = ', largest) END, tbl);
        RETURN '';
    END IF;
    CALL idgen.refuse(IF(idgen_may('admin', NULL), NULL, 'there is no such tag; have it created and granted first'), tbl);

    -- A slip in the name would give each shard a counter of its own.
    SELECT COUNT(*) > 0 INTO is_misspelt FROM idgen.segments s WHERE LOWER(TRIM(s.tag)) = LOWER(TRIM(tag));
    CALL idgen.refuse(CASE
        WHEN is_in_fleet AND tbl IS NULL
            THEN 'there is no such tag; on a server with a coordinator, create it first, with or without shared_as'
        WHEN is_misspelt
            THEN 'there is no such tag, but one differs only in letter case or spaces; give that, or create this first'
    END, tbl);
    RETURN idgen.step(CONCAT(
        'INSERT INTO ', @@global.@setting@leaf_table, ' (biz_tag, max_id, step', IF(is_narrow, ', max_value', ''),
        IF(is_in_fleet, ', shared_as', ''), ') VALUES (', idgen.literal(tag), ', 1, ', LEAST(1000, largest DIV 100),
        IF(is_narrow, CONCAT(', ', largest), ''), IF(is_in_fleet, CONCAT(', ', idgen.literal(tag)), ''),
        ') ON DUPLICATE KEY UPDATE biz_tag = biz_tag'));
END//

-- The column is or will be AUTO_INCREMENT. A tag of NULL stands for snowflakes.
CREATE OR REPLACE FUNCTION idgen.serving_problem(db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), tag TEXT)
RETURNS TEXT READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: why idgen cannot answer for a column''s AUTO_INCREMENT, or NULL'
BEGIN
    DECLARE stride BIGINT DEFAULT CAST(idgen_tag_status(tag, 'increment') AS SIGNED);
    DECLARE storage TEXT;
    DECLARE leads BOOLEAN;

    SELECT MAX(engine) INTO storage FROM information_schema.tables WHERE table_schema = db AND table_name = tbl;
    SELECT COUNT(*) > 0 INTO leads FROM information_schema.statistics
    WHERE table_schema = db AND table_name = tbl AND column_name = col AND seq_in_index = 1;
    RETURN CASE
        WHEN storage NOT IN ('InnoDB', 'MyISAM', 'Aria', 'MEMORY')
            THEN CONCAT('idgen cannot answer for the storage engine ', storage, '; make the table InnoDB')
        WHEN NOT leads THEN 'no index starts with the column, so it counts within groups of rows; add such an index'
        WHEN @@global.auto_increment_increment % stride <> 0 THEN CONCAT('the tag''s IDs are ', stride,
            ' apart; set auto_increment_increment to that, and auto_increment_offset to the tag''s start')
        ELSE CONVERT(idgen_serving_error() USING utf8mb4) END;
END//

CREATE OR REPLACE FUNCTION idgen.could_count(db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64))
RETURNS BOOLEAN READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: would the server let an integer column become AUTO_INCREMENT?'
BEGIN
    DECLARE checks LONGTEXT DEFAULT idgen.checks_of(db, tbl);
    DECLARE answer BOOLEAN;

    SELECT EXISTS (
            SELECT 1 FROM information_schema.statistics WHERE table_schema = db AND table_name = tbl
                AND column_name = col AND seq_in_index = 1 AND nullable = '')
        AND NOT EXISTS (
            SELECT 1 FROM information_schema.columns WHERE table_schema = db AND table_name = tbl
                AND (extra LIKE '%auto_increment%' OR column_name <> col
                    AND LOCATE(idgen.quoted(col), CONCAT_WS(' ', column_default, generation_expression))))
        AND NOT EXISTS (
            SELECT 1 FROM JSON_TABLE(checks, '$[*]' COLUMNS (clause LONGTEXT CHARACTER SET utf8mb4 PATH '$[1]')) AS c
            WHERE LOCATE(idgen.quoted(col), clause) AND NOT idgen.is_guard(clause, col))
    INTO answer;
    RETURN answer;
END//

-- The servers work out defaults before they run triggers.
CREATE OR REPLACE FUNCTION idgen.default_that_reads(db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64))
RETURNS TEXT READS SQL DATA SQL SECURITY INVOKER COMMENT 'internal: a column whose default reads this one, or NULL'
BEGIN
    DECLARE reader TEXT;

    SELECT MAX(column_name) INTO reader FROM information_schema.columns
    WHERE table_schema = db AND table_name = tbl AND column_name <> col AND LOCATE(idgen.quoted(col), column_default);
    RETURN reader;
END//

CREATE OR REPLACE FUNCTION idgen.advance_step(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), tag TEXT, is_versioned BOOLEAN)
RETURNS TEXT READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: moves a tag, or snowflakes for NULL, above a column''s rows and its own counter'
RETURN idgen.vital_step(CONCAT(
    'SELECT ', IF(tag IS NULL, 'idgen_snowflake() > top OR idgen_advance_snowflake(top)',
        CONCAT('idgen_raise_segment(', idgen.literal(tag), ', top)')),
    ' FROM (SELECT CAST(GREATEST(IFNULL(MAX(', idgen.quoted(col), '), 0),',
    ' (SELECT GREATEST(IFNULL(MAX(auto_increment), 1), 1) - 1 FROM information_schema.tables WHERE table_schema = ',
    idgen.literal(db), ' AND table_name = ', idgen.literal(tbl), ' AND EXISTS (SELECT 1 FROM information_schema.columns',
    ' WHERE table_schema = ', idgen.literal(db), ' AND table_name = ', idgen.literal(tbl), ' AND column_name = ',
    idgen.literal(col), ' AND extra LIKE ''%auto_increment%''))) AS DECIMAL(20)) AS top FROM ',
    idgen.quoted(db), '.', idgen.quoted(tbl), IF(is_versioned, ' FOR SYSTEM_TIME ALL', ''),
    ') AS keys_in_use INTO @idgen_advanced'))//

-- `filling` takes the place of the default, and `draw`, unless it is NULL, is noted in the comment.
CREATE OR REPLACE FUNCTION idgen.restated(db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), filling TEXT, draw TEXT)
RETURNS TEXT READS SQL DATA SQL SECURITY INVOKER COMMENT 'internal: the MODIFY clause that keeps the rest of a column'
BEGIN
    DECLARE clause, remark TEXT;

    SELECT MAX(CONCAT('MODIFY ', idgen.quoted(col), ' ', column_type,
            IFNULL(CONCAT(' COLLATE ', collation_name), ''), IF(is_nullable = 'YES', ' NULL', ' NOT NULL'), filling,
            IF(extra LIKE '%invisible%', ' INVISIBLE', ''),
            IF(extra LIKE '%without system versioning%', ' WITHOUT SYSTEM VERSIONING', ''))),
        MAX(column_comment)
    INTO clause, remark FROM information_schema.columns
    WHERE table_schema = db AND table_name = tbl AND column_name = col;
    SET remark = REGEXP_REPLACE(remark, ' ?\\[filled by idgen_.*\\]$', '');
    IF CHAR_LENGTH(CONCAT(remark, draw)) < 1000 THEN
        SET remark = LTRIM(CONCAT(remark, ' [filled by ', draw, ']'));
    END IF;
    RETURN CONCAT(clause, IF(remark = '', '', CONCAT(' COMMENT ', idgen.escaped(remark))));
END//

-- Makes a column AUTO_INCREMENT unless it `counts` already, and sets its table's note or removes it.
-- Only that first change copies the table.
CREATE OR REPLACE FUNCTION idgen.noting_clauses(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), counts BOOLEAN, note TEXT)
RETURNS LONGTEXT READS SQL DATA SQL SECURITY INVOKER COMMENT 'internal: the ALTER TABLE clauses for AUTO_INCREMENT'
BEGIN
    DECLARE checks LONGTEXT DEFAULT idgen.checks_of(db, tbl);
    DECLARE clauses LONGTEXT DEFAULT '';
    DECLARE clause, options, remark TEXT;

    WHILE JSON_LENGTH(checks) > 0 DO
        SET clause = JSON_UNQUOTE(JSON_EXTRACT(checks, '$[0][1]'));
        IF idgen.is_guard(clause, col) AND JSON_EXTRACT(checks, '$[0][2]') = 0 THEN
            SET clauses = CONCAT(clauses, 'DROP CONSTRAINT ', idgen.quoted(JSON_UNQUOTE(JSON_EXTRACT(checks, '$[0][0]'))), ', ');
        END IF;
        SET checks = JSON_REMOVE(checks, '$[0]');
    END WHILE;

@mysql     SELECT IFNULL(MAX(CAST(secondary_engine_attribute AS CHAR)), '{}') INTO options
@mysql     FROM information_schema.tables_extensions WHERE table_schema = db AND table_name = tbl;
@mysql     SET options = IF(note IS NULL, JSON_REMOVE(options, '$.idgen'), JSON_SET(options, '$.idgen', note));
@mysql     RETURN CONCAT(clauses, IF(counts, '', CONCAT(idgen.restated(db, tbl, col, ' AUTO_INCREMENT', NULL), ', ')),
@mysql         'SECONDARY_ENGINE_ATTRIBUTE = ', idgen.escaped(IF(options = '{}', '', options)));
@mariadb     -- MODIFY drops a column's CHECK, so there is a second note. That is the CONNECTION, which no tool looks
@mariadb     -- at. Partitioning drops that, so a partitioned table has it in its comment.
@mariadb     SELECT MAX(create_options), MAX(table_comment) INTO options, remark
@mariadb     FROM information_schema.tables WHERE table_schema = db AND table_name = tbl;
@mariadb     SET clause = REGEXP_REPLACE(remark, ' ?\\[served by idgen: [^]]*\\]', '');
@mariadb     IF options LIKE '%partitioned%' AND note IS NOT NULL THEN
@mariadb         SET clause = CONCAT_WS(' ', NULLIF(clause, ''), note);
@mariadb     END IF;
@mariadb     RETURN CONCAT(clauses, idgen.restated(db, tbl, col, ' AUTO_INCREMENT', NULL),
@mariadb         IFNULL(CONCAT(' CHECK (''', note, ''' IS NOT NULL)'), ''),
@mariadb         ', CONNECTION = ''', IF(options LIKE '%partitioned%', '', IFNULL(note, '')), '''',
@mariadb         IF(HEX(clause) = HEX(remark), '', CONCAT(', COMMENT ', idgen.escaped(clause))));
END//

-- Copies of the table keep the CHECK and the comment, but lose the trigger. The CHECK then
-- refuses rows without a key, and the comment tells the health check what is missing.
CREATE OR REPLACE FUNCTION idgen.guarding_clauses(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), full_type TEXT, nullable BOOLEAN, draw TEXT)
RETURNS LONGTEXT READS SQL DATA SQL SECURITY INVOKER COMMENT 'internal: the ALTER TABLE clauses for a trigger'
BEGIN
    DECLARE filling TEXT DEFAULT IF(nullable, '', CONCAT(' DEFAULT ', idgen.blank(full_type)));
    DECLARE own_check TEXT;

@mariadb     -- The server stores a default as text, and spoils a hexadecimal string in it.
@mariadb     IF draw NOT LIKE '%(_utf8mb4 %' THEN
@mariadb         SET filling = CONCAT(' DEFAULT ', IF(full_type = 'uuid', CONCAT('CONVERT(', draw, ' USING ascii)'), draw));
@mariadb     END IF;
@mariadb     SELECT MAX(CONCAT(' CHECK (', check_clause, ')')) INTO own_check FROM information_schema.check_constraints
@mariadb     WHERE constraint_schema = db AND table_name = tbl AND level = 'Column' AND constraint_name = col;
    RETURN CONCAT(idgen.restated(db, tbl, col, filling, draw), IFNULL(own_check, ''), IF(idgen.is_guarded(db, tbl, col),
        '', CONCAT(', ADD CHECK (', idgen.quoted(col), ' <> ', idgen.blank(full_type), ')')));
END//

CREATE OR REPLACE FUNCTION idgen.trigger_body(col VARCHAR(64), full_type TEXT, draw TEXT, tag TEXT) RETURNS TEXT
DETERMINISTIC SQL SECURITY INVOKER COMMENT 'internal: what a trigger does to fill a column'
BEGIN
    DECLARE field TEXT DEFAULT CONCAT('NEW.', idgen.quoted(col));
    DECLARE blank TEXT DEFAULT idgen.blank(full_type);

    RETURN CONCAT('SET ', field, ' = IF(', CASE
            WHEN tag IS NOT NULL THEN CONCAT('idgen_keep_key(', idgen.literal(tag), ', ', field, ')')
            WHEN blank = '0' THEN CONCAT('IFNULL(', field, ', 0) <> 0')
            WHEN blank = '''''' THEN CONCAT(field, ' <> '''' AND ', field, ' <> ''0''')
            ELSE CONCAT(field, ' <> ', blank) END,
        ', ', field, ', ', IF(full_type = 'uuid', CONCAT('CONVERT(', draw, ' USING ascii)'), draw), ')');
END//

-- Finds the triggers of earlier adoptions: the column's, and those of columns that have been renamed.
-- `users_own` is the name of another trigger that fills the column, and `users_draw` its call.
CREATE OR REPLACE PROCEDURE idgen.find_triggers(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64),
    OUT drops LONGTEXT, OUT is_former BOOLEAN, OUT users_own TEXT, OUT users_draw TEXT)
READS SQL DATA SQL SECURITY INVOKER COMMENT 'internal: the triggers that an adoption replaces'
BEGIN
    DECLARE title, body, filled LONGTEXT;
    DECLARE is_orphan BOOLEAN;
    DECLARE each_trigger CURSOR FOR
        SELECT trigger_name, action_statement FROM information_schema.triggers
        WHERE event_object_schema = db AND event_object_table = tbl AND event_manipulation = 'INSERT' ORDER BY 1;
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    SET drops = '', is_former = FALSE;
    OPEN each_trigger;
    LOOP
        FETCH each_trigger INTO title, body;
        SET filled = idgen.column_of_trigger(body);
        SELECT COUNT(*) = 0 AND filled IS NOT NULL INTO is_orphan FROM information_schema.columns
        WHERE table_schema = db AND table_name = tbl AND idgen.quoted(column_name) = filled;
        IF title LIKE 'idgen\\_%' AND (is_orphan OR idgen.call_in(body, col) IS NOT NULL) THEN
            SET drops = CONCAT(drops, idgen.step(CONCAT('DROP TRIGGER ', idgen.quoted(db), '.', idgen.quoted(title)))),
                is_former = is_former OR idgen.is_former_trigger(body);
        ELSEIF idgen.call_in(body, col) IS NOT NULL THEN
            SET users_own = title, users_draw = idgen.call_in(body, col);
        END IF;
    END LOOP;
END//

-- A table that was renamed away has kept its trigger, and so the name.
CREATE OR REPLACE FUNCTION idgen.trigger_title(db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), drops LONGTEXT)
RETURNS TEXT READS SQL DATA SQL SECURITY INVOKER COMMENT 'internal: a name for a column''s trigger, in backquotes'
BEGIN
    DECLARE wanted, title TEXT DEFAULT CONCAT('idgen_', tbl, '_', col);
    DECLARE is_taken BOOLEAN DEFAULT CHAR_LENGTH(title) > 64;

    REPEAT
        IF is_taken THEN
            SET title = CONCAT(LEFT(wanted, 55), '_', LEFT(SHA2(title, 256), 8));
        END IF;
        SELECT COUNT(*) > 0 AND NOT LOCATE(CONCAT('.', idgen.quoted(title), '"'), drops) INTO is_taken
        FROM information_schema.triggers WHERE trigger_schema = db AND trigger_name = title;
    UNTIL NOT is_taken END REPEAT;
    RETURN idgen.quoted(title);
END//

-- `caller` is 'column', 'database', or 'trigger' for trigger_sql, which gets a lone statement where that will do.
CREATE OR REPLACE FUNCTION idgen.adoption_steps(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), generator VARCHAR(64), tag TEXT, caller TEXT)
RETURNS LONGTEXT READS SQL DATA SQL SECURITY INVOKER COMMENT 'internal: the steps that adopt one column'
BEGIN
    DECLARE target TEXT DEFAULT CONCAT(idgen.quoted(db), '.', idgen.quoted(tbl));
    DECLARE named TEXT DEFAULT IF(caller = 'database', tbl, NULL);
    DECLARE full_type, extras, table_kind, draw, users_own, users_draw, home, creation, note TEXT;
    DECLARE steps, drops, change_table LONGTEXT DEFAULT '';
    DECLARE size BIGINT;
    DECLARE nullable, counts, will_count, is_former BOOLEAN;

    SET generator = LOWER(TRIM(generator));
    SELECT MAX(column_name), MAX(column_type), MAX(character_maximum_length), MAX(extra), MAX(is_nullable) = 'YES'
    INTO col, full_type, size, extras, nullable FROM information_schema.columns
    WHERE table_schema = db AND table_name = tbl AND LOWER(column_name) = LOWER(col);
    SELECT MAX(table_type), MAX(table_schema) INTO table_kind, db
    FROM information_schema.tables WHERE table_schema = db AND table_name = tbl;
    CALL idgen.refuse(CASE
        WHEN full_type IS NULL THEN 'there is no such column, or you may not see it'
        WHEN table_kind = 'VIEW' THEN 'that is a view; give its table'
        WHEN extras RLIKE '(VIRTUAL|STORED) GENERATED' THEN 'the column is generated'
        ELSE idgen.type_problem(generator, tag, full_type, size) END, named);
    IF generator = 'segment' THEN
        SELECT idgen.tag_steps(tag, idgen.largest(full_type), named) INTO steps;
    END IF;

    SET counts = extras LIKE '%auto_increment%', will_count = counts OR generator = 'auto_increment',
        draw = CONCAT('idgen_', generator, '(', IF(tag IS NULL, '', idgen.literal(tag)), ')');
    CALL idgen.find_triggers(db, tbl, col, drops, is_former, users_own, users_draw);
    IF users_own IS NOT NULL AND (will_count OR idgen.generator_of(users_draw) <> generator
                                  OR NOT HEX(idgen.tag_of(users_draw)) <=> HEX(tag)) THEN
        CALL idgen.refuse(CONCAT('change or drop the trigger that fills the column, ', users_own), named);
    END IF;

    IF generator = 'auto_increment' THEN
        CALL idgen.refuse(IF(counts OR idgen.largest(full_type) IS NOT NULL AND idgen.could_count(db, tbl, col), NULL,
            'the server allows no AUTO_INCREMENT on this column; drop its trigger, its CHECK and its default'), named);
    ELSEIF counts THEN
        CALL idgen.refuse(idgen.serving_problem(db, tbl, col, tag), named);
    ELSEIF is_former AND generator IN ('segment', 'snowflake') AND idgen.could_count(db, tbl, col) THEN
        SET will_count = idgen.serving_problem(db, tbl, col, tag) IS NULL;
    END IF;

    IF will_count THEN
        IF generator <> 'auto_increment' THEN
            SET note = idgen.note_for(generator, tag);
        END IF;
        SET change_table = CONCAT('ALTER TABLE ', target, ' ', idgen.noting_clauses(db, tbl, col, counts, note));
    ELSE
        CALL idgen.refuse(CONCAT('the default of ', idgen.default_that_reads(db, tbl, col),
            ' would read the column before a trigger fills it; make that a generated column'), named);
        IF caller = 'trigger' AND generator <> 'segment' THEN
            RETURN CONCAT('CREATE TRIGGER ', idgen.quoted(db), '.', idgen.trigger_title(db, tbl, col, ''),
                ' BEFORE INSERT ON ', target, ' FOR EACH ROW ', idgen.trigger_body(col, full_type, draw, tag));
        END IF;
@mariadb         -- A dump holds a trigger's statement as it was typed, and may be loaded into another database.
@mariadb         SET steps = CONCAT(steps, idgen.step(CONCAT('USE ', idgen.quoted(db)))), home = '';
@mysql         SET home = CONCAT(idgen.quoted(db), '.');
        SET change_table = CONCAT(
@mariadb                 'SET STATEMENT check_constraint_checks = 0 FOR ',
                'ALTER TABLE ', target, ' ', idgen.guarding_clauses(db, tbl, col, full_type, nullable, draw)),
            creation = IF(users_own IS NULL, CONCAT(' BEFORE INSERT ON ', home, idgen.quoted(tbl), ' FOR EACH ROW '), NULL);
    END IF;

    -- An account that may not create a trigger finds that out by a trial, before anything has changed.
    RETURN CONCAT(steps,
        idgen.vital_step(CONCAT('LOCK TABLES ', target, ' WRITE')),
        idgen.vital_step(CONCAT('CREATE TRIGGER ', home, 'idgen_trial', creation, 'DO 0')),
        idgen.step(IF(creation IS NULL, NULL, CONCAT('DROP TRIGGER ', home, 'idgen_trial'))),
        IF(generator IN ('segment', 'snowflake'), idgen.advance_step(db, tbl, col, tag, table_kind = 'SYSTEM VERSIONED'), ''),
        idgen.vital_step(IF(will_count AND tag IS NOT NULL, CONCAT('SELECT idgen_allow_adoption(',
            idgen.literal(tag), ', ', idgen.literal(db), ') INTO @idgen_allowed'), NULL)),
        IF(creation IS NULL AND drops = '', idgen.step(change_table), idgen.vital_step(change_table)),
        drops,
        IF(creation IS NULL, '', idgen.step(CONCAT('CREATE TRIGGER ', home, idgen.trigger_title(db, tbl, col, drops),
            creation, idgen.trigger_body(col, full_type, draw, tag)))),
        idgen.step('UNLOCK TABLES'));
END//

-- The statements are UTF-8 in every session, so one that would convert them gets them as bytes.
CREATE OR REPLACE PROCEDURE idgen.return_script(steps LONGTEXT) SQL SECURITY INVOKER
COMMENT 'internal: returns the steps, one a row'
BEGIN
    DECLARE script LONGTEXT DEFAULT idgen.script(steps);

    IF @@character_set_results LIKE 'utf8%' OR LENGTH(script) = CHAR_LENGTH(script) THEN
        SELECT CONCAT(step, ';') AS statement
        FROM JSON_TABLE(script, '$[*]' COLUMNS (place FOR ORDINALITY, step TEXT CHARACTER SET utf8mb4 PATH '$')) AS s
        ORDER BY place;
    ELSE
        SELECT CAST(CONCAT(step, ';') AS BINARY) AS statement
        FROM JSON_TABLE(script, '$[*]' COLUMNS (place FOR ORDINALITY, step TEXT CHARACTER SET utf8mb4 PATH '$')) AS s
        ORDER BY place;
    END IF;
END//

CREATE OR REPLACE PROCEDURE idgen.adopt_sql(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), generator VARCHAR(64), tag TEXT)
READS SQL DATA SQL SECURITY INVOKER
COMMENT 'returns the statements that move a column to a generator, above its rows and its old counter'
BEGIN
    DECLARE steps LONGTEXT;
    DECLARE blank TEXT;

    -- Under SET, the function would lock the rows that it reads.
@mariadb     SET STATEMENT sql_quote_show_create = 1 FOR
    SELECT idgen.adoption_steps(db, tbl, col, generator, tag, 'column') INTO steps;
    IF steps LIKE '%ADD CHECK (%' THEN
        SELECT MAX(idgen.blank(column_type)) INTO blank FROM information_schema.columns
        WHERE table_schema = db AND table_name = tbl AND LOWER(column_name) = LOWER(col);
        CALL idgen.run(CONCAT('SELECT EXISTS (SELECT 1 FROM ', idgen.quoted(db), '.', idgen.quoted(tbl),
            ' WHERE ', idgen.quoted(col), ' = ', blank, ') INTO @idgen_found'));
        CALL idgen.refuse(IF(@idgen_found,
            'a row has 0 or an empty text in the column, which means "no ID"; change that row first', NULL), NULL);
    END IF;
    CALL idgen.return_script(steps);
END//

-- A table that idgen serves already keeps its generator, unless the generator is auto_increment.
CREATE OR REPLACE PROCEDURE idgen.adopt_database_sql(db VARCHAR(64), generator VARCHAR(64), tag_prefix TEXT)
READS SQL DATA SQL SECURITY INVOKER
COMMENT 'returns the statements that adopt every AUTO_INCREMENT column of a database'
BEGIN
    DECLARE is_way_back BOOLEAN DEFAULT LOWER(TRIM(generator)) = 'auto_increment';
    DECLARE steps LONGTEXT DEFAULT '';
    DECLARE tbl, col VARCHAR(64);
    DECLARE place TEXT;
    DECLARE is_found, is_served BOOLEAN;
    DECLARE each_column CURSOR FOR
        SELECT table_name, column_name, CONCAT(ROW_NUMBER() OVER (ORDER BY table_name), ' of ', COUNT(*) OVER ())
        FROM information_schema.columns
        WHERE table_schema = db AND extra LIKE '%auto_increment%' AND table_name NOT IN (
            SELECT table_name FROM information_schema.views WHERE table_schema = db)
        ORDER BY table_name;

    SELECT COUNT(*) INTO is_found FROM information_schema.schemata WHERE schema_name = db;
    CALL idgen.refuse(CASE
        WHEN NOT is_found THEN 'there is no such database, or you may not see it'
        WHEN db IN ('idgen', 'mysql', 'sys') THEN 'that database is not an application''s'
        WHEN NOT IFNULL(is_way_back OR LOWER(TRIM(generator)) IN ('segment', 'snowflake'), FALSE)
            THEN 'the generator must be segment, snowflake or auto_increment'
        WHEN (LOWER(TRIM(generator)) = 'segment') = (tag_prefix IS NULL)
            THEN 'give a prefix for the tags of segments, and NULL for any other generator' END, NULL);
    OPEN each_column;
    BEGIN
        DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
        LOOP
            FETCH each_column INTO tbl, col, place;
@mariadb             SELECT idgen.checks_of(db, tbl) LIKE '%[served by idgen: %' INTO is_served;
@mysql             SELECT COUNT(JSON_EXTRACT(secondary_engine_attribute, '$.idgen')) INTO is_served
@mysql             FROM information_schema.tables_extensions WHERE table_schema = db AND table_name = tbl;
            IF is_way_back OR NOT is_served THEN
@mariadb                 SET STATEMENT sql_quote_show_create = 1 FOR
                SELECT CONCAT(steps, idgen.step(CONCAT('SELECT ', idgen.literal(tbl), ' AS `table ', place, '`')),
                    idgen.adoption_steps(db, tbl, col, generator, CONCAT(tag_prefix, tbl), 'database')) INTO steps;
            END IF;
        END LOOP;
    END;
    CALL idgen.return_script(steps);
END//

CREATE OR REPLACE FUNCTION idgen.trigger_sql(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), generator VARCHAR(64), tag TEXT)
RETURNS TEXT READS SQL DATA SQL SECURITY INVOKER
COMMENT 'returns the statement that creates a trigger, or all those of adopt_sql if that alone is unsafe'
BEGIN
    DECLARE steps LONGTEXT DEFAULT idgen.adoption_steps(db, tbl, col, generator, tag, 'trigger');
    DECLARE script TEXT;

    IF steps LIKE 'CREATE%' THEN
        RETURN CONCAT(steps, ';');
    END IF;
    SET steps = idgen.script(steps);
    WHILE JSON_LENGTH(steps) > 0 DO
        SET script = CONCAT_WS(' ', script, CONCAT(JSON_UNQUOTE(JSON_EXTRACT(steps, '$[0]')), ';')),
            steps = JSON_REMOVE(steps, '$[0]');
    END WHILE;
    RETURN script;
END//
DELIMITER ;
