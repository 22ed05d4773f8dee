-- Granting one tag or one mask key. Each right is EXECUTE on a database that does not exist, and
-- that idgen_grant_name names. So only an account that may grant that can call these.

DELIMITER //
CREATE OR REPLACE FUNCTION idgen.grantee(account TEXT, host TEXT) RETURNS TEXT
DETERMINISTIC SQL SECURITY INVOKER
COMMENT 'internal: an account, or with a host of NULL a role, as GRANT spells it'
RETURN CONCAT(idgen.quoted(account), IF(host <> '', CONCAT('@', idgen.quoted(host)), ''))//

CREATE OR REPLACE PROCEDURE idgen.change_grant(verb TEXT, privilege TEXT, name TEXT, account TEXT, host TEXT)
SQL SECURITY INVOKER COMMENT 'internal: grants or revokes a privilege on one tag or key'
BEGIN
    DECLARE is_found BOOLEAN DEFAULT TRUE;

    IF name IS NULL OR account IS NULL THEN
        SIGNAL SQLSTATE '22004' SET MESSAGE_TEXT = 'idgen: give a name and a user; only the host may be NULL';
    ELSEIF verb = 'GRANT' AND privilege = 'mask' THEN
        SELECT COUNT(*) INTO is_found FROM idgen.mask_key k WHERE k.name = name;
    ELSEIF verb = 'GRANT' THEN
        SET is_found = idgen_tag_status(name, 'max_value') IS NOT NULL;
    END IF;
    IF NOT is_found THEN
        SIGNAL SQLSTATE '42000' SET MYSQL_ERRNO = 1176, MESSAGE_TEXT =
            'idgen: there is no such tag or key; check its letter case, or create it and commit first';
    END IF;
    CALL idgen.run(CONCAT(verb, ' EXECUTE ON `', CONVERT(idgen_grant_name(privilege, name) USING utf8mb4),
        '`.* ', IF(verb = 'GRANT', 'TO ', 'FROM '), idgen.grantee(account, host)));
    DO idgen_refresh();
END//

-- These routines run with their caller's rights, so they let it do nothing that it could not.
CREATE OR REPLACE PROCEDURE idgen.grant_adoption(account TEXT, host TEXT)
SQL SECURITY INVOKER COMMENT 'lets an account call adopt_sql and trigger_sql'
BEGIN
    DECLARE statement TEXT;
    DECLARE grants CURSOR FOR
        SELECT CONCAT('GRANT EXECUTE ON ', routine_type, ' idgen.', idgen.quoted(routine_name),
            ' TO ', idgen.grantee(account, host))
        FROM information_schema.routines
        WHERE routine_schema = 'idgen' AND security_type = 'INVOKER'
            AND (routine_name IN ('adopt_sql', 'adopt_database_sql', 'trigger_sql') OR routine_comment LIKE 'internal:%');
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    OPEN grants;
    LOOP
        FETCH grants INTO statement;

        -- MariaDB would take a grant on idgen.run from within it for a recursion.
        SET @idgen_statement = statement;
        PREPARE idgen_statement FROM @idgen_statement;
        EXECUTE idgen_statement;
        DEALLOCATE PREPARE idgen_statement;
    END LOOP;
END//

CREATE OR REPLACE PROCEDURE idgen.grant_segment(tag TEXT, user TEXT, host TEXT)
SQL SECURITY INVOKER COMMENT 'lets an account draw from a tag, and adopt its own tables to it'
BEGIN
    CALL idgen.change_grant('GRANT', 'draw', tag, user, host);
    CALL idgen.grant_adoption(user, host);
END//

CREATE OR REPLACE PROCEDURE idgen.revoke_segment(tag TEXT, user TEXT, host TEXT)
SQL SECURITY INVOKER COMMENT 'undoes grant_segment and grant_segment_reserve'
BEGIN
    DECLARE missing INT DEFAULT 0;

    -- It is an error only if the account has neither.
    DECLARE CONTINUE HANDLER FOR 1141 IF missing > 0 THEN RESIGNAL; ELSE SET missing = 1; END IF;

    CALL idgen.change_grant('REVOKE', 'reserve', tag, user, host);
    CALL idgen.change_grant('REVOKE', 'draw', tag, user, host);
END//

CREATE OR REPLACE PROCEDURE idgen.grant_segment_reserve(tag TEXT, user TEXT, host TEXT)
SQL SECURITY INVOKER COMMENT 'lets an account reserve ranges of a tag'
CALL idgen.change_grant('GRANT', 'reserve', tag, user, host)//

CREATE OR REPLACE PROCEDURE idgen.revoke_segment_reserve(tag TEXT, user TEXT, host TEXT)
SQL SECURITY INVOKER COMMENT 'undoes grant_segment_reserve'
CALL idgen.change_grant('REVOKE', 'reserve', tag, user, host)//

CREATE OR REPLACE PROCEDURE idgen.grant_mask_key(name TEXT, user TEXT, host TEXT)
SQL SECURITY INVOKER COMMENT 'lets an account mask and unmask with a key'
CALL idgen.change_grant('GRANT', 'mask', name, user, host)//

CREATE OR REPLACE PROCEDURE idgen.revoke_mask_key(name TEXT, user TEXT, host TEXT)
SQL SECURITY INVOKER COMMENT 'undoes grant_mask_key'
CALL idgen.change_grant('REVOKE', 'mask', name, user, host)//
DELIMITER ;
