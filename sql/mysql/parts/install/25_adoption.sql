-- The adopted tables of these databases draw from these tags, whoever inserts into them.
CREATE TABLE IF NOT EXISTS idgen.adoption (
    tag VARCHAR(128) COLLATE @binary@ NOT NULL,
    db VARCHAR(64) COLLATE @binary@ NOT NULL,
    PRIMARY KEY (tag, db)
) ENGINE = InnoDB COMMENT = 'idgen format 1';

-- Before its first key for an adopted table, idgen inserts a row here and rolls it back.
CREATE TABLE IF NOT EXISTS idgen.proof (id BIGINT AUTO_INCREMENT PRIMARY KEY) ENGINE = InnoDB
@mariadb CONNECTION = '[served by idgen: proof]';
@mysql SECONDARY_ENGINE_ATTRIBUTE = '{"idgen": "[served by idgen: proof]"}';

SET @idgen_was_absent = NOT EXISTS (
    SELECT 1 FROM information_schema.routines WHERE routine_schema = 'idgen' AND routine_name = 'adopt_sql');
