-- Series. Unless one is gapless, its counter is the tag "idgen_series:<name>" of idgen.leaf_alloc,
-- whose name has at most 128 characters.
CREATE TABLE IF NOT EXISTS idgen.series (
    name VARCHAR(115) COLLATE @binary@ NOT NULL PRIMARY KEY,
    format VARCHAR(256) COLLATE @binary@ NOT NULL DEFAULT '{n}',
    time_zone VARCHAR(64) NOT NULL DEFAULT 'UTC',
    gapless BOOLEAN NOT NULL DEFAULT FALSE,
    `start` BIGINT NOT NULL DEFAULT 1,
    shared_as VARCHAR(128) COLLATE @binary@,
    year_starts TINYINT NOT NULL DEFAULT 1,
    closed_before DATE,
    CONSTRAINT series_name_is_not_empty CHECK (name <> ''),
    CONSTRAINT a_gapless_series_cannot_be_shared CHECK (gapless = 0 OR shared_as IS NULL),
    CONSTRAINT year_starts_is_a_month_from_1_to_12 CHECK (year_starts BETWEEN 1 AND 12)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COMMENT = 'idgen format 1';

-- The gapless counters. The period is its first day, but 1 January for a fiscal year, and 1000-01-01
-- if the counter never resets. Scopes that a default collation takes for equal share a counter, or their
-- numbers would collide in a unique index.
CREATE TABLE IF NOT EXISTS idgen.series_counter (
    series VARCHAR(115) COLLATE @binary@ NOT NULL,
@mariadb     scope VARCHAR(128) COLLATE utf8mb4_unicode_520_ci NOT NULL,
@mysql     scope VARCHAR(128) COLLATE utf8mb4_0900_ai_ci NOT NULL,
    period DATE NOT NULL,
    `last_value` BIGINT NOT NULL,
    PRIMARY KEY (series, scope, period)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COMMENT = 'idgen format 1';

DROP TRIGGER IF EXISTS idgen.series_is_created;
DROP TRIGGER IF EXISTS idgen.series_is_changed;

DELIMITER //
-- Deleting the row leaves the counters, so that REPLACE and a restore of this table repeat nothing.
CREATE TRIGGER idgen.series_is_created BEFORE INSERT ON idgen.series FOR EACH ROW
BEGIN
    DECLARE rules TEXT DEFAULT
        CONVERT(idgen_series_rules(NEW.format, NEW.time_zone, NEW.gapless, NEW.`start`) USING utf8mb4);
    DECLARE tag VARCHAR(128) CHARACTER SET utf8mb4 COLLATE @binary@ DEFAULT CONCAT('idgen_series:', NEW.name);

    SET NEW.time_zone = IF(TRIM(NEW.time_zone) = 'UTC', 'UTC', TRIM(NEW.time_zone));
    IF NEW.time_zone <> 'UTC' AND CONVERT_TZ('2001-01-01', '+00:00', NEW.time_zone) IS NULL THEN
        SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1298, MESSAGE_TEXT =
            'idgen: unknown time_zone; give an offset such as +08:00, or load the places with mysql_tzinfo_to_sql';
    ELSEIF NEW.year_starts > 1 AND JSON_EXTRACT(rules, '$.fiscal') = 0 THEN
        SIGNAL SQLSTATE '22023' SET MESSAGE_TEXT = 'idgen: year_starts needs {FY} in the format, in place of {YYYY}';
    ELSEIF EXISTS (SELECT 1 FROM idgen.series WHERE name = NEW.name) AND NOT EXISTS (
        SELECT 1 FROM idgen.series WHERE (name, format, gapless, year_starts)
            = (NEW.name, NEW.format, NEW.gapless, NEW.year_starts))
        OR EXISTS (SELECT 1 FROM idgen.series_counter WHERE series = NEW.name AND NOT NEW.gapless)
        OR EXISTS (SELECT 1 FROM idgen.leaf_alloc WHERE biz_tag = tag AND (NEW.gapless
            OR max_value <> CAST(JSON_UNQUOTE(JSON_EXTRACT(rules, '$.max_value')) AS SIGNED)))
    THEN
        SIGNAL SQLSTATE '23000' SET MESSAGE_TEXT =
            'idgen: a series of this name counts in another way; choose another name, or CALL idgen.drop_series';
    ELSEIF NOT NEW.gapless AND NOT EXISTS (SELECT 1 FROM idgen.leaf_alloc WHERE biz_tag = tag) THEN
        INSERT INTO idgen.leaf_alloc (biz_tag, description, `start`, step, max_step, max_value, shared_as)
        VALUES (tag, 'the counter of a series', NEW.`start`, JSON_UNQUOTE(JSON_EXTRACT(rules, '$.step')),
            JSON_UNQUOTE(JSON_EXTRACT(rules, '$.max_step')), JSON_UNQUOTE(JSON_EXTRACT(rules, '$.max_value')),
            NEW.shared_as);
    ELSEIF NOT NEW.gapless THEN
        SET NEW.shared_as = (SELECT shared_as FROM idgen.leaf_alloc WHERE biz_tag = tag);
    END IF;
END//

CREATE TRIGGER idgen.series_is_changed BEFORE UPDATE ON idgen.series FOR EACH ROW
IF (NEW.name, NEW.format, NEW.time_zone, NEW.gapless, NEW.`start`, NEW.year_starts)
    <> (OLD.name, OLD.format, OLD.time_zone, OLD.gapless, OLD.`start`, OLD.year_starts)
THEN
    SIGNAL SQLSTATE '0A000' SET MESSAGE_TEXT =
        'idgen: only shared_as and closed_before of a series can change; for anything else create another series';
ELSEIF NOT NEW.shared_as <=> OLD.shared_as THEN
    UPDATE idgen.leaf_alloc SET shared_as = NEW.shared_as WHERE biz_tag = CONCAT('idgen_series:', NEW.name);
ELSE
    DO idgen_refresh();
END IF//

-- With a binary log the servers refuse a function that is declared to write, so these two are not.
-- idgen_gapless_period fails unless the caller's idgen_gapless_begin has just permitted this draw.
CREATE OR REPLACE FUNCTION idgen.count_number(counted VARCHAR(200) CHARACTER SET utf8mb4,
    counted_scope VARCHAR(200) CHARACTER SET utf8mb4, has_begun INT)
RETURNS VARCHAR(400) CHARACTER SET utf8mb4 READS SQL DATA SQL SECURITY DEFINER
COMMENT 'internal: writes the counter for gapless_number'
BEGIN
    INSERT INTO idgen.series_counter
    VALUES (counted, counted_scope, idgen_gapless_period(counted, counted_scope), idgen_gapless_next(NULL))
    ON DUPLICATE KEY UPDATE `last_value` = idgen_gapless_next(`last_value`);
    RETURN idgen_gapless_text();
END//

CREATE OR REPLACE FUNCTION idgen.gapless_number(series VARCHAR(200) CHARACTER SET utf8mb4,
    scope VARCHAR(200) CHARACTER SET utf8mb4, on_date DATE)
RETURNS VARCHAR(400) CHARACTER SET utf8mb4 READS SQL DATA SQL SECURITY INVOKER
COMMENT 'the next number of a gapless series, in the caller''s transaction; a date of NULL is today'
RETURN idgen.count_number(series, scope, idgen_gapless_begin(series, scope, on_date))//

CREATE OR REPLACE FUNCTION idgen.series_field(name TEXT, what TEXT, content TEXT, field TEXT) RETURNS TEXT
READS SQL DATA SQL SECURITY INVOKER COMMENT 'internal: one field of what idgen_series_status returns'
RETURN NULLIF(JSON_UNQUOTE(JSON_EXTRACT(
    CONVERT(idgen_series_status(name, what, content) USING utf8mb4), CONCAT('$.', field))), 'null')//

CREATE OR REPLACE PROCEDURE idgen.find_series(wanted TEXT, OUT is_gapless BOOLEAN)
SQL SECURITY INVOKER COMMENT 'internal: whether a series is gapless; fails if there is none'
BEGIN
    SELECT MAX(gapless) INTO is_gapless FROM idgen.series WHERE name = wanted COLLATE @binary@;
    IF is_gapless IS NULL THEN
        SIGNAL SQLSTATE '42000' SET MYSQL_ERRNO = 1176, MESSAGE_TEXT =
            'idgen: there is no such series; check its letter case, or create it first';
    END IF;
END//

CREATE OR REPLACE PROCEDURE idgen.advance_series(name TEXT, past BIGINT, scope TEXT, on_date DATE)
SQL SECURITY INVOKER COMMENT 'makes the later numbers of one of a series'' counters exceed a number'
BEGIN
    DECLARE is_gapless BOOLEAN;
    DECLARE first_id, present_id BIGINT;

    CALL idgen.find_series(name, is_gapless);
    SET first_id = idgen.series_field(name, 'date', on_date, 'floor');
    IF past IS NULL OR scope IS NULL OR CHAR_LENGTH(scope) > IF(is_gapless, 128, 0) THEN
        SIGNAL SQLSTATE '22023' SET MESSAGE_TEXT =
            'idgen: past must not be NULL; the scope has at most 128 characters, and is '''' unless the series is gapless';
    ELSEIF first_id IS NULL OR past > CAST(idgen.series_field(name, 'date', on_date, 'max_n') AS SIGNED) THEN
        SIGNAL SQLSTATE '22003' SET MESSAGE_TEXT =
            'idgen: the series has no such number; pass only the counter, and see idgen.health_check()';
    ELSEIF is_gapless THEN
        INSERT INTO idgen.series_counter
        SELECT s.name, scope, idgen.series_field(name, 'date', on_date, 'period'), past
        FROM idgen.series s WHERE s.name = name COLLATE @binary@ AND past >= s.`start`
        ON DUPLICATE KEY UPDATE `last_value` = GREATEST(`last_value`, past);
    ELSE
        -- The counter may be in a later period than the clock, and is never moved into one.
        SELECT GREATEST(CAST(idgen.series_field(name, 'date', NULL, 'floor') AS SIGNED),
            IFNULL(CAST(idgen.series_field(name, 'id', MAX(max_id) - 1, 'floor') AS SIGNED), 0))
        INTO present_id FROM idgen.leaf_alloc WHERE biz_tag = CONCAT('idgen_series:', name) COLLATE @binary@;
        IF on_date IS NOT NULL AND first_id > present_id THEN
            SIGNAL SQLSTATE '22023' SET MESSAGE_TEXT =
                'idgen: a series that is not gapless cannot be advanced for a future date; pass NULL for today';
        END IF;
        SET @idgen_advanced = idgen_advance_segment(CONCAT('idgen_series:', name),
            IF(on_date IS NULL, present_id, first_id) + past);
    END IF;
END//

CREATE OR REPLACE PROCEDURE idgen.drop_series(dropped TEXT)
SQL SECURITY INVOKER COMMENT 'drops a series, and forgets which numbers it issued'
BEGIN
    DELETE FROM idgen.series WHERE name = dropped COLLATE @binary@;
    DELETE FROM idgen.series_counter WHERE series = dropped COLLATE @binary@;
    DELETE FROM idgen.leaf_alloc WHERE biz_tag = CONCAT('idgen_series:', dropped) COLLATE @binary@;
    DO idgen_refresh();
END//

CREATE OR REPLACE PROCEDURE idgen.change_series_grant(verb TEXT, name TEXT, account TEXT, host TEXT)
SQL SECURITY INVOKER COMMENT 'internal: grants or revokes the right to draw from a series'
BEGIN
    IF name IS NULL OR account IS NULL THEN
        SIGNAL SQLSTATE '22004' SET MESSAGE_TEXT = 'idgen: give a name and a user; only the host may be NULL';
    END IF;
    CALL idgen.run(CONCAT(verb, ' EXECUTE ON `',
        CONVERT(idgen_grant_name('draw', CONCAT('idgen_series:', name)) USING utf8mb4), '`.* ',
        IF(verb = 'GRANT', 'TO ', 'FROM '), idgen.grantee(account, host)));
END//

CREATE OR REPLACE PROCEDURE idgen.grant_series(name TEXT, user TEXT, host TEXT)
SQL SECURITY INVOKER COMMENT 'lets an account draw from a series'
BEGIN
    DECLARE is_gapless BOOLEAN;

    CALL idgen.find_series(name, is_gapless);
    CALL idgen.change_series_grant('GRANT', name, user, host);
    IF is_gapless THEN
        CALL idgen.run(CONCAT('GRANT EXECUTE ON FUNCTION idgen.gapless_number TO ', idgen.grantee(user, host)));
        CALL idgen.run(CONCAT('GRANT EXECUTE ON FUNCTION idgen.count_number TO ', idgen.grantee(user, host)));
    END IF;
END//

CREATE OR REPLACE PROCEDURE idgen.revoke_series(name TEXT, user TEXT, host TEXT)
SQL SECURITY INVOKER COMMENT 'undoes grant_series'
CALL idgen.change_series_grant('REVOKE', name, user, host)//
DELIMITER ;

CREATE OR REPLACE VIEW idgen.series_counters AS
SELECT c.series, c.scope,
    IF(s.year_starts > 1, CAST(idgen.series_field(c.series, 'period', c.period, 'first_day') AS DATE),
        NULLIF(c.period, DATE '1000-01-01')) AS period,
    c.`last_value`
FROM idgen.series_counter c LEFT JOIN idgen.series s ON s.name = c.series
UNION ALL
SELECT s.name, '', CAST(idgen.series_field(s.name, 'id', t.max_id - 1, 'first_day') AS DATE),
    CAST(idgen.series_field(s.name, 'id', t.max_id - 1, 'n') AS SIGNED)
FROM idgen.series s JOIN idgen.leaf_alloc t ON t.biz_tag = CONCAT('idgen_series:', s.name)
WHERE t.max_id > 1 AND NOT IFNULL(idgen.series_field(s.name, 'id', t.max_id - 1, 'first_day') < '0002', FALSE);
