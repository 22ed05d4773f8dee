# COPY FROM gives what INSERT gives: each generator in a default runs exactly once for each row.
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

is(copy_into('target'), q{}, 'COPY succeeds');
is(
	$node->sql(
		'SELECT count(DISTINCT a), count(DISTINCT b), count(DISTINCT c), count(DISTINCT d) FROM target'
	),
	'3000|3000|3000|3000',
	'each row has IDs of its own'
);
is($node->sql('SELECT count(*) FROM target WHERE b <> v'), 0, 'in the order of the input');

# PostgreSQL inlines these functions, and so repeats their argument, unless it is volatile.
$node->sql(<<~'SQL');
    CREATE FUNCTION gray(n bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN n # (n >> 1);
    CREATE FUNCTION checked(n bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN n * 10 + n % 7;
    CREATE FUNCTION twice(u uuid) RETURNS uuid[] LANGUAGE sql IMMUTABLE RETURN ARRAY[u, u];
    SELECT idgen_create_segment('u');
    CREATE TABLE wrapped (
        v int, a bigint DEFAULT gray(idgen_snowflake()), b bigint DEFAULT checked(idgen_segment('u')),
        c uuid[] DEFAULT twice(idgen_uuid()), d uuid[] DEFAULT twice(idgen_uuid_v4()));
    SQL
copy_into('wrapped');
is(
	$node->sql(
		'SELECT count(DISTINCT a), count(*) FILTER (WHERE b = checked(v)),
		count(*) FILTER (WHERE c[1] = c[2] AND d[1] = d[2]) FROM wrapped'
	),
	'3000|3000|3000',
	'a function around a generator gets one ID for each row'
);
is(
	$node->sql(
		q{SELECT string_agg(proname, ' ') FROM pg_proc
		WHERE prosrc IN (SELECT prosrc FROM pg_proc WHERE proname ~ '^idgen_' AND provolatile = 'v')
		AND probin LIKE '%idgen' AND (provolatile <> 'v' OR prosupport::oid NOT IN (0, 'idgen_private.first_plan'::regproc))}
	),
	q{},
	'no generator can be reached under another volatility'
);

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
