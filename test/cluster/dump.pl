# Every form of dump carries tags, grants and the mark to another server.
use strict;
use warnings;

use Idgen::Shop  qw(open_shop shop_closes shop_works);
use Idgen::Steps qw(fails);
use Idgen::Test;
use Test::More;

my $source    = new_node('source', extension => 0);
my $target    = new_node('target');
my $tags      = open_shop($source);
my $directory = $source->basedir;
my @PSQL      = qw(psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --file);

sub dump_shop
{
	my ($name, @options) = @_;
	$source->command_checks_all([ qw(pg_dump --no-sync shop --file), "$directory/$name", @options ],
		0, [qr/^$/], [qr/^$/], "pg_dump @options");
	return "$directory/$name";
}

my $plain    = dump_shop('plain');
my $custom   = dump_shop('custom',   '--format=custom');
my $parallel = dump_shop('parallel', '--format=directory', '--jobs=2');
my $owners   = dump_shop('owners',   '--username=keeper');
my $inserts  = dump_shop('inserts',  '--rows-per-insert=1000', '--column-inserts');
my $schema   = dump_shop('schema',   '--schema-only');
my $data     = dump_shop('data',     '--data-only');
my $all      = "$directory/all";
$source->command_ok([ qw(pg_dumpall --no-sync --file), $all ], 'pg_dumpall');

$source->sql(q{CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'});
$source->sql(
	q{CREATE EXTENSION idgen; SELECT idgen_create_segment(U&'caf\00E9'), idgen_segment(U&'caf\00E9')},
	'latin'
);
$source->command_ok([ qw(pg_dump --no-sync latin --file), "$directory/latin" ],
	'pg_dump of LATIN1');
$source->stop;

# The target forgets the snowflakes of the last restore, which would hide a mark that is not carried.
sub restore
{
	my ($how, @commands) = @_;
	$target->sql('SELECT idgen_reset_snowflake()');
	$target->command_ok([ @{$_}, '--dbname=shop' ], "$how: $_->[0] succeeds") for @commands;
	return;
}

sub empty_shop
{
	$target->sql('DROP DATABASE shop WITH (FORCE); CREATE DATABASE shop OWNER keeper');
	return;
}

# Its only error is that the role "postgres" exists.
$target->run_log([ qw(psql --no-psqlrc --quiet --file), $all ]);
shop_works($target, 'shop', $tags, 'pg_dumpall');

for my $case (
	[ 'plain',                 [ @PSQL,                               $plain ] ],
	[ 'custom',                [ qw(pg_restore --single-transaction), $custom ] ],
	[ 'parallel',              [ qw(pg_restore --jobs=3),             $parallel ] ],
	[ 'dumped by the owner',   [ @PSQL,                               $owners ] ],
	[ 'as INSERT statements',  [ @PSQL,                               $inserts ] ],
	[ 'schema, and then data', [ @PSQL,                               $schema ], [ @PSQL, $data ] ]
  )
{
	empty_shop();
	restore(@{$case});
	shop_works($target, 'shop', $tags, $case->[0]);
	shop_closes($target, 'shop', $case->[0]);
}

# Over a database that is in use, with batches in memory and a tag that the dump lacks.
empty_shop();
restore('before --clean', [ 'pg_restore', $custom ]);
$target->sql(q{INSERT INTO orders DEFAULT VALUES; SELECT idgen_create_segment('newer')}, 'shop');
restore('--clean', [ qw(pg_restore --clean), $custom ]);
shop_works($target, 'shop', $tags, '--clean');
shop_closes($target, 'shop', '--clean');

empty_shop();
restore('another encoding', [ @PSQL, "$directory/latin" ]);
$target->sql('SELECT idgen_confirm_origin_stopped()', 'shop');
is($target->sql(q{SELECT idgen_segment(U&'caf\00E9')}, 'shop'),
	1001, 'a tag keeps its counter in UTF8');

empty_shop();
restore('without owners and grants', [ qw(pg_restore --no-owner --no-acl), $custom ]);
is($target->sql('INSERT INTO orders DEFAULT VALUES RETURNING no > 3000', 'shop'),
	't', 'and tags go on');
shop_closes($target, 'shop', 'without owners and grants');

# Tags that were made in another order must each get their own counter. Their rows are there already.
empty_shop();
$target->sql(
	q{CREATE EXTENSION idgen; CREATE TABLE orders (id bigint, no bigint, invoice bigint);
	SELECT idgen_create_segment('it''s 发票'), idgen_create_segment('order'), idgen_create_segment('unused');
	SELECT idgen_segment('order')}, 'shop'
);
$target->run_log([ qw(psql --no-psqlrc --quiet --dbname=shop --file), $data ]);
$target->sql('SELECT idgen_confirm_origin_stopped()', 'shop');
is(
	$target->sql(
		q{SELECT idgen_segment('order') BETWEEN 3001 AND 3100, idgen_segment('it''s 发票') > 6000},
		'shop'
	),
	't|t',
	'a data-only restore finds each counter by its tag'
);

empty_shop();
restore('schema only', [ @PSQL, $schema ]);
my $session = $target->session(dbname => 'shop');
fails($session->error(q{SELECT idgen_segment('order')}),
	'42704|55000', qr/order/, 'a sequence without its settings is an error');
$session->run(q{SELECT setval('idgen_private.' || idgen_private.sequence_name('order'), 3000)});
fails($session->error(q{SELECT idgen_create_segment('order')}),
	'\w+', qr/order/, 'and a leftover one is no fresh start');

empty_shop();
restore('before the loss', [ 'pg_restore', $custom ]);
$session = $target->session(dbname => 'shop');
my $sequence = $session->value(q{SELECT idgen_private.sequence_name('order')});
$session->run("ALTER SEQUENCE idgen_private.$sequence RENAME TO lost");
fails($session->error(q{SELECT idgen_segment('order')}),
	'55000|XX001', qr/order/, 'nor is a missing one');

done_testing();
