-- Installs idgen on MySQL 8.4 or 9, once component_idgen.so is in the server's plugin_dir.
-- Run again, it creates whatever is missing, and fails only at its last statement.
-- With replicas, see docs/mysql.md first.

CREATE DATABASE IF NOT EXISTS idgen CHARACTER SET utf8mb4;

-- The first five columns are Leaf's, and max_id is the next free ID, as it is there.
CREATE TABLE IF NOT EXISTS idgen.leaf_alloc (
    biz_tag VARCHAR(128) COLLATE utf8mb4_0900_bin NOT NULL PRIMARY KEY,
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
    name VARCHAR(128) COLLATE utf8mb4_0900_bin NOT NULL PRIMARY KEY,
    secret VARBINARY(32) NOT NULL DEFAULT (RANDOM_BYTES(32)),
    bits INT,
    digits INT,
    CONSTRAINT name_is_not_empty CHECK (name <> ''),
    CONSTRAINT secret_has_16_24_or_32_bytes CHECK (LENGTH(secret) IN (16, 24, 32)),
    CONSTRAINT bits_are_from_20_to_63 CHECK (bits BETWEEN 20 AND 63),
    CONSTRAINT digits_are_from_6_to_18 CHECK (digits BETWEEN 6 AND 18),
    CONSTRAINT give_bits_or_digits_not_both CHECK (bits IS NULL OR digits IS NULL)
) ENGINE = InnoDB COMMENT = 'idgen format 1';

-- Workers run as this account. They log rows whatever binlog_format is, and flush InnoDB's log
-- where a commit would not.
CREATE USER IF NOT EXISTS 'idgen.worker'@'localhost' ACCOUNT LOCK;
GRANT SELECT, INSERT, UPDATE ON idgen.* TO 'idgen.worker'@'localhost';
GRANT RELOAD, SESSION_VARIABLES_ADMIN ON *.* TO 'idgen.worker'@'localhost';

-- A stored program cannot create a trigger, so this returns the statement that does.
DELIMITER //
CREATE FUNCTION IF NOT EXISTS idgen.trigger_sql(
    db VARCHAR(64), tbl VARCHAR(64), col VARCHAR(64), generator VARCHAR(64), tag TEXT)
RETURNS TEXT READS SQL DATA SQL SECURITY INVOKER
BEGIN
    DECLARE field TEXT DEFAULT CONCAT('NEW.`', REPLACE(col, '`', '``'), '`');
    DECLARE place TEXT DEFAULT CONCAT('`', REPLACE(db, '`', '``'), '`.');
    DECLARE title TEXT DEFAULT CONCAT('idgen_', tbl, '_', col);
    DECLARE kind, problem TEXT;
    DECLARE size BIGINT;

    SET generator = LOWER(TRIM(generator));
    SELECT MAX(data_type), MAX(character_maximum_length) INTO kind, size
    FROM information_schema.columns
    WHERE table_schema = db AND table_name = tbl AND column_name = col;

    SET problem = CONCAT('idgen: ', CASE
        WHEN kind IS NULL THEN 'there is no such column, or you may not see it'
        WHEN IFNULL(generator, '') NOT IN
            ('snowflake', 'segment', 'uuid', 'uuid_v4', 'uuid_bin', 'uuid_v4_bin')
            THEN 'the generator must be snowflake, segment, uuid, uuid_v4, uuid_bin or uuid_v4_bin'
        WHEN (generator = 'segment') = (tag IS NULL)
            THEN 'give a tag for a segment, and NULL for any other generator'
        WHEN generator IN ('snowflake', 'segment') AND kind <> 'bigint'
            THEN 'the column must be a BIGINT'
        WHEN generator LIKE 'uuid%bin' AND (kind NOT LIKE '%binary' OR size < 16)
            THEN 'the column must be a BINARY(16)'
        WHEN generator IN ('uuid', 'uuid_v4') AND IFNULL(size, 0) < 36
            THEN 'the column must be a CHAR(36)'
    END);
    IF problem IS NOT NULL THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = problem;
    END IF;

    IF CHAR_LENGTH(title) > 64 THEN
        SET title = CONCAT(LEFT(title, 55), '_', LEFT(SHA2(title, 256), 8));
    END IF;
    RETURN CONCAT(
        'CREATE TRIGGER ', place, '`', REPLACE(title, '`', '``'), '`',
        ' BEFORE INSERT ON ', place, '`', REPLACE(tbl, '`', '``'), '`',
        ' FOR EACH ROW SET ', field, ' = IF(', field,
        IF(kind = 'bigint', ' <> 0', CONCAT(' <> '''' AND ', field, ' <> ', IF(kind = 'binary',
           CONCAT('REPEAT(X''00'', ', size, ')'), '''0'''))),
        ', ', field, ', idgen_', generator, '(',
        CASE WHEN tag IS NULL THEN ''
             WHEN tag RLIKE '^[A-Za-z0-9_.:-]+$' THEN CONCAT('''', tag, '''')
             ELSE CONCAT('_utf8mb4 X''', HEX(tag), '''') END,
        '));');
END//
DELIMITER ;

INSTALL COMPONENT 'file://component_idgen';
