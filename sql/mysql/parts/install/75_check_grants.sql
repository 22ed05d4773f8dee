-- The health check: triggers that @setting@require_privileges stops, since they call idgen as
-- their definer. A view calls it as the account that reads the view.

DELIMITER //
CREATE OR REPLACE FUNCTION idgen.may_have(account TEXT, kind TEXT) RETURNS BOOLEAN
READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: false if a definer lacks the grant to draw, mask or unmask'
RETURN EXISTS (
    SELECT 1 FROM information_schema.user_privileges
@mariadb     WHERE privilege_type = 'EXECUTE' AND REPLACE(grantee, '''', '') IN (account, 'PUBLIC@'))
@mariadb     OR EXISTS (
@mariadb         SELECT 1 FROM information_schema.schema_privileges
@mariadb         WHERE privilege_type = 'EXECUTE' AND CONCAT('idgen_', kind) LIKE table_schema
@mariadb             AND (account LIKE REPLACE(grantee, '''', '') OR REPLACE(grantee, '''', '') = 'PUBLIC@'))
@mariadb     -- A role that is a definer may hold the grant through another role.
@mariadb     OR account LIKE '%@'//
@mysql     WHERE privilege_type IN (UPPER(CONCAT('idgen_', kind)), 'SYSTEM_VARIABLES_ADMIN')
@mysql         AND REPLACE(grantee, '''', '') = account)
@mysql     -- A role may hold the grant.
@mysql     OR @@global.mandatory_roles <> ''
@mysql     OR EXISTS (SELECT 1 FROM mysql.role_edges WHERE CONCAT(to_user, '@', to_host) = account)//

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
@mariadb             CONCAT('GRANT EXECUTE ON idgen_', needed, '.* TO ',
@mysql             CONCAT('GRANT IDGEN_', UPPER(needed), ' ON *.* TO ',
                idgen.quoted(LEFT(account, CHAR_LENGTH(account) - CHAR_LENGTH(host) - 1)), '@', idgen.quoted(host)));
    END LOOP;
END//
DELIMITER ;
