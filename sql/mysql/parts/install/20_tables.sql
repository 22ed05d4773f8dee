-- The first five columns are Leaf's, and max_id is the next free ID, as it is there.
CREATE TABLE IF NOT EXISTS idgen.leaf_alloc (
    biz_tag VARCHAR(128) COLLATE @binary@ NOT NULL PRIMARY KEY,
    max_id BIGINT NOT NULL DEFAULT 1,
    step INT NOT NULL DEFAULT 1000,
    description VARCHAR(256),
    update_time TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
    `start` BIGINT,
    increment INT NOT NULL DEFAULT 1,
    max_step INT,
    prefetch FLOAT NOT NULL DEFAULT 0.2,
    max_value BIGINT NOT NULL DEFAULT 9223372036854775807,
    shared_as VARCHAR(128) COLLATE @binary@,
    last_reservation VARCHAR(400) COLLATE @binary@,
    CONSTRAINT shared_as_is_not_empty CHECK (shared_as <> ''),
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

-- On Galera or Group Replication: the members' node ids, and in the row '' the cluster's own name.
CREATE TABLE IF NOT EXISTS idgen.cluster_member (
    `member` VARBINARY(100) NOT NULL PRIMARY KEY,
    cluster BIGINT NOT NULL,
    node_id INT UNIQUE,
    beat BIGINT NOT NULL DEFAULT 0,
    notice BIGINT NOT NULL DEFAULT 0
) ENGINE = InnoDB COMMENT = 'idgen format 1';

CREATE TABLE IF NOT EXISTS idgen.mask_key (
    name VARCHAR(128) COLLATE @binary@ NOT NULL PRIMARY KEY,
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

-- Earlier releases named a tag's creator by its server_id at most. Only in an upgrade of a primary is
-- such a row known to be this server's; in a dump it may be anybody's.
SET @idgen_is_upgrade = @idgen_is_upgrade AND idgen_is_upgrade();
SET @idgen_signature = IF(@idgen_is_upgrade AND NOT @@global.read_only, CONCAT(@signature@), NULL);

-- idgen 0.1.0's table lacks the last two columns. A default signs its rows before any can be drawn from.
SET @idgen_is_new = NOT EXISTS (
    SELECT 1 FROM information_schema.columns
    WHERE table_schema = 'idgen' AND table_name = 'leaf_alloc' AND column_name = 'last_reservation');
CALL idgen.run(IF(NOT @idgen_is_new, 'DO 0', CONCAT(
    'ALTER TABLE idgen.leaf_alloc
        ADD shared_as VARCHAR(128) COLLATE @binary@,
        ADD last_reservation VARCHAR(400) COLLATE @binary@ DEFAULT ', QUOTE(@idgen_signature), ',
        ADD CONSTRAINT shared_as_is_not_empty CHECK (shared_as <> '''')')));
CALL idgen.run(IF(NOT @idgen_is_new, 'DO 0', 'ALTER TABLE idgen.leaf_alloc ALTER last_reservation SET DEFAULT NULL'));

UPDATE idgen.leaf_alloc SET last_reservation = @idgen_signature, update_time = update_time
WHERE @idgen_signature IS NOT NULL AND last_reservation = CONCAT('server=', @@global.server_id);

-- A tag jumps unless its row names this incarnation. A copy may miss even the first reservation, so a
-- new row names the incarnation that creates it. It names its shared counter too, so that the tag
-- cannot leave that unnoticed before its first draw. src/mysql/reservation.h has the format.
CREATE TRIGGER IF NOT EXISTS idgen.name_incarnation BEFORE INSERT ON idgen.leaf_alloc FOR EACH ROW
SET NEW.last_reservation = IFNULL(NEW.last_reservation, CONCAT(@first_reservation@, IFNULL(
    CONCAT(' counter=', IFNULL(NEW.`start`, 1), ',', NEW.increment, ',', NEW.max_value, ',', NEW.shared_as), '')));
DROP TRIGGER IF EXISTS idgen.name_server;
