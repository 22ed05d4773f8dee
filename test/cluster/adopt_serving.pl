# Serving across sessions, dumps and failovers, and what it leaves behind.
use strict;
use warnings;

use Idgen::Steps qw(fails succeeds);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

my $node =
  new_node('main', conf => { 'idgen.node_id' => 1, session_preload_libraries => 'auto_explain' });
$node->sql('CREATE ROLE boss LOGIN CREATEDB; CREATE DATABASE shop OWNER boss');
$node->sql('CREATE EXTENSION idgen; GRANT CREATE ON SCHEMA public TO boss', 'shop');

sub connect_to
{
	my ($database, $server) = @_;
	return ($server // $node)->session(dbname => $database, user => 'boss');
}

sub dump_of
{
	my ($database, @options) = @_;
	my ($dump) = run_command([ 'pg_dump', '--username=boss', @options, $node->connstr($database) ]);
	return $dump =~ s/^\\(?:un)?restrict .*//mgr;
}

sub preloaded
{
	my ($database) = @_;
	return $node->sql('SHOW session_preload_libraries', $database);
}

# A plain draw is its sequence's last_value. A served one comes from a batch below that.
sub is_served
{
	my ($session, $table) = @_;
	my $plain = grep {
		$session->value("INSERT INTO $table DEFAULT VALUES RETURNING id") ==
		  $session->value("SELECT last_value FROM ${table}_id_seq")
	} 1 .. 8;
	return $plain < 8;
}

my $boss = connect_to('shop');
$boss->run(<<~'SQL');
    CREATE TABLE orders (id serial PRIMARY KEY, note text);
    CREATE TABLE lines (id bigint GENERATED ALWAYS AS IDENTITY, note text);
    CREATE TABLE idle (id serial, note text);
    CREATE TABLE tagged (id serial, parent int);
    CREATE TABLE flakes (id bigserial);
    SQL
my $schema = dump_of('shop', qw(--schema-only --schema=public));

my ($locker, $old) = map { connect_to('shop') } 1 .. 2;
$old->run('PREPARE last AS SELECT lastval(); INSERT INTO orders DEFAULT VALUES; EXECUTE last');
$locker->run('BEGIN; LOCK orders, lines, idle; ALTER SEQUENCE idle_id_seq CACHE 1');
$boss->run(q{SET lock_timeout = '10s'});
succeeds(
	$boss->error(q{CALL idgen_adopt_schema('public')}),
	'the owner adopts while every table is locked'
);
succeeds($boss->error(q{SELECT idgen_adopt('orders', 'id', 'sequence')}), 'a single column too');
$locker->run('ROLLBACK');
like($schema, qr/CREATE TABLE public.orders/, 'the schema was dumped');
is(dump_of('shop', qw(--schema-only --schema=public)), $schema, 'and is the same afterwards');
is(preloaded('shop'), 'auto_explain, idgen', 'new sessions load idgen besides what they did');
ok(is_served(connect_to('shop'), $_), "they get the keys of $_ from idgen") for qw(orders lines);
ok(!is_served($old,              'orders'), 'a session from before goes on with plain nextval');

my $new   = connect_to('shop');
my $first = $new->value('INSERT INTO orders DEFAULT VALUES RETURNING id');
my $wrong = grep {
	$_->value('INSERT INTO orders DEFAULT VALUES RETURNING id') !=
	  $_->value(q{SELECT currval('orders_id_seq')})
} ($old, $new) x 200;
is($wrong, 0, 'the two never collide, and each reads its own keys');
cmp_ok($new->value('SELECT lastval()') - $first, '<', 800, 'in turn they leave small gaps');

# Each of these sessions loads the library in the statement that is tested.
$boss->run(<<~'SQL');
    SELECT idgen_adopt('tagged', 'id', 'segment'), idgen_adopt('flakes', 'id');
    CREATE FUNCTION add_flake() RETURNS bigint LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO flakes DEFAULT VALUES; RETURN 0; END'
    SQL
$node->sql('ALTER DATABASE shop RESET session_preload_libraries');
my @unloaded = map { connect_to('shop') } 1 .. 4;
$_->run('PREPARE last AS SELECT lastval(); INSERT INTO orders DEFAULT VALUES; EXECUTE last')
  for @unloaded;
$boss->run('SELECT idgen_private.update_preload()');
for my $case ([ $unloaded[0], 'tagged' ], [ $unloaded[1], 'flakes' ])
{
	my ($session, $table) = @{$case};
	is(
		$session->value("INSERT INTO $table DEFAULT VALUES RETURNING id"),
		$session->value('EXECUTE last'),
		"a plan from before reads the key of $table"
	);
}
is(
	$unloaded[2]->value(
		q{INSERT INTO tagged (parent) VALUES (currval('orders_id_seq'))
	RETURNING (parent, id) = (currval('orders_id_seq'), lastval())}
	),
	't',
	'so does the first statement itself'
);
fails(
	$unloaded[3]->error('SELECT add_flake(), lastval()'),
	'55000',
	'not yet defined',
	'or it fails, if it was under way'
);
fails($old->error(q{SELECT nextval('tagged_id_seq')}),
	'2200H', 'maximum', 'the old sequence of a column on a tag issues nothing');
$boss->run(q{SELECT setval('tagged_id_seq', 5)});
fails(
	$boss->error(q{SELECT nextval('tagged_id_seq')}),
	'55000',
	q{column's default},
	'even after it was set'
);

$node->sql('CREATE DATABASE restored OWNER boss');
$node->sql(dump_of('shop'), 'restored');
cmp_ok($node->sql(q{COPY orders (note) FROM PROGRAM 'seq 1'; SELECT lastval()}, 'restored'),
	'>', 1_000_000, 'in a restored dump COPY starts above the jump');
ok(is_served(connect_to('restored'), 'orders'), 'and the sequence is served');
$node->sql(dump_of('shop', qw(--data-only --table=idgen_private.served)), 'restored');
is($node->sql(q{SELECT count(*) FROM idgen_check() WHERE severity = 'error'}, 'restored'),
	0, 'with no error');

my $archive = $node->basedir . '/shop.dump';
dump_of('shop', '--format=custom', "--file=$archive");
$node->sql('CREATE DATABASE by_owner OWNER boss');
$node->sql('CREATE EXTENSION idgen; GRANT CREATE ON SCHEMA public TO boss', 'by_owner');
run_command(
	[
		qw(pg_restore --username=boss --no-owner --no-acl --no-comments --dbname),
		$node->connstr('by_owner'), $archive
	]
);
ok(is_served(connect_to('by_owner'), 'orders'), 'also if its owner restored it');

$node->sql('CREATE DATABASE cloned TEMPLATE restored OWNER boss');
is($node->sql(q{SELECT code FROM idgen_check() WHERE severity = 'error'}, 'cloned'),
	'not_served', 'a copy of a template is reported');
$node->sql('SELECT fix FROM idgen_check() \gexec', 'cloned');
ok(is_served(connect_to('cloned'), 'orders'), 'and served after the fix');

$node->reconfigure(session_preload_libraries => 'auto_explain, plpgsql');
is($node->sql(q{SELECT object FROM idgen_check() WHERE code = 'library_hidden'}, 'shop'),
	'plpgsql', 'a library that the server is given later is reported');
$node->reconfigure(session_preload_libraries => 'auto_explain');

my $SETTINGS = q{SELECT count(*) FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase
	WHERE datname = current_database()};
my $stays = connect_to('cloned');
$stays->run(q{SELECT idgen_adopt('tagged', 'id', 'serial'), idgen_adopt('flakes', 'id', 'serial')});
$stays->run(q{CALL idgen_adopt_schema('public', 'serial')});
is($stays->value($SETTINGS), 0, 'the way back removes the setting');
ok(!is_served($stays, 'orders'), 'and open sessions follow at once');

for my $drop ('DROP EXTENSION idgen', 'DROP SCHEMA public CASCADE')
{
	$node->sql('CREATE EXTENSION IF NOT EXISTS idgen', 'cloned');
	my $dropper = $node->session(dbname => 'cloned');
	$stays->run(q{INSERT INTO orders DEFAULT VALUES; CALL idgen_adopt_schema('public')});
	$stays->run('INSERT INTO orders DEFAULT VALUES');
	$dropper->run($drop);
	is($stays->value($SETTINGS),
		0, "$drop removes it, in a session that had not loaded the library");
	fails(
		$stays->error('SELECT lastval()'),
		'55000',
		'not yet defined',
		'and leaves no stale lastval'
	);
}

my $subscriber = new_node('subscriber');
my $publisher  = new_node('publisher', conf => { wal_level => 'logical' });
$_->sql('CREATE TABLE orders (id serial PRIMARY KEY)') for $publisher, $subscriber;
$publisher->sql('CREATE PUBLICATION everything FOR ALL TABLES');
$subscriber->sql(
	sprintf q{CALL idgen_adopt_schema('public');
	CREATE SUBSCRIPTION everything CONNECTION $$%s$$ PUBLICATION everything},
	$publisher->connstr('postgres')
);
$subscriber->wait_for_subscription_sync;
for my $case ([qw(sequence t)], [qw(serial f)], [qw(sequence t)])
{
	$publisher->sql(
		"CALL idgen_adopt_schema('public', '$case->[0]'); INSERT INTO orders DEFAULT VALUES");
	$subscriber->wait_for('EXISTS (SELECT FROM orders WHERE id = '
		  . $publisher->sql('SELECT max(id) FROM orders')
		  . ')');
	is($subscriber->sql(q{SELECT idgen_private.is_served('orders_id_seq')}),
		$case->[1], "a subscriber to all tables keeps up, and follows to '$case->[0]'");
}

# The standby misses what the primary draws after it has stopped.
my $standby = $node->new_standby('standby');
$standby->stop;
$boss->run("INSERT INTO $_ (note) SELECT '' FROM generate_series(1, 3000)")
  for qw(orders lines idle);
my %top = map { $_ => $boss->value("SELECT max(id) FROM $_") } qw(orders lines idle);
$node->stop('immediate');
$standby->start;
$standby->promote;
my $promoted = $standby->session(dbname => 'shop');
$promoted->run(q{COPY lines (note) FROM PROGRAM 'seq 1'});
cmp_ok($promoted->value('SELECT lastval()'),
	'>', $top{lines}, 'after a failover COPY starts above the jump');
cmp_ok($promoted->value('SELECT last_value FROM idle_id_seq'),
	'>', $top{idle}, 'which every served sequence has made');
cmp_ok($promoted->value("INSERT INTO $_ DEFAULT VALUES RETURNING id"),
	'>', $top{$_}, "the keys of $_ go on above it")
  for qw(orders lines);

done_testing();
