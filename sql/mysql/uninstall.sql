-- Removes idgen from MySQL. The idgen database stays, with its tags, marks and keys.

-- A table whose trigger calls a missing function takes no more rows.
DELIMITER //
CREATE PROCEDURE IF NOT EXISTS idgen.check_unused() READS SQL DATA SQL SECURITY INVOKER
BEGIN
    DECLARE problem VARCHAR(128) DEFAULT (
        SELECT LEFT(CONCAT('idgen: trigger ', trigger_schema, '.', trigger_name,
                           ' still uses idgen; drop it first'), 128)
        FROM information_schema.triggers
        WHERE action_statement RLIKE 'idgen_[a-z0-9_]+`? *[(]'
        LIMIT 1);
    IF problem IS NOT NULL THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = problem;
    END IF;
END//
DELIMITER ;
CALL idgen.check_unused();
DROP PROCEDURE idgen.check_unused;

UNINSTALL COMPONENT 'file://component_idgen';
DROP FUNCTION IF EXISTS idgen.trigger_sql;
DROP USER IF EXISTS 'idgen.worker'@'localhost';
