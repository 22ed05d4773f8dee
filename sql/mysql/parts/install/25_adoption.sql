-- An adopted table shows one of these tokens, to draw from a tag whoever inserts into it.
CREATE TABLE IF NOT EXISTS idgen.adoption_token (
    token CHAR(32) CHARACTER SET ascii NOT NULL PRIMARY KEY,
    tag VARCHAR(128) COLLATE @binary@ NOT NULL,
    KEY (tag)
) ENGINE = InnoDB COMMENT = 'idgen format 1';

-- Before its first key for an adopted table, idgen inserts a row here and rolls it back.
CREATE TABLE IF NOT EXISTS idgen.proof (id BIGINT AUTO_INCREMENT PRIMARY KEY) ENGINE = InnoDB
@mariadb CONNECTION = '[served by idgen: proof]';
@mysql SECONDARY_ENGINE_ATTRIBUTE = '{"idgen": "[served by idgen: proof]"}';

SET @idgen_was_absent = NOT EXISTS (
    SELECT 1 FROM information_schema.routines WHERE routine_schema = 'idgen' AND routine_name = 'adopt_sql');
