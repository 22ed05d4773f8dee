# Snowflakes and UUIDs on one running server: as keys, across sessions, and when they fail.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Ledger;
use Idgen::MySQL qw(is_mariadb setting);
use List::Util   qw(all max min);
use Test::More;

my $server = Idgen::MySQL->new('main');
my $sql    = $server->sql->run(q{SET time_zone = '+00:00'});
my $node   = setting('node_id');

is_deeply(
	[ map { $server->status($_) } qw(node_source layout_ends_at) ],
	[ 'random', '2080-07-10 17:30:30.209' ],
	'an unset node id is drawn'
);
like(
	$sql->error('SELECT idgen_last_snowflake()'),
	qr/has not drawn/,
	'a new session has no last snowflake'
);

$server->configure(datacenter_id => 3, worker_id => 5);
is($sql->value('SELECT idgen_snowflake()') >> 12 & 1023, 101, 'the node id can be set in halves');
$server->configure(datacenter_id => 'DEFAULT', worker_id => 'DEFAULT', node_id => 7);
is_deeply([ map { $server->status($_) } qw(node_id node_source) ], [ 7, 'setting' ], 'or whole');

# A statement that is run again, in each way that a server has of keeping one.
my $select = 'SELECT idgen_snowflake(), idgen_uuid(), NOW(3) INTO @id, @uuid, @began';
$server->create_table('timed', 'snowflake');
$sql->run("PREPARE again FROM '$select'", "CREATE PROCEDURE again() $select");
my @dishonest;
for my $statement (('EXECUTE again', 'CALL again()', $select) x 100)
{
	my ($id, $uuid, $began) = $sql->run($statement)->row('SELECT @id, @uuid, @began');
	$sql->run('INSERT INTO timed (n) VALUES (1)');
	my ($after, @times) =
	  $sql->row("SELECT SYSDATE(3) + INTERVAL 10000 MICROSECOND, idgen_snowflake_time($id),"
		  . " idgen_uuid_time('$uuid'), idgen_snowflake_time(idgen_last_snowflake())");
	push @dishonest, "$statement: @times, between $began and $after"
	  if !all { $_ ge $began && $_ le $after } @times;
}
is_deeply(\@dishonest, [],
	"an ID's time is not before its statement began, nor ahead of the clock");

$server->create_tag('order');
my @sessions = map { $server->session } 1 .. 4;
for my $generator (
	'idgen_snowflake()',            'idgen_uuid()',
	'LOWER(HEX(idgen_uuid_bin()))', q{idgen_segment('order')}
  )
{
	my $ledger = Idgen::Ledger->new;
	$ledger->add($sessions[ $_ % 4 ]->value("SELECT $generator")) for 1 .. 100;
	$_->start_drawing($generator, 10_000) for @sessions;
	$ledger->add_concurrent(map { [ $_->finish ] } @sessions);
	$ledger->is_rising("$generator rises across sessions, in turn and side by side");
}

# The subquery's arguments repeat, which invites a server to remember its results.
for my $generator ('idgen_snowflake()', 'idgen_uuid()', q{idgen_segment('order')})
{
	my $query  = "SELECT (SELECT $generator FROM numbers WHERE n = a.d) FROM digits a, digits b";
	my $ledger = Idgen::Ledger->new;
	$sql->run('PREPARE subquery FROM ' . $sql->quote($query));
	$ledger->add($sql->column($_)) for $query, ('EXECUTE subquery') x 2;
	$ledger->is_unique("a correlated subquery draws $generator for each row");
}

my %shapes = (uuid => 7, uuid_v4 => 4);
for my $name (sort keys %shapes)
{
	my $shape =
	  qr/^[0-9a-f]{8}-[0-9a-f]{4}-(?:$shapes{$name})[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/;
	my %uuids = map { $_ => 1 } grep { /$shape/ } map { $_->draw("idgen_$name()", 1000) } @sessions;
	is(scalar keys %uuids, 4000, "idgen_$name() is well formed and never the same");
	like(
		$sql->value("SELECT HEX(idgen_${name}_bin())"),
		qr/^.{12}$shapes{$name}...[89AB].{15}$/,
		'and has a binary form'
	);
}

for my $generator (qw(snowflake segment uuid uuid_v4_bin))
{
	$server->create_table("by_$generator", $generator, $generator eq 'segment' ? 'order' : undef);
	$_->start("INSERT INTO by_$generator (n) SELECT n FROM numbers LIMIT 1000") for @sessions;
	$_->finish for @sessions;
	$sql->run(
		"INSERT INTO by_$generator (n) VALUES (1), (2)",
		"INSERT INTO by_$generator VALUES ()",
		"INSERT INTO by_$generator VALUES ('42', -1)"
	);
	is($sql->value("SELECT COUNT(DISTINCT id) FROM by_$generator"),
		4004, "concurrent inserts get keys from $generator");
	like($sql->value("SELECT id FROM by_$generator WHERE n = -1"),
		qr/^42\0*$/, 'and a key that is given stays');
}

$_->run('INSERT INTO by_snowflake (n) VALUES (-2)', 'INSERT INTO by_segment (n) VALUES (-2)')
  for @sessions;
is_deeply(
	[ map { $_->value('SELECT idgen_last_snowflake()') } @sessions ],
	[ $sql->column('SELECT id FROM by_snowflake WHERE n = -2 ORDER BY id') ],
	'each session learns its own snowflake'
);
is_deeply(
	[ map { $_->value(q{SELECT idgen_currval('order')}) } @sessions ],
	[ $sql->column('SELECT id FROM by_segment WHERE n = -2 ORDER BY id') ],
	'and its own ID of a tag'
);
like(
	$server->session->error(q{SELECT idgen_currval('order')}),
	qr/not among the last/,
	'and no other'
);

if (is_mariadb)
{
	is(
		$sql->value('INSERT INTO by_snowflake (n) VALUES (1) RETURNING id'),
		$sql->value('SELECT idgen_last_snowflake()'),
		'RETURNING gives the new key'
	);
	$sql->run('CREATE TABLE typed (id UUID PRIMARY KEY DEFAULT CONVERT(idgen_uuid() USING ascii))');
	ok($sql->value('INSERT INTO typed VALUES () RETURNING idgen_uuid_time(id)'),
		'a UUID column takes a default');
}
else
{
	$sql->run('CREATE TABLE `odd``name` (`the id` BIGINT AUTO_INCREMENT PRIMARY KEY, n INT)');
	$server->client(
		$server->client(
			q{SELECT idgen.trigger_sql('test', 'odd`name', 'the id', ' Snowflake', NULL)})
	);
	$sql->run('INSERT INTO `odd``name` (n) VALUES (1)');
	is(
		$sql->value('SELECT `the id` FROM `odd``name`'),
		$sql->value('SELECT idgen_last_snowflake()'),
		'trigger_sql quotes names'
	);
	$sql->run('INSERT INTO by_snowflake VALUES (NULL, -3)');
	is(
		$sql->value('SELECT id FROM by_snowflake WHERE n = -3'),
		$sql->value('SELECT idgen_last_snowflake()'),
		'the trigger replaces NULL'
	);
	like($sql->error("SELECT idgen.trigger_sql('test', 'by_snowflake', $_->[0])"),
		$_->[1], "no trigger for $_->[0]")
	  for [ q{'nothing', 'snowflake', NULL}, qr/no such column/ ],
	  [ q{'n', 'snowflake', NULL}, qr/BIGINT/ ],
	  [ q{'id', 'segment', NULL},  qr/give a tag/ ],
	  [ q{'id', 'serial', NULL},   qr/must be snowflake/ ];
}

# Two tables that draw in turn: 500 to a bucket, give or take 9 standard deviations.
my @ids = map { $sql->draw('idgen_snowflake()', 2) } 1 .. 2000;
for my $table (0, 1)
{
	my @buckets = (0) x 4;
	$buckets[ $ids[ 2 * $_ + $table ] % 4 ]++ for 0 .. 1999;
	ok(min(@buckets) > 250 && max(@buckets) < 750, "shards are even for table $table")
	  or diag("@buckets");
}
is_deeply(
	[ $sql->draw('idgen_snowflake_for_shard(5, 12) % 12', 50) ],
	[ (5) x 50 ],
	'an ID can be drawn for a shard'
);
like($sql->error("SELECT idgen_snowflake_for_shard($_)"), qr/^1210/, "shard $_ is refused")
  for '12, 12', 'NULL, 2', '1, 4294967298';

# A failure must end the statement on every path by which a row can get in.
my $file = $server->directory . '/rows';
$sql->run("SELECT 1 INTO OUTFILE '$file'");
$server->create_table($_, 'snowflake') for qw(guarded unguarded);
$sql->run('ALTER TABLE unguarded ENGINE = MyISAM', q{SET sql_mode = ''});
$server->configure(node_id => 1024);
for my $table (qw(guarded unguarded))
{
	like(
		$sql->error(sprintf $_, $table),
		qr/^1231: idgen: $node must be a whole number from 0 to 1023/,
		sprintf "a node id out of range fails: $_", $table
	  )
	  for 'INSERT IGNORE INTO %s (n) VALUES (1)', 'INSERT IGNORE INTO %s (n) VALUES (1), (2)',
	  'INSERT IGNORE INTO %s VALUES ()', 'INSERT IGNORE INTO %s VALUES (DEFAULT, 1)',
	  'INSERT IGNORE INTO %s VALUES (idgen_snowflake(), 1)',
	  'INSERT IGNORE INTO %s (n) SELECT d FROM digits',
	  'REPLACE INTO %s (n) VALUES (1)',
	  'LOAD DATA INFILE \'' . $file . '\' IGNORE INTO TABLE %s (n)';
	is_deeply([ $sql->column("SELECT id FROM $table") ], [], 'and stores nothing');
}
is($server->status('node_id'), q{}, 'it does not fall back to another');
$server->configure(node_id => 7);
$sql->run('INSERT IGNORE INTO guarded (n) VALUES (1), (2)');
is($sql->value('SELECT COUNT(*) FROM guarded WHERE id > 0'),
	2, 'the table works again once the setting is mended');

$server->configure(layout => 'pgedge');
like(
	$sql->error('SELECT idgen_snowflake()'),
	qr/^1290: .* below those already issued/,
	'a layout that would go back is refused'
);
$server->configure(layout => 'twitter', max_drift => 0);
$sql->start('SELECT BENCHMARK(200000, idgen_snowflake())')->finish;
cmp_ok($server->status('ahead_by'), '<=', 150, 'a burst is paced');

done_testing();
