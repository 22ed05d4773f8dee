-- Written by "make mysql-scripts" from sql/mysql/parts. Make changes there.

-- Installs idgen on MariaDB, or updates its tables and routines, once idgen_mariadb.so
-- is in the server's plugin_dir. It can be run again. With replicas, see docs/mysql.md first.

SET NAMES utf8mb4;
SET @idgen_sql_mode = @@sql_mode, sql_mode = 'STRICT_ALL_TABLES';

CREATE DATABASE IF NOT EXISTS idgen CHARACTER SET utf8mb4;

-- MariaDB gives a function's result the character set of the current database.
USE idgen;

INSTALL PLUGIN IF NOT EXISTS idgen SONAME 'idgen_mariadb.so';

CREATE FUNCTION IF NOT EXISTS idgen_advance_segment RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_advance_snowflake RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_coordinator_risks RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_currval RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_decode RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_encode RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_last_snowflake RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_mask RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_refresh RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_segment RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_segment_reserve RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_snowflake RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_snowflake_decode RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_snowflake_floor RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_snowflake_for_shard RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_snowflake_time RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_status RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_tag_status RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_try_decode RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_typeid RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_typeid_decode RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_typeid_encode RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_ulid RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_ulid_decode RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_ulid_encode RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_unmask RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_uuid RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_uuid_bin RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_uuid_floor RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_uuid_time RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_uuid_v4 RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_uuid_v4_bin RETURNS STRING SONAME 'idgen_mariadb.so';

-- The first five columns are Leaf's, and max_id is the next free ID, as it is there.
CREATE TABLE IF NOT EXISTS idgen.leaf_alloc (
    biz_tag VARCHAR(128) COLLATE utf8mb4_nopad_bin NOT NULL PRIMARY KEY,
    max_id BIGINT NOT NULL DEFAULT 1,
    step INT NOT NULL DEFAULT 1000,
    description VARCHAR(256),
    update_time TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
    `start` BIGINT,
    increment INT NOT NULL DEFAULT 1,
    max_step INT,
    prefetch FLOAT NOT NULL DEFAULT 0.2,
    max_value BIGINT NOT NULL DEFAULT 9223372036854775807,
    CONSTRAINT tag_is_not_empty CHECK (biz_tag <> ''),
    CONSTRAINT step_is_positive CHECK (step > 0),
    CONSTRAINT max_step_is_at_least_step CHECK (max_step >= step),
    CONSTRAINT start_is_not_negative CHECK (`start` >= 0),
    CONSTRAINT increment_is_positive CHECK (increment > 0),
    CONSTRAINT increment_needs_a_start CHECK (increment = 1 OR `start` IS NOT NULL),
    CONSTRAINT prefetch_is_from_0_to_1 CHECK (prefetch BETWEEN 0 AND 1)
) ENGINE = InnoDB COMMENT = 'idgen format 1';

-- No snowflake of a node id exceeds its mark.
CREATE TABLE IF NOT EXISTS idgen.snowflake_mark (
    node_id INT NOT NULL PRIMARY KEY,
    mark BIGINT NOT NULL,
    layout BIGINT NOT NULL DEFAULT 0,
    server_id BIGINT NOT NULL DEFAULT 0,
    writes BIGINT NOT NULL DEFAULT 1
) ENGINE = InnoDB COMMENT = 'idgen format 1';

CREATE TABLE IF NOT EXISTS idgen.mask_key (
    name VARCHAR(128) COLLATE utf8mb4_nopad_bin NOT NULL PRIMARY KEY,
    secret VARBINARY(32) NOT NULL DEFAULT (RANDOM_BYTES(32)),
    bits INT,
    digits INT,
    CONSTRAINT name_is_not_empty CHECK (name <> ''),
    CONSTRAINT secret_has_16_24_or_32_bytes CHECK (LENGTH(secret) IN (16, 24, 32)),
    CONSTRAINT bits_are_from_20_to_63 CHECK (bits BETWEEN 20 AND 63),
    CONSTRAINT digits_are_from_6_to_18 CHECK (digits BETWEEN 6 AND 18),
    CONSTRAINT give_bits_or_digits_not_both CHECK (bits IS NULL OR digits IS NULL)
) ENGINE = InnoDB COMMENT = 'idgen format 1';

DELIMITER //
CREATE OR REPLACE PROCEDURE idgen.run(statement TEXT) SQL SECURITY INVOKER
COMMENT 'internal: runs a statement'
BEGIN
    SET @idgen_statement = statement;
    PREPARE idgen_statement FROM @idgen_statement;
    EXECUTE idgen_statement;
    DEALLOCATE PREPARE idgen_statement;
END//
DELIMITER ;

-- These columns come last, so that servers with and without them can replicate to each other.
SET @idgen_is_new = NOT EXISTS (
    SELECT 1 FROM information_schema.columns
    WHERE table_schema = 'idgen' AND table_name = 'leaf_alloc' AND column_name = 'last_reservation');
CALL idgen.run(IF(NOT @idgen_is_new, 'DO 0',
    'ALTER TABLE idgen.leaf_alloc
        ADD shared_as VARCHAR(128) COLLATE utf8mb4_nopad_bin,
        ADD last_reservation VARCHAR(400) COLLATE utf8mb4_nopad_bin,
        ADD CONSTRAINT shared_as_is_not_empty CHECK (shared_as <> '''')'));

-- A tag skips the failover margin unless its row names this server. A replica may miss even the
-- first reservation, so a new row names the server that creates it. It names its shared counter too,
-- so that the tag cannot leave that unnoticed before its first draw.
CREATE TRIGGER IF NOT EXISTS idgen.name_server BEFORE INSERT ON idgen.leaf_alloc FOR EACH ROW
SET NEW.last_reservation = IFNULL(NEW.last_reservation, CONCAT('server=', @@global.server_id, IFNULL(
    CONCAT(' margin=-1 limit=-1 counter=', IFNULL(NEW.`start`, 1), ',', NEW.increment, ',', NEW.max_value,
           ',', NEW.shared_as), '')));

-- Only as the column is added: later, a row without a name may be that of a former primary.
UPDATE idgen.leaf_alloc
SET last_reservation = CONCAT('server=', @@global.server_id), update_time = update_time
WHERE @idgen_is_new AND NOT @@global.read_only AND last_reservation IS NULL;

-- Functions that write SQL, and that find idgen's calls in defaults, triggers and comments.

DELIMITER //
CREATE OR REPLACE FUNCTION idgen.quoted(name TEXT) RETURNS TEXT DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: an identifier in backquotes'
RETURN CONCAT('`', REPLACE(name, '`', '``'), '`')//

CREATE OR REPLACE FUNCTION idgen.literal(content TEXT) RETURNS TEXT DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: a string that every sql_mode and character set reads alike'
RETURN CASE WHEN content IS NULL THEN 'NULL'
            WHEN content NOT RLIKE '(?-i)[^A-Za-z0-9_.:-]' THEN CONCAT('''', content, '''')
            ELSE CONCAT('_utf8mb4 X''', HEX(content), '''') END//

-- With a column, this finds only a call whose result a trigger's body stores there unchanged.
-- MariaDB shows an argument in a default with an alias: idgen_segment('order' AS `'order'`).
CREATE OR REPLACE FUNCTION idgen.call_in(source LONGTEXT, col TEXT) RETURNS TEXT
DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: the first call of a generator in a text, or NULL'
BEGIN
    DECLARE pattern TEXT DEFAULT CONCAT(
        'idgen_(snowflake|segment|ulid|uuid(_v4)?(_bin)?)`?\\s*[(]\\s*(_\\w+ ?)?',
        '(X''[0-9a-f]*''|0x[0-9a-f]+|''([^''\\\\]|\\\\.|'''')*''|"[^"]*")?( AS `([^`]|``)*`)?\\s*[)]');
    DECLARE field TEXT DEFAULT CONCAT('NEW[.]`?', REGEXP_REPLACE(col, '\\W', '..?'), '`?\\s*');

    IF col IS NOT NULL THEN
        SET source = REGEXP_SUBSTR(source, CONCAT(
            '(?i)', field, ':?=\\s*((IF|IFNULL|COALESCE)\\s*[(][^;=]*?', field, ',\\s*)?`?', pattern));
    END IF;
    RETURN NULLIF(REGEXP_SUBSTR(source, CONCAT('(?i)', pattern)), '');
END//

CREATE OR REPLACE FUNCTION idgen.generator_of(draw TEXT) RETURNS TEXT
DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: the generator that a result of call_in names'
RETURN LOWER(SUBSTRING(REGEXP_SUBSTR(draw, '^\\w+'), LENGTH('idgen_') + 1))//

CREATE OR REPLACE FUNCTION idgen.tag_of(draw TEXT) RETURNS TEXT DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: the tag that a result of call_in names, or NULL'
BEGIN
    DECLARE argument TEXT DEFAULT
        REGEXP_REPLACE(draw, '^[^(]*[(]\\s*(_[[:alnum:]]+ ?)?|( AS `([^`]|``)*`)?\\s*[)]$', '');

    IF argument RLIKE '(?i)^(X|0x)' THEN
        RETURN CONVERT(UNHEX(REGEXP_REPLACE(argument, '(?i)^0?X|''', '')) USING utf8mb4);
    END IF;
    SET argument = REPLACE(SUBSTRING(argument, 2, CHAR_LENGTH(argument) - 2), '''''', '''');
    RETURN NULLIF(REGEXP_REPLACE(argument, '\\\\(.)', '\\1'), '');
END//

CREATE OR REPLACE FUNCTION idgen.largest(column_type TEXT) RETURNS BIGINT
DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: the largest ID that a type of integer holds, or NULL for another type'
RETURN LEAST(9223372036854775807, ~0 >> (65 - (column_type LIKE '%unsigned%') -
    CASE REGEXP_SUBSTR(column_type, '^\\w+')
        WHEN 'tinyint' THEN 8 WHEN 'smallint' THEN 16 WHEN 'mediumint' THEN 24
        WHEN 'int' THEN 32 WHEN 'bigint' THEN 64 END))//

CREATE OR REPLACE FUNCTION idgen.is_guarded(db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64))
RETURNS BOOLEAN READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: does a CHECK refuse the value that the column gets without its trigger?'
RETURN EXISTS (
    SELECT 1 FROM information_schema.check_constraints
    WHERE constraint_schema = db AND table_name = tbl
        AND LOCATE(CONCAT(idgen.quoted(col), ' <> '), check_clause) IN (1, 2))//
DELIMITER ;

-- A view cannot follow a setting, so this is called again when idgen_leaf_table changes.
DELIMITER //
CREATE OR REPLACE PROCEDURE idgen.define_segments() SQL SECURITY INVOKER
COMMENT 'makes idgen.segments show the table that the setting leaf_table names'
CALL idgen.run(CONCAT('
    CREATE OR REPLACE VIEW idgen.segments AS
    SELECT tag, IF(max_id > `start`, max_id - 1, NULL) AS max_id, step, `start`, increment,
        max_step, prefetch, max_value, shared_as,
        IF(idgen_tag_status(name, ''current_step'') = ''0'', step,
           CAST(idgen_tag_status(name, ''current_step'') AS SIGNED)) AS current_step,
        CAST(idgen_tag_status(name, ''cached'') AS SIGNED) AS cached,
        CAST(idgen_tag_status(name, ''cached'') AS SIGNED) + IF(max_id > last_id, 0,
            (last_id - `start`) DIV increment
            - IF(max_id > `start`, (max_id - 1 - `start`) DIV increment, -1)) AS ids_left,
        CAST(idgen_tag_status(name, ''prefetches'') AS SIGNED) AS prefetches,
        CAST(idgen_tag_status(name, ''stalls'') AS SIGNED) AS stalls,
        CAST(idgen_tag_status(name, ''stall_microseconds'') AS SIGNED) * 0.000001 AS stall_time,
        CONVERT(idgen_tag_status(name, ''last_error'') USING utf8mb4) AS last_error,
        CAST(idgen_tag_status(name, ''failed_draws'') AS SIGNED) AS failed_draws
    FROM (
        SELECT biz_tag AS tag, CONVERT(biz_tag USING utf8mb4) AS name, max_id, step, shared_as,
            IFNULL(`start`, 1) AS `start`, IFNULL(increment, 1) AS increment,
            IFNULL(max_step, GREATEST(step, 1000000)) AS max_step, IFNULL(prefetch, 0.2) AS prefetch,
            IFNULL(max_value, 9223372036854775807) AS max_value,
            LEAST(IFNULL(max_value, 9223372036854775807), 9223372036854775806) AS last_id
        FROM ', @@global.idgen_leaf_table, ' NATURAL LEFT JOIN (
            SELECT CAST(NULL AS SIGNED) AS `start`, CAST(NULL AS SIGNED) AS increment,
                CAST(NULL AS SIGNED) AS max_step, CAST(NULL AS DECIMAL(2, 1)) AS prefetch,
                CAST(NULL AS SIGNED) AS max_value, NULL AS shared_as) AS optional
    ) AS tags'))//
DELIMITER ;
CALL idgen.define_segments();

-- Moving a column to a generator. A stored program can neither lock a table nor create a trigger,
-- so these routines return the statements that do.
--
-- The column must end up without AUTO_INCREMENT. With it, the server reports the last key of a
-- batch, which drivers take for the first, and its counter takes over if the trigger is lost.

DELIMITER //
CREATE OR REPLACE FUNCTION idgen.adoption(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), generator VARCHAR(64), tag TEXT,
    only_trigger BOOLEAN)
RETURNS LONGTEXT READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: the statements of adopt_sql as a JSON array, without their semicolons'
BEGIN
    DECLARE place TEXT DEFAULT CONCAT(idgen.quoted(db), '.');
    DECLARE target TEXT DEFAULT CONCAT(place, idgen.quoted(tbl));
    DECLARE title TEXT DEFAULT CONCAT('idgen_', tbl, '_', col);
    DECLARE field, kind, full_type, collation_used, extras, remark, own_check, problem TEXT;
    DECLARE draw, blank, old_trigger, old_draw, new_trigger, top TEXT;
    DECLARE size, largest, tag_end BIGINT;
    DECLARE nullable, counts, referenced, is_shared, is_misspelt BOOLEAN;
    DECLARE steps LONGTEXT DEFAULT '[]';

    SET generator = LOWER(TRIM(generator));
    SELECT MAX(column_name), MAX(data_type), MAX(column_type), MAX(character_maximum_length),
        MAX(collation_name), MAX(extra), MAX(column_comment), MAX(is_nullable) = 'YES'
    INTO col, kind, full_type, size, collation_used, extras, remark, nullable
    FROM information_schema.columns
    WHERE table_schema = db AND table_name = tbl AND LOWER(column_name) = LOWER(col);
    SET largest = idgen.largest(full_type), counts = extras LIKE '%auto_increment%';

    SET problem = CASE
        WHEN kind IS NULL THEN 'there is no such column, or you may not see it'
        WHEN EXISTS (SELECT 1 FROM information_schema.tables
                     WHERE table_schema = db AND table_name = tbl AND table_type = 'VIEW')
            THEN 'that is a view; give its table'
        WHEN extras RLIKE '(VIRTUAL|STORED) GENERATED' THEN 'the column is generated'
        WHEN IFNULL(generator, '') NOT IN
            ('snowflake', 'segment', 'uuid', 'uuid_v4', 'uuid_bin', 'uuid_v4_bin', 'ulid')
            THEN 'the generator must be snowflake, segment, uuid, uuid_v4, uuid_bin, uuid_v4_bin or ulid'
        WHEN (generator = 'segment') = (tag IS NULL)
            THEN 'give a tag for a segment, and NULL for any other generator'
        WHEN CHAR_LENGTH(tag) NOT BETWEEN 1 AND 128 THEN 'a tag has 1 to 128 characters'
        WHEN generator = 'snowflake' AND kind <> 'bigint'
            THEN 'the column must be a BIGINT; widen it, and the columns that refer to it'
        WHEN generator = 'segment' AND (largest IS NULL OR only_trigger AND kind <> 'bigint')
            THEN 'the column must be a BIGINT, or for adopt_sql any integer'
        WHEN generator LIKE 'uuid%bin' AND (kind NOT LIKE '%binary' OR size < 16)
            THEN 'the column must be a BINARY(16)'
        WHEN generator IN ('uuid', 'uuid_v4') AND IFNULL(size, 0) < 36
            THEN 'the column must be a CHAR(36)'
        WHEN generator = 'ulid' AND IFNULL(size, 0) < 26 THEN 'the column must be a CHAR(26)'
    END;
    IF problem IS NULL AND generator = 'segment' THEN
        SELECT MAX(s.max_value), MAX(s.shared_as) IS NOT NULL INTO tag_end, is_shared
        FROM idgen.segments s WHERE s.tag = tag;

        -- A slip in the name would give each shard a counter of its own.
        SELECT COUNT(*) > 0 INTO is_misspelt FROM idgen.segments s WHERE LOWER(TRIM(s.tag)) = LOWER(TRIM(tag));
        SET problem = CASE
            WHEN tag_end > largest AND is_shared
                THEN 'the tag goes beyond the column, and a shared counter cannot be narrowed; make the column a BIGINT'
            WHEN tag_end > largest THEN CONCAT('the tag goes beyond the column; make that a BIGINT, ',
                'or UPDATE the tag''s row to max_value = ', largest)
            WHEN tag_end IS NOT NULL THEN NULL
            WHEN @@global.idgen_coordinator <> ''
                THEN 'there is no such tag; on a server with a coordinator, create it first, with or without shared_as'
            WHEN is_misspelt
                THEN 'there is no such tag, but one differs only in letter case or spaces; give that, or create this first'
        END;
    END IF;
    IF problem IS NOT NULL THEN
        SET problem = CONCAT('idgen: ', problem);
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = problem;
    END IF;

    IF CHAR_LENGTH(title) > 64 THEN
        SET title = CONCAT(LEFT(title, 55), '_', LEFT(SHA2(title, 256), 8));
    END IF;
    SET field = CONCAT('NEW.', idgen.quoted(col)),
        draw = CONCAT('idgen_', generator, '(', IF(tag IS NULL, '', idgen.literal(tag)), ')'),
        blank = CASE WHEN largest IS NOT NULL THEN '0'
                     WHEN kind = 'binary' THEN CONCAT('X''', REPEAT('00', size), '''')
                     ELSE '''''' END,
        new_trigger = CONCAT(
            'CREATE TRIGGER ', place, idgen.quoted(title), ' BEFORE INSERT ON ', target,
            ' FOR EACH ROW SET ', field, ' = IF(', field, ' <> ', blank,
            IF(blank = '''''', CONCAT(' AND ', field, ' <> ''0'''), ''), ', ', field, ', ', draw, ')');

    -- A trigger alone will do, unless there is a counter to remove or a tag to advance.
    IF only_trigger AND NOT counts AND generator <> 'segment' THEN
        RETURN JSON_ARRAY(new_trigger);
    END IF;

    SELECT MAX(trigger_name), MAX(idgen.call_in(action_statement, col)) INTO old_trigger, old_draw
    FROM information_schema.triggers
    WHERE event_object_schema = db AND event_object_table = tbl AND event_manipulation = 'INSERT'
        AND idgen.call_in(action_statement, col) IS NOT NULL;
    IF idgen.generator_of(old_draw) = generator AND HEX(idgen.tag_of(old_draw)) <=> HEX(tag) THEN
        SET new_trigger = NULL;
    ELSEIF old_trigger NOT LIKE 'idgen\\_%' THEN
        SET problem = LEFT(CONCAT('idgen: change or drop the trigger that fills the column, ', old_trigger), 128);
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = problem;
    END IF;

    -- The trigger comes last, so that no failure leaves it beside AUTO_INCREMENT. An account that
    -- may not be allowed to create one finds that out here, before anything has changed.
    IF new_trigger IS NOT NULL AND NOT EXISTS (
        SELECT 1 FROM information_schema.user_privileges
        WHERE privilege_type = 'SUPER' AND REPLACE(grantee, '''', '') = CURRENT_USER())
    THEN
        SET steps = JSON_ARRAY(
            CONCAT('CREATE TRIGGER ', place, 'idgen_trial BEFORE INSERT ON ', target, ' FOR EACH ROW DO 0'),
            CONCAT('DROP TRIGGER ', place, 'idgen_trial'));
    END IF;

    IF generator = 'segment' THEN
        SET steps = JSON_ARRAY_APPEND(steps, '$', CONCAT(
            'INSERT INTO ', @@global.idgen_leaf_table, ' (biz_tag, max_id, step',
            IF(kind = 'bigint', '', ', max_value'), ') VALUES (', idgen.literal(tag), ', 1, ',
            LEAST(1000, largest DIV 100), IF(kind = 'bigint', '', CONCAT(', ', largest)),
            ') ON DUPLICATE KEY UPDATE biz_tag = biz_tag'));
    END IF;

    -- The servers refuse to take AUTO_INCREMENT off a referenced column, though its values stay.
    SET referenced = counts AND EXISTS (
        SELECT 1 FROM information_schema.key_column_usage
        WHERE referenced_table_schema = db AND referenced_table_name = tbl);
    IF referenced THEN
        SET steps = JSON_ARRAY_APPEND(steps, '$', 'SET foreign_key_checks = 0');
    END IF;
    SET steps = JSON_ARRAY_APPEND(steps, '$', CONCAT('LOCK TABLES ', target, ' WRITE'));

    IF largest IS NOT NULL THEN
        SET top = CONCAT('(SELECT MAX(', idgen.quoted(col), ') FROM ', target, ')');
        IF counts THEN
            SET top = CONCAT('GREATEST(IFNULL(', top, ', 0), (SELECT GREATEST(IFNULL(auto_increment, 1), 1) - 1',
                ' FROM information_schema.tables WHERE table_schema = ', idgen.literal(db),
                ' AND table_name = ', idgen.literal(tbl), '))');
        END IF;

        -- Advancing would declare a lost shared counter mended, so a reservation fails on one first.
        -- If the client goes on after a failure, the read-only session refuses the changes.
        SET steps = JSON_ARRAY_APPEND(steps, '$', 'SET @idgen_advanced = 0', '$', CONCAT(
            'SET @idgen_advanced = ',
            IF(is_shared, CONCAT('idgen_segment_reserve(', idgen.literal(tag), ', 1) AND '), ''),
            'idgen_advance_', generator, '(', IF(tag IS NULL, '', CONCAT(idgen.literal(tag), ', ')),
            'CAST(', top, ' AS DECIMAL(20)))'),
            '$', 'SET SESSION tx_read_only = NOT @idgen_advanced');
    END IF;

    -- Copies of the table keep the CHECK and the comment, but lose the trigger. The CHECK then
    -- refuses rows without a key, and the comment tells the health check what is missing.
    SET remark = REGEXP_REPLACE(remark, ' ?\\[filled by idgen_.*\\]$', '');
    IF CHAR_LENGTH(CONCAT(remark, draw)) < 1000 THEN
        SET remark = LTRIM(CONCAT(remark, ' [filled by ', draw, ']'));
    END IF;
    SET own_check = (
        SELECT CONCAT(' CHECK (', check_clause, ')') FROM information_schema.check_constraints
        WHERE constraint_schema = db AND table_name = tbl AND level = 'Column' AND constraint_name = col);
    SET steps = JSON_ARRAY_APPEND(steps, '$', CONCAT(
        'SET STATEMENT check_constraint_checks = 0 FOR ',
        'ALTER TABLE ', target, ' MODIFY ', idgen.quoted(col), ' ', full_type,
        IFNULL(CONCAT(' COLLATE ', collation_used), ''), IF(nullable, ' NULL', ' NOT NULL'),
        -- The server stores a default as text, and spoils a hexadecimal string in it.
        IF(draw NOT LIKE '%(_utf8mb4 %', CONCAT(' DEFAULT ', draw), IF(nullable, '', ' DEFAULT 0')),
        IF(extras LIKE '%invisible%', ' INVISIBLE', ''),
        ' COMMENT ''', REPLACE(REPLACE(remark, '\\', '\\\\'), '''', ''''''), '''', IFNULL(own_check, ''),
        IF(idgen.is_guarded(db, tbl, col), '', CONCAT(', ADD CHECK (', idgen.quoted(col), ' <> ', blank, ')'))));

    IF new_trigger IS NOT NULL THEN
        IF old_trigger IS NOT NULL THEN
            SET steps = JSON_ARRAY_APPEND(steps, '$', CONCAT('DROP TRIGGER ', place, idgen.quoted(old_trigger)));
        END IF;

        -- A table that was renamed away has kept its trigger, and so the name.
        IF EXISTS (SELECT 1 FROM information_schema.triggers
                   WHERE trigger_schema = db AND trigger_name = title AND NOT title <=> old_trigger) THEN
            SET new_trigger = INSERT(new_trigger, CHAR_LENGTH(CONCAT('CREATE TRIGGER ', place)) + 1,
                CHAR_LENGTH(idgen.quoted(title)), idgen.quoted(CONCAT(LEFT(title, 53), '_', UNIX_TIMESTAMP())));
        END IF;
        SET steps = JSON_ARRAY_APPEND(steps, '$', new_trigger);
    END IF;
    SET steps = JSON_ARRAY_APPEND(steps, '$', 'UNLOCK TABLES');
    IF largest IS NOT NULL THEN
        SET steps = JSON_ARRAY_APPEND(steps, '$', 'SET SESSION tx_read_only = 0');
    END IF;
    RETURN IF(referenced, JSON_ARRAY_APPEND(steps, '$', 'SET foreign_key_checks = 1'), steps);
END//

CREATE OR REPLACE PROCEDURE idgen.adopt_sql(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), generator VARCHAR(64), tag TEXT)
READS SQL DATA SQL SECURITY INVOKER
COMMENT 'returns the statements that move a column to a generator, above its rows and its old counter'
BEGIN
    DECLARE steps LONGTEXT;

    -- Under SET, both would lock the rows that they read.
    SELECT idgen.adoption(db, tbl, col, generator, tag, FALSE) INTO steps;
    CALL idgen.run(CONCAT(
        'SELECT EXISTS (SELECT 1 FROM ', idgen.quoted(db), '.', idgen.quoted(tbl), ' WHERE ',
        idgen.quoted(col), IF(LOWER(TRIM(generator)) IN ('snowflake', 'segment'), ' = 0)', ' = '''')'),
        ' INTO @idgen_found'));
    IF @idgen_found THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'idgen: a row has 0 or an empty text in the column, which means "no ID"; change that row first';
    END IF;
    SELECT CONCAT(step, ';') AS statement
    FROM JSON_TABLE(steps, '$[*]' COLUMNS (place FOR ORDINALITY, step TEXT CHARACTER SET utf8mb4 PATH '$')) AS s
    ORDER BY place;
END//

CREATE OR REPLACE FUNCTION idgen.trigger_sql(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), generator VARCHAR(64), tag TEXT)
RETURNS TEXT READS SQL DATA SQL SECURITY INVOKER
COMMENT 'returns the statement that creates a trigger, or all those of adopt_sql if that alone is unsafe'
BEGIN
    DECLARE steps LONGTEXT DEFAULT idgen.adoption(db, tbl, col, generator, tag, TRUE);
    DECLARE script TEXT;

    WHILE JSON_LENGTH(steps) > 0 DO
        SET script = CONCAT_WS(' ', script, CONCAT(JSON_UNQUOTE(JSON_EXTRACT(steps, '$[0]')), ';')),
            steps = JSON_REMOVE(steps, '$[0]');
    END WHILE;
    RETURN script;
END//
DELIMITER ;

-- The health check: settings, the coordinator and the tags. Monitors match on the codes, so they
-- never change. Findings are collected in a JSON array, which writes nothing, even on a replica.
--
-- Read a table with SELECT INTO or a cursor. A subquery of SET, DECLARE or IF locks what it reads.

DELIMITER //
CREATE OR REPLACE PROCEDURE idgen.note(
    INOUT findings LONGTEXT, applies BOOLEAN, severity TEXT, code TEXT, object TEXT, problem TEXT, fix TEXT)
SQL SECURITY INVOKER COMMENT 'internal: adds a finding, if it applies'
IF applies THEN
    SET findings = JSON_ARRAY_APPEND(findings, '$', JSON_ARRAY(severity, code, object, problem, fix));
END IF//

CREATE OR REPLACE PROCEDURE idgen.check_settings(INOUT findings LONGTEXT)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in the settings and the clock'
BEGIN
    DECLARE ends DATETIME DEFAULT IF(
        LENGTH(idgen_status('layout_ends_at')) = 23, LEFT(idgen_status('layout_ends_at'), 19), NULL);
    DECLARE has_tags, has_local_tags BOOLEAN;
    DECLARE leaf TEXT DEFAULT REGEXP_REPLACE(@@global.idgen_leaf_table, '[` ]', '');

    SELECT COUNT(*) > 0, COUNT(*) > COUNT(shared_as) INTO has_tags, has_local_tags FROM idgen.segments;
    CALL idgen.note(findings, idgen_status('setting_error') IS NOT NULL,
        'error', 'invalid_setting', 'settings', idgen_status('setting_error'), NULL);
    CALL idgen.note(findings, idgen_status('node_source') = 'default',
        'warning', 'default_node_id', 'idgen_node_id',
        'the node id is unset, so a second server with these settings would issue the same snowflakes; '
        'give each server its own idgen_node_id, or set idgen_coordinator', NULL);
    CALL idgen.note(findings, ends < UTC_TIMESTAMP() + INTERVAL 2 YEAR,
        IF(ends <= UTC_TIMESTAMP(), 'error', 'warning'), 'layout_near_end', 'idgen_layout',
        CONCAT('the layout issues no snowflakes from ', ends, ' UTC on'), NULL);

    -- A restart explains 5 seconds, and a burst max_drift.
    CALL idgen.note(findings, CAST(idgen_status('ahead_by') AS SIGNED) > 5000 + @@global.idgen_max_drift,
        'warning', 'clock_behind_mark', 'snowflakes',
        'snowflakes are ahead of the clock, after a step of the clock or an advance; they stay unique. '
        'If the clock is right, wait for it to reach them', NULL);

    CALL idgen.note(findings, @@global.log_bin AND @@global.binlog_format = 'STATEMENT',
        'error', 'unsafe_setting', 'binlog_format',
        'a replica would draw other IDs, so every generator fails; change the option file too',
        'SET GLOBAL binlog_format = ''ROW''');
    CALL idgen.note(findings, has_tags AND @@global.innodb_flush_log_at_trx_commit IN (0, 2),
        'error', 'unsafe_setting', 'innodb_flush_log_at_trx_commit',
        'a power loss can undo a reservation, and its IDs would come again; change the option file too',
        'SET GLOBAL innodb_flush_log_at_trx_commit = 1');
    CALL idgen.note(findings, has_tags AND @@global.wsrep_on,
        'error', 'unsafe_setting', 'replication',
        'several servers write to the tags, so segments are refused; use snowflakes', NULL);
    CALL idgen.note(findings, has_local_tags AND @@global.log_bin AND @@global.idgen_failover_margin = 0,
        'warning', 'unsafe_setting', 'idgen_failover_margin',
        'a replica that lags when it is promoted repeats the IDs of tags; change the option file too',
        'SET GLOBAL idgen_failover_margin = DEFAULT');
    CALL idgen.note(findings, has_local_tags AND @@global.log_bin AND NOT EXISTS (
            SELECT 1 FROM information_schema.columns
            WHERE table_schema = SUBSTRING_INDEX(leaf, '.', 1) AND table_name = SUBSTRING_INDEX(leaf, '.', -1)
                AND column_name = 'last_reservation'),
        'warning', 'no_failover_margin', leaf,
        'the table cannot tell which server last reserved, so a replica that lags when it is promoted '
        'repeats IDs; with the new column, each tag skips the failover margin once',
        CONCAT('ALTER TABLE ', @@global.idgen_leaf_table, ' ADD last_reservation VARCHAR(400)'));

    -- A primary cannot see a replica that is cut off, so the replica says so itself.
    CALL idgen.note(findings, has_local_tags AND @@global.read_only AND NOT EXISTS (
            SELECT 1 FROM information_schema.processlist
            WHERE command = 'Slave_IO' AND state NOT RLIKE '(?i)connect|relay log space'),
        'warning', 'replica_cut_off', 'replication',
        'this read-only server receives nothing from a primary, so it can be more than the failover margin '
        'behind; if you must promote it, first advance each tag above the IDs that the primary has issued', NULL);
    CALL idgen.note(findings, NOT EXISTS (
            SELECT 1 FROM information_schema.views WHERE table_schema = 'idgen' AND table_name = 'segments'
                AND LOCATE(CONCAT(leaf, '.biz_tag'), REGEXP_REPLACE(view_definition, '[` ]', ''))),
        'error', 'stale_view', 'idgen.segments',
        'the view, and so this check, reads another table than idgen_leaf_table',
        'CALL idgen.define_segments()');
END//

-- `answers` becomes false if the coordinator is out of reach, so that no tag waits for it again.
CREATE OR REPLACE PROCEDURE idgen.check_coordinator(INOUT findings LONGTEXT, OUT answers BOOLEAN)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds at the coordinator'
BEGIN
    DECLARE risks TEXT DEFAULT idgen_status('coordinator_error');
    DECLARE line TEXT;

    -- A new fleet is ready within seconds.
    SET risks = IF(risks IS NULL OR risks LIKE 'the fleet is being set up%', '', CONCAT('coordinator_error ', risks, '\n'));
    IF risks NOT LIKE '%could not use the coordinator%' THEN
        SET risks = CONCAT(risks, IFNULL(CONVERT(idgen_coordinator_risks() USING utf8mb4), ''));
    END IF;
    SET answers = risks NOT LIKE '%could not use the coordinator%';
    WHILE risks <> '' DO
        SET line = SUBSTRING_INDEX(risks, '\n', 1), risks = SUBSTRING(risks, CHAR_LENGTH(line) + 2);
        CALL idgen.note(findings, TRUE,
            IF(line LIKE 'coordinator_error %' AND idgen_status('node_id') IS NULL, 'error', 'warning'),
            SUBSTRING_INDEX(line, ' ', 1), 'idgen_coordinator', SUBSTRING(line, LOCATE(' ', line) + 1), NULL);
    END WHILE;
END//

CREATE OR REPLACE PROCEDURE idgen.check_tags(INOUT findings LONGTEXT, INOUT answers BOOLEAN)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in the tags'
BEGIN
    DECLARE name, counter, failure TEXT;
    DECLARE remaining, waits, larger, batch, safe_lag BIGINT;
    DECLARE is_shared, is_ending, is_stalling BOOLEAN;
    DECLARE has_replica BOOLEAN DEFAULT EXISTS (
        SELECT 1 FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%');
    DECLARE tags CURSOR FOR
        SELECT tag, shared_as IS NOT NULL, ids_left,
            CAST(ids_left AS DECIMAL(20)) * increment < (CAST(max_value AS DECIMAL(20)) - `start` + 1) / 5,
            stalls, prefetch < 1 AND stalls >= 20 AND stalls > prefetches / 10,
            LEAST(GREATEST(step, current_step) * 10, 1000000000), last_error, current_step
        FROM idgen.segments;
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    OPEN tags;
    LOOP
        FETCH tags INTO name, is_shared, remaining, is_ending, waits, is_stalling, larger, failure, batch;
        CALL idgen.note(findings, is_ending, IF(remaining = 0, 'error', 'warning'), 'tag_near_end', name,
            CONCAT('the tag has ', remaining, ' IDs left; widen its columns, then raise its max_value'), NULL);
        CALL idgen.note(findings, is_stalling, 'warning', 'frequent_stalls', name,
            CONCAT(waits, ' calls have waited for a batch', IFNULL(CONCAT('; the last error: ', failure), '')),
            CONCAT('UPDATE ', @@global.idgen_leaf_table, ' SET step = ', larger,
                IF(@@global.idgen_leaf_table = 'idgen.leaf_alloc',
                   CONCAT(', max_step = GREATEST(max_step, ', larger, ')'), ''),
                ' WHERE biz_tag = ', idgen.literal(name)));
        CALL idgen.note(findings,
            NOT is_shared AND @@global.log_bin AND @@global.idgen_failover_margin BETWEEN 1 AND 2 * batch - 1,
            'warning', 'batch_near_margin', name,
            CONCAT('a batch has ', batch, ' IDs, so a replica that misses two reservations repeats IDs when it is '
                'promoted; lower the tag''s max_step, or raise the margin here and in the option file'),
            CONCAT('SET GLOBAL idgen_failover_margin = ', 10 * batch));

        -- By default a replica takes a minute to notice that its primary is silent.
        SET safe_lag = CAST(idgen_tag_status(name, 'safe_lag') AS SIGNED);
        CALL idgen.note(findings, has_replica AND safe_lag < 60000, 'warning', 'margin_used', name,
            CONCAT('the failover margin covers only the last ', safe_lag, ' ms of this tag, so a replica that lags '
                'by more repeats IDs when it is promoted; if this lasts, raise idgen_failover_margin'), NULL);
        IF is_shared AND answers THEN
            SET counter = idgen_tag_status(name, 'counter');
            SET answers = IFNULL(counter, '') NOT LIKE 'coordinator_error %';
            CALL idgen.note(findings, counter NOT LIKE 'last %', 'error', SUBSTRING_INDEX(counter, ' ', 1),
                name, SUBSTRING(counter, LOCATE(' ', counter) + 1), NULL);
        END IF;
    END LOOP;
END//
DELIMITER ;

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
            'layout made it, set idgen_layout instead of advancing'),
        CONCAT('SELECT idgen_advance_snowflake(', top, ')'));
END//

CREATE OR REPLACE PROCEDURE idgen.check_columns(INOUT findings LONGTEXT, answers BOOLEAN)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in the columns that idgen fills'
BEGIN
    DECLARE db, tbl, col VARCHAR(64);
    DECLARE by_default, by_trigger, by_comment, draw, name, label, adopt TEXT;
    DECLARE largest, tag_end BIGINT;
    DECLARE counts, nullable BOOLEAN;
    DECLARE missing LONGTEXT DEFAULT '{}';
    DECLARE entry TEXT;
    DECLARE fed CURSOR FOR
        SELECT c.table_schema, c.table_name, c.column_name, idgen.largest(c.column_type),
            c.extra LIKE '%auto_increment%', c.is_nullable = 'YES',
            IF(c.column_default RLIKE '^`?idgen_.*[)]$' AND CHAR_LENGTH(c.column_default)
                <= CHAR_LENGTH(idgen.call_in(c.column_default, NULL)) + 1, idgen.call_in(c.column_default, NULL), NULL),
            idgen.call_in(t.bodies, c.column_name),
            idgen.call_in(REGEXP_SUBSTR(c.column_comment, '\\[filled by idgen_.*\\]$'), NULL)
        FROM information_schema.columns c
        LEFT JOIN (
            SELECT event_object_schema AS table_schema, event_object_table AS table_name,
                GROUP_CONCAT(action_statement SEPARATOR ';') AS bodies
            FROM information_schema.triggers
            WHERE event_manipulation = 'INSERT' AND action_statement RLIKE '(?i)idgen_' GROUP BY 1, 2
        ) t ON t.table_schema = c.table_schema AND t.table_name = c.table_name
        WHERE (t.bodies IS NOT NULL OR c.column_default LIKE '%idgen\\_%' OR c.column_comment LIKE '%idgen\\_%')
            AND NOT EXISTS (SELECT 1 FROM information_schema.views v
                            WHERE v.table_schema = c.table_schema AND v.table_name = c.table_name);

    OPEN fed;
    BEGIN
        DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
        each_column: LOOP
            FETCH fed INTO db, tbl, col, largest, counts, nullable, by_default, by_trigger, by_comment;
            SET draw = COALESCE(by_trigger, by_default, by_comment);
            IF draw IS NULL THEN
                ITERATE each_column;
            END IF;
            SET label = CONCAT(db, '.', tbl, '.', col), name = idgen.tag_of(draw),
                adopt = CONCAT('CALL idgen.adopt_sql(', CONCAT_WS(', ', idgen.literal(db), idgen.literal(tbl),
                    idgen.literal(col), idgen.literal(idgen.generator_of(draw)), idgen.literal(name)), ')');

            -- adopt_sql refuses a column that is too narrow, which has a finding of its own.
            SELECT MAX(max_value) INTO tag_end FROM idgen.segments WHERE tag = name;
            IF largest < IF(idgen.generator_of(draw) = 'snowflake', 9223372036854775807, tag_end) THEN
                SET adopt = NULL;
            END IF;

            IF by_trigger IS NOT NULL AND counts THEN
                CALL idgen.note(findings, TRUE, 'error', 'auto_increment_trigger', label,
                    'a trigger fills this AUTO_INCREMENT column, so drivers read wrong keys after a batch, and '
                    'the counter takes over in a copy of the table; run the statements that the fix returns', adopt);
            ELSEIF by_trigger IS NULL AND by_comment IS NOT NULL THEN
                CALL idgen.note(findings, TRUE, 'error', 'lost_trigger', label,
                    'the trigger that fills this column is missing, so inserts can fail; run the statements '
                    'that the fix returns', adopt);
            ELSEIF NOT nullable AND (by_trigger IS NOT NULL OR largest IS NOT NULL) THEN
                CALL idgen.note(findings, NOT idgen.is_guarded(db, tbl, col), 'warning', 'unguarded_column', label,
                    CONCAT(IF(by_trigger IS NULL, 'LOAD DATA stores 0 for a NULL in this column',
                        'a copy of the table, which has no trigger, would store 0 or an empty text in this column'),
                        '; run the statements that the fix returns'), adopt);
            END IF;
            IF largest IS NOT NULL AND idgen.generator_of(draw) IN ('snowflake', 'segment') THEN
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
            CONCAT('INSERT INTO ', @@global.idgen_leaf_table, ' (biz_tag, max_id, step) VALUES (', idgen.literal(entry),
                ', GREATEST(0', JSON_UNQUOTE(JSON_EXTRACT(missing, '$[0][1]')), ') + 1, 1000)'));
        SET missing = JSON_REMOVE(missing, '$[0]');
    END WHILE;
END//
DELIMITER ;

-- The health check: triggers that idgen_require_privileges stops, since they call idgen as
-- their definer. A view calls it as the account that reads the view.

DELIMITER //
CREATE OR REPLACE FUNCTION idgen.may_have(account TEXT, kind TEXT) RETURNS BOOLEAN
READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: false if a definer lacks the grant to draw, mask or unmask'
RETURN EXISTS (
    SELECT 1 FROM information_schema.user_privileges
    WHERE privilege_type = 'EXECUTE' AND REPLACE(grantee, '''', '') IN (account, 'PUBLIC@'))
    OR EXISTS (
        SELECT 1 FROM information_schema.schema_privileges
        WHERE privilege_type = 'EXECUTE' AND CONCAT('idgen_', kind) LIKE table_schema
            AND (account LIKE REPLACE(grantee, '''', '') OR REPLACE(grantee, '''', '') = 'PUBLIC@'))
    -- A role that is a definer may hold the grant through another role.
    OR account LIKE '%@'//

CREATE OR REPLACE PROCEDURE idgen.check_grants(INOUT findings LONGTEXT)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in the definers of triggers'
BEGIN
    DECLARE label, account, needed, host TEXT;
    DECLARE callers CURSOR FOR
        SELECT CONCAT(trigger_schema, '.', trigger_name), definer, kind
        FROM information_schema.triggers JOIN (
            SELECT 'draw' AS kind, 'segment(_reserve)?' AS functions
            UNION ALL SELECT 'mask', 'mask' UNION ALL SELECT 'unmask', 'unmask'
        ) AS kinds ON CONVERT(action_statement USING utf8mb4) RLIKE CONCAT('(?i)\\bidgen_', functions, '`?\\s*[(]');
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    OPEN callers;
    LOOP
        FETCH callers INTO label, account, needed;
        SET host = SUBSTRING_INDEX(account, '@', -1);
        CALL idgen.note(findings, NOT idgen.may_have(account, needed), 'error', 'missing_grant', label,
            CONCAT('this trigger fails, since its definer ', account, ' may not ', needed),
            CONCAT('GRANT EXECUTE ON idgen_', needed, '.* TO ',
                idgen.quoted(LEFT(account, CHAR_LENGTH(account) - CHAR_LENGTH(host) - 1)), '@', idgen.quoted(host)));
    END LOOP;
END//
DELIMITER ;

-- The health check's entry points. They run as the account that installed idgen, so that a monitor
-- needs only EXECUTE on them.

DELIMITER //
CREATE OR REPLACE PROCEDURE idgen.find_problems(OUT findings LONGTEXT)
SQL SECURITY INVOKER COMMENT 'internal: the rows of health_check, as a JSON array'
BEGIN
    DECLARE answers BOOLEAN;
    DECLARE longest BIGINT UNSIGNED DEFAULT @@group_concat_max_len;

    SET findings = '[]', group_concat_max_len = 1048576;
    CALL idgen.check_settings(findings);
    CALL idgen.check_coordinator(findings, answers);
    CALL idgen.check_tags(findings, answers);
    CALL idgen.check_columns(findings, answers);
    IF @@global.idgen_require_privileges THEN
        CALL idgen.check_grants(findings);
    END IF;
    SET group_concat_max_len = longest;
END//

CREATE OR REPLACE PROCEDURE idgen.health_check() READS SQL DATA SQL SECURITY DEFINER
COMMENT 'what could repeat IDs, stop them or give a wrong key, and how to mend it'
BEGIN
    DECLARE findings LONGTEXT;

    CALL idgen.find_problems(findings);
    SELECT * FROM JSON_TABLE(findings, '$[*]' COLUMNS (
        severity VARCHAR(10) PATH '$[0]', code VARCHAR(64) PATH '$[1]',
        object VARCHAR(200) CHARACTER SET utf8mb4 PATH '$[2]', problem TEXT CHARACTER SET utf8mb4 PATH '$[3]',
        fix TEXT CHARACTER SET utf8mb4 PATH '$[4]')) AS finding
    ORDER BY 1, 2, 3;
END//

CREATE OR REPLACE PROCEDURE idgen.health_counts() READS SQL DATA SQL SECURITY DEFINER
COMMENT 'how many errors and warnings health_check finds, for exporters that take only numbers'
BEGIN
    DECLARE findings LONGTEXT;

    CALL idgen.find_problems(findings);
    SELECT COUNT(NULLIF(severity, 'warning')) AS errors, COUNT(NULLIF(severity, 'error')) AS warnings
    FROM JSON_TABLE(findings, '$[*]' COLUMNS (severity VARCHAR(10) PATH '$[0]')) AS finding;
END//
DELIMITER ;

SET sql_mode = @idgen_sql_mode;
