-- Installs idgen on @server@, or updates its tables and routines, once @library@
-- is in the server's plugin_dir. It can be run again. With replicas, see docs/mysql.md first.

SET NAMES utf8mb4;
@mariadb SET @idgen_sql_mode = @@sql_mode, sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_CREATE_USER';
@mysql SET @idgen_sql_mode = @@sql_mode, sql_mode = 'STRICT_ALL_TABLES';

CREATE DATABASE IF NOT EXISTS idgen CHARACTER SET utf8mb4;

-- MariaDB gives a function's result the character set of the current database.
USE idgen;

-- Is this the first run over a release that had no grants for single tags, and no incarnations?
SET @idgen_is_upgrade = EXISTS (
    SELECT 1 FROM information_schema.tables WHERE table_schema = 'idgen' AND table_name = 'leaf_alloc')
AND NOT EXISTS (
    SELECT 1 FROM information_schema.routines WHERE routine_schema = 'idgen' AND routine_name = 'grant_segment')
@mariadb AND EXISTS (SELECT 1 FROM information_schema.plugins WHERE plugin_name = 'idgen');
@mysql AND EXISTS (SELECT 1 FROM mysql.component WHERE component_urn = 'file://component_idgen');

@mariadb INSTALL PLUGIN IF NOT EXISTS idgen SONAME 'idgen_mariadb.so';
@mariadb
@mariadb @functions@
@mysql -- Workers run as this account. They log rows whatever binlog_format is, and flush InnoDB's log
@mysql -- after each commit.
@mysql CREATE USER IF NOT EXISTS 'idgen.worker'@'localhost' ACCOUNT LOCK;
@mysql GRANT SELECT, INSERT, UPDATE ON idgen.* TO 'idgen.worker'@'localhost';
@mysql GRANT RELOAD, SESSION_VARIABLES_ADMIN ON *.* TO 'idgen.worker'@'localhost';
@mysql
@mysql -- Replacing a routine drops its grants. The end of this script gives them back.
@mysql SET @idgen_grants = IFNULL((
@mysql     SELECT JSON_ARRAYAGG(JSON_ARRAY(user, host, routine_type, routine_name))
@mysql     FROM mysql.procs_priv WHERE db = 'idgen' AND FIND_IN_SET('Execute', proc_priv)), '[]');
@mysql
@mysql DELIMITER //
@mysql CREATE OR REPLACE PROCEDURE idgen.install_component()
@mysql IF NOT EXISTS (SELECT 1 FROM mysql.component WHERE component_urn = 'file://component_idgen') THEN
@mysql     INSTALL COMPONENT 'file://component_idgen';
@mysql END IF//
@mysql DELIMITER ;
@mysql CALL idgen.install_component();
@mysql DROP PROCEDURE idgen.install_component;
