-- The health check: triggers, routines and events that @setting@require_privileges stops, since they
-- call idgen as their definer. A view calls it as the account that reads the view.

DELIMITER //
CREATE OR REPLACE FUNCTION idgen.may_have(account TEXT, privilege TEXT, name TEXT) RETURNS BOOLEAN
READS SQL DATA SQL SECURITY INVOKER
COMMENT 'internal: false if a definer lacks a privilege on a name, or for NULL on every name'
BEGIN
    DECLARE for_all TEXT DEFAULT CONCAT('idgen_', IF(privilege = 'reserve', 'draw', privilege));
    DECLARE for_one TEXT DEFAULT CONVERT(idgen_grant_name(privilege, IFNULL(name, '')) USING utf8mb4);
    DECLARE answer BOOLEAN;

    SELECT EXISTS (
            SELECT 1 FROM information_schema.user_privileges
@mariadb             WHERE REPLACE(grantee, '''', '') IN (account, 'PUBLIC@')
@mariadb                 AND privilege_type IN ('EXECUTE', IF(for_all = 'idgen_draw', 'UPDATE', NULL)))
@mysql             WHERE REPLACE(grantee, '''', '') = account AND privilege_type IN (
@mysql                 'EXECUTE', UPPER(for_all), 'SYSTEM_VARIABLES_ADMIN', IF(for_all = 'idgen_draw', 'IDGEN_ADMIN', NULL)))
        OR EXISTS (
            SELECT 1 FROM information_schema.schema_privileges
            WHERE (account LIKE REPLACE(grantee, '''', '') OR REPLACE(grantee, '''', '') = 'PUBLIC@') AND (
@mariadb                 privilege_type = 'UPDATE' AND for_all = 'idgen_draw' AND 'idgen' LIKE table_schema OR
@mariadb                 privilege_type = 'EXECUTE' AND for_all LIKE table_schema OR
                privilege_type = 'EXECUTE' AND (for_one LIKE table_schema OR name IS NULL
                    AND SUBSTRING_INDEX(table_schema, '-', 2) = SUBSTRING_INDEX(for_one, '-', 2))))
@mariadb         -- A role that is a definer may hold the grant through another role.
@mariadb         OR account LIKE '%@'
@mysql         -- A role may hold the grant.
@mysql         OR @@global.mandatory_roles <> ''
@mysql         OR EXISTS (SELECT 1 FROM mysql.role_edges WHERE CONCAT(to_user, '@', to_host) = account)
    INTO answer;
    RETURN answer;
END//

CREATE OR REPLACE PROCEDURE idgen.check_grants(INOUT findings LONGTEXT)
SQL SECURITY INVOKER COMMENT 'internal: what health_check finds in the definers of stored programs'
BEGIN
    DECLARE label, account, needed, name, host TEXT;
    DECLARE body LONGTEXT;
    DECLARE callers CURSOR FOR
        SELECT CONCAT(db, '.', title), definer, privilege, source
        FROM (
            SELECT CONVERT(trigger_schema USING utf8mb4) AS db, CONVERT(trigger_name USING utf8mb4) AS title,
                CONVERT(definer USING utf8mb4) AS definer, CONVERT(action_statement USING utf8mb4) AS source
            FROM information_schema.triggers
            UNION ALL SELECT CONVERT(routine_schema USING utf8mb4), CONVERT(routine_name USING utf8mb4),
                CONVERT(definer USING utf8mb4), CONVERT(routine_definition USING utf8mb4)
            FROM information_schema.routines WHERE security_type = 'DEFINER'
            UNION ALL SELECT CONVERT(event_schema USING utf8mb4), CONVERT(event_name USING utf8mb4),
                CONVERT(definer USING utf8mb4), CONVERT(event_definition USING utf8mb4)
            FROM information_schema.events
        ) AS programs JOIN (
            SELECT 'draw' AS privilege, 'segment' AS called UNION ALL SELECT 'reserve', 'segment_reserve'
            UNION ALL SELECT 'mask', 'mask' UNION ALL SELECT 'unmask', 'unmask'
        ) AS calls ON source RLIKE CONCAT('(?i)\\bidgen_', called, '`?\\s*[(]');
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;

    OPEN callers;
    LOOP
        FETCH callers INTO label, account, needed, body;
        SET host = SUBSTRING_INDEX(account, '@', -1),
            name = IF(needed = 'draw', idgen.tag_of(idgen.call_in(body, NULL)), NULL);
        IF NOT idgen.may_have(account, needed, name) THEN
            SET body = CONCAT('this stored program fails, since its definer ', account, ' may not ', needed),
                account = LEFT(account, CHAR_LENGTH(account) - CHAR_LENGTH(host) - 1),
                needed = IF(needed = 'reserve', 'draw', needed);
            CALL idgen.note(findings, TRUE, 'error', 'missing_grant', label, body, IF(name IS NULL,
@mariadb                 CONCAT('GRANT EXECUTE ON idgen_', needed, '.* TO ', idgen.grantee(account, host)),
@mysql                 CONCAT('GRANT IDGEN_', UPPER(needed), ' ON *.* TO ', idgen.grantee(account, host)),
                CONCAT('CALL idgen.grant_segment(',
                    CONCAT_WS(', ', idgen.literal(name), idgen.literal(account), idgen.literal(host)), ')')));
        END IF;
    END LOOP;
END//
DELIMITER ;
