-- Removes idgen from @server@. The idgen database stays, with its tags, marks and keys.

-- A table whose trigger calls a missing function takes no more rows.
@mariadb -- One whose DEFAULT does cannot even be read.
DELIMITER //
CREATE OR REPLACE PROCEDURE idgen.check_unused() READS SQL DATA SQL SECURITY INVOKER
BEGIN
    DECLARE problem VARCHAR(128) DEFAULT (
        SELECT LEFT(CONCAT('idgen: trigger ', trigger_schema, '.', trigger_name,
                           ' still uses idgen; drop it first'), 128)
        FROM information_schema.triggers
        WHERE action_statement RLIKE '(?i)(idgen_[a-z0-9_]+|gapless_number)`? *[(]' AND trigger_schema <> 'idgen'
        LIMIT 1);
    DECLARE filled LONGTEXT DEFAULT '[]';

    -- The server's own counter would take over a table that idgen serves.
    BEGIN
        DECLARE CONTINUE HANDLER FOR 1290, 1305 BEGIN END;
        CALL idgen.find_filled_columns(filled);
    END;
    SELECT IFNULL(MAX(LEFT(CONCAT('idgen: ', db, '.', tbl, ' still uses idgen; adopt it to auto_increment first'), 128)), problem)
    INTO problem FROM JSON_TABLE(filled, '$[*]' COLUMNS (
        db TEXT CHARACTER SET utf8mb4 PATH '$[0]', tbl TEXT CHARACTER SET utf8mb4 PATH '$[1]', notes TEXT PATH '$[11]')) AS f
    WHERE notes IS NOT NULL;
@mariadb     SET problem = IFNULL((
@mariadb         SELECT LEFT(CONCAT('idgen: ', table_schema, '.', table_name, '.', column_name,
@mariadb                            ' still uses idgen; change its default first'), 128)
@mariadb         FROM information_schema.columns
@mariadb         WHERE CONCAT_WS(' ', column_default, generation_expression) RLIKE 'idgen_[a-z0-9_]+`?[(]'
@mariadb         LIMIT 1), problem);
    IF problem IS NOT NULL THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = problem;
    END IF;
END//
DELIMITER ;
CALL idgen.check_unused();
DROP PROCEDURE idgen.check_unused;

@mysql UNINSTALL COMPONENT 'file://component_idgen';
DROP USER IF EXISTS 'idgen.worker'@'localhost';
@mysql
DROP VIEW IF EXISTS idgen.segments, idgen.series_counters;
DROP TRIGGER IF EXISTS idgen.series_is_created;
@routines@
@mariadb
@mariadb @drop_functions@
@mariadb
@mariadb UNINSTALL PLUGIN IF EXISTS idgen;
