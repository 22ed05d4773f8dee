-- Installs idgen on MariaDB 10.11, once idgen_mariadb.so is in the server's plugin_dir.
-- It can be run again. With replicas, see docs/mysql.md first.

INSTALL PLUGIN IF NOT EXISTS idgen SONAME 'idgen_mariadb.so';

CREATE FUNCTION IF NOT EXISTS idgen_snowflake RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_snowflake_for_shard RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_last_snowflake RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_segment RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_currval RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_refresh RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_uuid RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_uuid_v4 RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_uuid_bin RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_uuid_v4_bin RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_snowflake_time RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_snowflake_decode RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_snowflake_floor RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_uuid_time RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_uuid_floor RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_encode RETURNS STRING SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_decode RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_mask RETURNS INTEGER SONAME 'idgen_mariadb.so';
CREATE FUNCTION IF NOT EXISTS idgen_unmask RETURNS INTEGER SONAME 'idgen_mariadb.so';

CREATE DATABASE IF NOT EXISTS idgen CHARACTER SET utf8mb4;

-- The first five columns are Leaf's, and max_id is the next free ID, as it is there.
CREATE TABLE IF NOT EXISTS idgen.leaf_alloc (
    biz_tag VARCHAR(128) COLLATE utf8mb4_nopad_bin NOT NULL PRIMARY KEY,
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
    name VARCHAR(128) COLLATE utf8mb4_nopad_bin NOT NULL PRIMARY KEY,
    secret VARBINARY(32) NOT NULL DEFAULT (RANDOM_BYTES(32)),
    bits INT,
    digits INT,
    CONSTRAINT name_is_not_empty CHECK (name <> ''),
    CONSTRAINT secret_has_16_24_or_32_bytes CHECK (LENGTH(secret) IN (16, 24, 32)),
    CONSTRAINT bits_are_from_20_to_63 CHECK (bits BETWEEN 20 AND 63),
    CONSTRAINT digits_are_from_6_to_18 CHECK (digits BETWEEN 6 AND 18),
    CONSTRAINT give_bits_or_digits_not_both CHECK (bits IS NULL OR digits IS NULL)
) ENGINE = InnoDB COMMENT = 'idgen format 1';
