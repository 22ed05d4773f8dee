# COPY FROM inserts many rows at a time under idgen's defaults, and that shortcut reaches nothing else.
use strict;
use warnings;

use Idgen::Test;
use Test::More;

my $node = new_node('main', conf => { 'idgen.node_id' => 1 });
my $rows = join q{}, map { "$_\n" } 1 .. 3000;

sub copy_into
{
	my ($table, $before) = @_;
	my $errors;
	$node->psql(
		'postgres',
		($before // q{}) . "COPY $table (v) FROM STDIN;\n$rows\\.\n",
		stderr => \$errors
	);
	return $errors;
}

$node->sql(<<~'SQL');
    SELECT idgen_create_segment('t', step => 10);
    CREATE TABLE target (
        v int, a bigint DEFAULT idgen_snowflake(), b bigint DEFAULT idgen_segment('t'),
        c uuid DEFAULT idgen_uuid(), d uuid DEFAULT idgen_uuid_v4());
    CREATE ROLE loader;
    GRANT INSERT ON target TO loader;
    SQL

my $from = $node->lsn('insert');
is(copy_into('target'), q{}, 'COPY succeeds');
is(
	$node->sql(
		'SELECT count(DISTINCT a), count(DISTINCT b), count(DISTINCT c), count(DISTINCT d) FROM target'
	),
	'3000|3000|3000|3000',
	'each row has IDs of its own'
);
is($node->sql('SELECT count(*) FROM target WHERE b <> v'), 0, 'in the order of the input');
my ($records) = PostgreSQL::Test::Utils::run_command(
	[
		'pg_waldump',    '--rmgr=Heap2',
		"--start=$from", '--end=' . $node->lsn('flush'),
		'--path=' . $node->data_dir . '/pg_wal'
	]
);
like($records, qr/MULTI_INSERT[+]INIT/, 'and rows go in a page at a time');

# ADD COLUMN evaluates a default that is not volatile once, for all the rows.
$node->sql(<<~'SQL');
    CREATE TABLE other AS SELECT generate_series(1, 100) AS v;
    ALTER TABLE other ADD direct bigint DEFAULT idgen_segment('t');
    CREATE FUNCTION add_column() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN ALTER TABLE other ADD nested bigint DEFAULT idgen_snowflake(); RETURN NULL; END';
    CREATE TABLE triggering (v int);
    CREATE TRIGGER add_column BEFORE INSERT ON triggering EXECUTE FUNCTION add_column();
    SQL
copy_into('triggering');
is($node->sql('SELECT count(DISTINCT direct) FROM other'),
	100, 'a new column gets an ID for each row');
is($node->sql('SELECT count(DISTINCT nested) FROM other'),
	100, 'even when the trigger of a COPY adds it');

like(
	copy_into('target', 'SET ROLE loader;'),
	qr/permission denied for tag/,
	'a tag still needs its grant'
);
$node->sql('REVOKE EXECUTE ON FUNCTION idgen_snowflake FROM PUBLIC');
like(
	copy_into('target', 'SET ROLE loader;'),
	qr/permission denied for function idgen_snowflake/,
	'and a generator its EXECUTE'
);

done_testing();
