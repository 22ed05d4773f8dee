# An adopted AUTO_INCREMENT column: idgen answers for its values, and every key reads back right.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Coordinator;
use Idgen::MySQL qw(is_mariadb listening);
use Test::More;

my $server  = Idgen::MySQL->new('main', settings => { node_id => 1 }, options => { listening() });
my $replica = Idgen::MySQL->new(
	'replica',
	settings => { node_id         => 2 },
	options  => { 'binlog-format' => 'MIXED' }
)->follow($server);
my $sql = $server->sql;

# Tags start here, where no table's own counter would be.
my $BASE = 1_000_000;

sub adopted
{
	my ($table, $generator, $options) = @_;
	my $tag = $generator eq 'segment' ? $table : undef;
	$sql->run("CREATE TABLE $table (id BIGINT AUTO_INCREMENT, n INT, PRIMARY KEY (id)) "
		  . ($options // q{}));
	$server->create_tag($tag, max_id => $BASE, step => 100) if defined $tag;
	$server->adopt($table, 'id', $generator, $tag);
	return;
}

sub keys_of
{
	my ($table, $where) = @_;
	return [ $sql->column("SELECT id FROM $table WHERE $where ORDER BY n, id") ];
}

sub run_from
{
	my ($first, $count, $stride) = @_;
	return [ map { $first + $_ * ($stride // 1) } 0 .. $count - 1 ];
}

sub rows_of
{
	my ($n, $count) = @_;
	return join ', ', ("($n)") x $count;
}

# The key of one more row.
sub next_key
{
	my ($table) = @_;
	return $sql->run("INSERT INTO $table (n) VALUES (0)")->insert_id;
}

# The tests draw faster than a replica could be expected to follow.
sub findings
{
	return [ grep { !/^margin_used/ } @{ $server->findings } ];
}

my $file = $server->directory . '/rows';
$sql->run(
	"SELECT NULL, -8 FROM numbers LIMIT 700 INTO OUTFILE '$file'",
	'CREATE TABLE plain (id INT AUTO_INCREMENT PRIMARY KEY, n INT)',
	q{SET binlog_format = 'MIXED'}
);

my @KINDS = (
	[ tagged => 'segment' ],
	[ flakes => 'snowflake' ],
	[ parted => 'segment', 'PARTITION BY HASH (id) PARTITIONS 3' ],
	[ isam   => 'segment', 'ENGINE = MyISAM' ]
);
for my $kind (@KINDS)
{
	my ($table, $generator) = @{$kind};
	adopted(@{$kind});

	my $key = $sql->run("INSERT INTO $table (n) VALUES (1)")->insert_id;
	is_deeply(
		[ $sql->row("SELECT id, LAST_INSERT_ID(), id >= $BASE FROM $table") ],
		[ $key, $key, 1 ],
		"$table: the driver and LAST_INSERT_ID() read a key of the generator"
	);
	my $read_last = $generator eq 'segment' ? "idgen_currval('$table')" : 'idgen_last_snowflake()';
	is($sql->value("SELECT $read_last"), $key, "and so does $read_last");

	# The batches of a tag are smaller than some of these.
	for my $count (2, 70, 70, 3000)
	{
		$key = $sql->run("DELETE FROM $table WHERE n = 2",
			"INSERT INTO $table (n) VALUES " . rows_of(2, $count))->insert_id;
		is_deeply(
			keys_of($table, 'n = 2'),
			run_from($key, $count),
			"$count rows count on from the first key"
		);
	}
	like($sql->error("SELECT $read_last"), qr/several keys/, "$read_last then gives no older key");

	$sql->run("INSERT INTO $table (n) SELECT 3 FROM numbers LIMIT 5000");
	like($sql->error("SELECT $read_last"), qr/several keys/, 'nor one that no row got');
	$key = $sql->value('SELECT LAST_INSERT_ID()');
	is(keys_of($table, 'n = 3')->[0], $key, 'INSERT ... SELECT reports its first key');
	is_deeply(keys_of($table, 'n = 3'), run_from($key, 5000), 'and its keys are consecutive')
	  if $generator eq 'segment';

	$sql->run("LOAD DATA INFILE '$file' INTO TABLE $table");
	is($sql->value("SELECT COUNT(*) FROM $table WHERE n = -8 AND id > $key"),
		700, 'LOAD DATA gets keys for NULLs');

	$sql->run("INSERT INTO $table VALUES (NULL, 4), (5, 4), (0, 4), (NULL, 4)");
	is($sql->value("SELECT COUNT(*) FROM $table WHERE n = 4 AND id > $key"),
		3, 'given keys mix with drawn ones');

	$key = $sql->run(
		'SET auto_increment_increment = 7, auto_increment_offset = 3',
		"INSERT INTO $table (n) VALUES " . rows_of(5, 40)
	)->insert_id;
	$sql->run('SET auto_increment_increment = 1, auto_increment_offset = 1');
	is_deeply(
		[ keys_of($table, 'n = 5 AND id % 7 = 3'), next_key($table) > $key + 39 * 7 ],
		[ run_from($key, 40, 7),                   1 ],
		'auto_increment_increment strides within IDs that nobody else gets'
	);
}

# A replica that ran this again would count on from the given key, which snowflakes do not.
my $ahead = $sql->value('SELECT idgen_snowflake_floor(UNIX_TIMESTAMP() + 3)');
$sql->run("INSERT INTO flakes VALUES (NULL, 7), ($ahead, 7), (NULL, 7)");
is(next_key('plain'), 1, 'a table that is not adopted counts for itself');

# A trigger's key must not hide its caller's, nor a procedure's.
adopted($_, 'segment') for qw(orders items audit);
$server->client(<<'SQL', 'test');
DELIMITER //
CREATE TRIGGER audited AFTER INSERT ON orders FOR EACH ROW INSERT INTO audit (n) VALUES (NEW.id)//
CREATE TRIGGER audited_too AFTER INSERT ON plain FOR EACH ROW INSERT INTO audit (n) VALUES (-1), (-1)//
CREATE PROCEDURE place(customer INT) BEGIN
    INSERT INTO plain (n) VALUES (0), (0);
    INSERT INTO orders (n) VALUES (customer);
    INSERT INTO items (n) VALUES (LAST_INSERT_ID());
END//
SQL
$sql->run('INSERT INTO audit VALUES (7000000, 0)', map { "CALL place($_)" } 1 .. 3);
is_deeply(
	[
		$sql->column(
			'SELECT o.n FROM orders o JOIN items i ON i.n = o.id JOIN audit a ON a.n = o.id ORDER BY i.id'
		)
	],
	[ 1, 2, 3 ],
	'a procedure and a trigger attach their rows to the right order'
);

$sql->run('ALTER TABLE items ADD UNIQUE (n)');
my $upsert = 'INSERT INTO items (n) VALUES (9) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)';
is_deeply(
	[ map { $sql->run($upsert)->insert_id } 1, 2 ],
	[ (keys_of('items', 'n = 9')->[0]) x 2 ],
	'an upsert reads the key of the new row, and then of the old'
);

# The second row is a duplicate, and the first of a new run. Another ID is drawn for each row.
for my $generator ('segment', 'snowflake')
{
	my $table = "ignoring_$generator";
	my $draw  = $generator eq 'segment' ? "idgen_segment('$table')" : 'idgen_snowflake()';
	adopted($table, $generator);
	$sql->run("ALTER TABLE $table ADD UNIQUE (n), ADD drawn BIGINT");
	for my $form ('INSERT IGNORE INTO %s', "INSERT INTO %s ON DUPLICATE KEY UPDATE n = $table.n")
	{
		$sql->run(
			"TRUNCATE $table",
			'SET @drawn = 0',
			sprintf $form,
			"$table (n, drawn) SELECT IF(d IN (1, 2), 0, d), \@drawn := IF(d = 1, $draw, \@drawn) FROM digits ORDER BY d"
		);
		is_deeply(
			[ $sql->row("SELECT COUNT(*), SUM(n > 0 AND id <= drawn) FROM $table") ],
			[ 8, 0 ],
			"after a duplicate, the server does not count through IDs of a $generator that others have"
		);
	}
}

$sql->run('LOCK TABLES tagged WRITE');
is($sql->error('INSERT INTO tagged VALUES (NULL, 8), (NULL, 8)'),
	q{}, 'a locked table takes rows under MIXED');
$sql->run('UNLOCK TABLES', 'CREATE TEMPORARY TABLE scratch LIKE tagged');
is(next_key('scratch'), 1, 'a temporary copy counts for itself');
$sql->run('DROP TEMPORARY TABLE scratch');

$server->create_tag('ranges');
is_deeply(
	[ $sql->draw(q{idgen_segment_reserve('ranges', 2)}, 3), $server->max_id('ranges') ],
	[ 1, 3, 5, 1001 ],
	'small ranges come out of one batch'
);

adopted('hand', 'segment');
$sql->run(
	"INSERT INTO hand VALUES ($BASE, 1), ($BASE + 1, 2), ($BASE + 2, 3)",
	'REPLACE INTO hand (n) VALUES (4)',
	'INSERT INTO hand (n) VALUES (5) ON DUPLICATE KEY UPDATE n = 0',
	'INSERT IGNORE INTO hand (n) VALUES (6)'
);
is_deeply(
	keys_of('hand', 'n > 0'),
	run_from($BASE, 6),
	'keys that were given by hand are not issued again'
);
is(
	$sql->run("INSERT INTO hand VALUES ($BASE + $_, 0)")->value(q{SELECT idgen_segment('hand')}),
	$BASE + $_ + 1,
	'they raise the tag for every caller'
) for 20, 5000;
$sql->run("UPDATE hand SET id = $BASE + 9000 WHERE n = 6");
is(next_key('hand'), $BASE + 9001, 'and so does an UPDATE, as far as the table goes');
my $prefetches = $server->segment('hand', 'prefetches');
$sql->run("INSERT INTO hand SELECT $BASE + 10000 + n, 0 FROM numbers ORDER BY n LIMIT 20000");
cmp_ok($server->segment('hand', 'prefetches') - $prefetches,
	'<', 50, 'a load of rising keys costs few commits');

$sql->run('CREATE TABLE liked LIKE hand', 'RENAME TABLE liked TO renamed');
cmp_ok(
	next_key('renamed'), '>=',
	$BASE + 30_000,
	'adoption follows CREATE TABLE ... LIKE and RENAME'
);
for my $change (
	'ADD c INT', 'DROP c',
	'ENGINE = MyISAM',
	'ENGINE = MEMORY',
	'ENGINE = InnoDB',
	q{COMMENT 'mine'},
	'PARTITION BY KEY (id) PARTITIONS 2',
	'REMOVE PARTITIONING'
  )
{
	$sql->run("ALTER TABLE renamed $change", 'TRUNCATE renamed');
	cmp_ok(next_key('renamed'), '>', $BASE, "and lasts through $change and TRUNCATE");
}
is_deeply(
	findings(),
	[ is_mariadb ? 'fragile_adoption test.renamed.id' : () ],
	'a note that was lost is named'
);
$server->mend('fragile_adoption');
$sql->run("ALTER TABLE $_ CHANGE id k BIGINT UNSIGNED AUTO_INCREMENT", "TRUNCATE $_")
  for 'renamed', 'isam';
$sql->run(
	'ALTER TABLE parted ADD c INT',
	'ALTER TABLE parted DROP c',
	'ALTER TABLE parted MODIFY id BIGINT UNSIGNED AUTO_INCREMENT',
	'TRUNCATE parted'
);
cmp_ok(next_key($_), '>', $BASE, "it lasts through a change of the column of $_")
  for qw(renamed isam parted);
$sql->run('INSERT INTO renamed VALUES (3000000, 0)');
is($sql->value(q{SELECT idgen_segment('hand')}), 3_000_001, 'whose given keys still raise the tag');
$server->mend('fragile_adoption');
is_deeply(findings(), [], 'all these tables are healthy');

$server->adopt('renamed', 'k', 'auto_increment');
is_deeply(
	[ next_key('renamed'), $sql->value(q{SELECT idgen_segment('hand')}) ],
	[ 3_000_001,           3_000_002 ],
	'on the way back the table counts on by itself'
);
unlike(($sql->row('SHOW CREATE TABLE renamed'))[1], qr/idgen/, 'and keeps no trace');

$replica->catch_up($server);
for my $table (qw(tagged flakes parted isam orders items audit hand))
{
	my $rows = "SELECT COUNT(*), SUM(CRC32(CONCAT(id, ' ', n))) FROM $table" =~ s/id(?=.*isam)/k/r;
	is_deeply(
		[ $replica->sql->row($rows) ],
		[ $sql->row($rows) ],
		"a replica has the keys of $table under MIXED"
	);
}
is_deeply([ $replica->sql->row($_) ], [ $sql->row($_) ], 'and has raised no tag by itself')
  for 'SELECT GROUP_CONCAT(max_id, last_reservation ORDER BY biz_tag) FROM idgen.leaf_alloc';
cmp_ok(
	$replica->sql->run('INSERT INTO hand (n) VALUES (0)')->insert_id,
	'>=',
	$server->max_id('hand'),
	'promoted, it draws above its primary'
);
like(
	$replica->sql->error(q{CALL idgen.adopt_sql('test', 'plain', 'id', 'segment', 'both')}),
	qr/two primaries/,
	'while it follows and takes writes, it adopts to no local tag'
);
$replica->crash;

# The server's own counter never takes over.
sub refuses
{
	my ($statement, $reason, $name) = @_;
	my ($table) = $statement =~ /INTO (\w+)/;
	my $before = $sql->value("SELECT COUNT(*) FROM $table");
	like($sql->error($statement), $reason, $name);
	is($sql->value("SELECT COUNT(*) FROM $table"), $before, 'and no row is stored');
	return;
}

$sql->run(q{SET binlog_format = 'STATEMENT'});
refuses('INSERT IGNORE INTO hand (n) VALUES (1)', qr/^1290: .*STATEMENT/, 'STATEMENT draws no key');
refuses('INSERT INTO plain (n) VALUES (1)',       qr/^1290: .*STATEMENT/, 'nor in a trigger');
is($sql->error('DELETE FROM hand WHERE n = 1'), q{}, 'but may change rows');
$sql->run(q{SET binlog_format = 'ROW'});

refuses(
	'INSERT INTO flakes (n) VALUES ' . rows_of(1, 4001),
	qr/^1690: .*at most 4000/,
	'a tick has no longer run'
);
is($sql->error('INSERT INTO flakes (n) VALUES ' . rows_of(1, 4000)),
	q{}, 'than the one that the error names');

$sql->run(q{UPDATE idgen.leaf_alloc SET `start` = 2, increment = 10 WHERE biz_tag = 'tagged'},
	'DO idgen_refresh()');
is(next_key('tagged') % 10, 2, 'an interleaved tag serves single rows');
refuses(
	'INSERT INTO tagged (n) VALUES (6), (6)',
	qr/^1290: .*auto_increment_increment = 10/,
	'and refuses batches'
);
$sql->run('SET auto_increment_increment = 10');
refuses(
	'INSERT INTO tagged (n) VALUES (6), (6)',
	qr/auto_increment_offset = 2/,
	'until the server counts alike'
);
my $first =
  $sql->run('SET auto_increment_offset = 2', 'INSERT INTO tagged (n) VALUES (6), (6)')->insert_id;
is_deeply(keys_of('tagged', 'n = 6 AND id % 10 = 2'), run_from($first, 2, 10), 'as the errors say');
$sql->run('SET auto_increment_increment = 1, auto_increment_offset = 1', 'TRUNCATE items');

$sql->run('ALTER TABLE items MODIFY id SMALLINT AUTO_INCREMENT', q{SET sql_mode = ''});
refuses(
	'INSERT INTO items (n) VALUES (1)',
	qr/^(?:1690|167): /,
	'a key that is too large is not cut down'
);

$sql->run(q{DELETE FROM idgen.leaf_alloc WHERE biz_tag = 'hand'}, 'DO idgen_refresh()');
refuses(
	'INSERT IGNORE INTO hand (n) VALUES (1)',
	qr/^1176: .*"hand"/,
	'without its tag a table takes no row'
);
is($sql->error('INSERT INTO hand VALUES (90000000, 1)'), q{},
	'unless that has a key, as in a dump');

$sql->run(
	'CREATE TABLE grouped (g INT, id INT AUTO_INCREMENT, PRIMARY KEY (g, id)) ENGINE = MyISAM',
	'CREATE TABLE merged (id INT AUTO_INCREMENT, KEY (id)) ENGINE = MRG_MyISAM',
	'CREATE TABLE wide (id BIGINT AUTO_INCREMENT PRIMARY KEY)'
);
like($sql->error("CALL idgen.adopt_sql('test', $_->[0])"), $_->[1], "no statements for $_->[0]")
  for [ q{'grouped', 'id', 'segment', 'new'}, qr/within groups/ ],
  [ q{'merged', 'id', 'segment', 'new'},  qr/storage engine MRG/ ],
  [ q{'wide', 'id', 'segment', 'tagged'}, qr/set auto_increment_increment/ ];

$sql = $server->crash->start->sql;
cmp_ok(next_key('orders'), '>=', $BASE + 100, 'the first insert after a crash is served');

$sql->run(
	is_mariadb
	? q{ALTER TABLE idgen.proof CONNECTION = ''}
	: q{ALTER TABLE idgen.proof SECONDARY_ENGINE_ATTRIBUTE = ''}
);
$sql = $server->crash->start->sql;
refuses(
	'INSERT INTO flakes (n) VALUES (1)',
	qr/did not ask idgen/,
	'a failed proof stops every key'
);
like(
	$sql->error(q{CALL idgen.adopt_sql('test', 'wide', 'id', 'snowflake', NULL)}),
	qr/did not ask idgen/,
	'and adoption'
);
ok((grep { $_ eq 'not_served test.flakes.id' } @{ $server->findings }), 'the health check says so');
$sql->run('DROP TABLE idgen.proof');
$server->script('install');
cmp_ok(next_key('flakes'), '>', 1 << 60, 'and the hint mends it');

my $is_gone = eval { $server->script('uninstall'); 1 };
like(
	$is_gone ? q{} : $@,
	qr/adopt it to auto_increment first/,
	'the uninstall script spares adopted tables'
);
$sql = $server->crash->start->sql;
$sql->run(is_mariadb ? 'UNINSTALL PLUGIN idgen' : q{UNINSTALL COMPONENT 'file://component_idgen'});
refuses(
	'INSERT INTO flakes (n) VALUES (1)',
	qr/^1290: idgen/,
	'a library that was uninstalled still refuses'
);

if (is_mariadb)
{
	$sql = $server->crash->start->sql;
	refuses(
		'INSERT INTO flakes (n) VALUES (1)',
		qr/^1290: idgen/,
		'and so does one that only its functions load'
	);
}

$server->crash;

# A key that a shard is given by hand is often another shard's.
my $coordinator = Idgen::Coordinator->new('redis');
my ($one, $other) =
  map { Idgen::MySQL->new($_, settings => { coordinator => $coordinator->url }) } qw(one other);
for my $shard ($one, $other)
{
	$shard->sql->run('CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT)');
	$shard->client($shard->client(q{CALL idgen.adopt_database_sql('test', 'segment', '')}));
}
my ($own, $foreign) = map { $_->sql->run('INSERT INTO orders (n) VALUES (0)')->insert_id } $one,
  $other;

# Either may have been the first to fetch a batch.
($one, $other, $own, $foreign) = ($other, $one, $foreign, $own) if $own > $foreign;
$sql = $one->sql;
cmp_ok($foreign, '>', $own + 100, 'two shards take batches of one counter');
$sql->run("INSERT INTO orders VALUES ($foreign, 0)");
is(next_key('orders'), $own + 1, "another shard's key costs this one no ID");
$sql->run("INSERT INTO orders VALUES ($own + 3, 0)");
is(next_key('orders'), $own + 4, 'one from its own batch is passed over');
$sql->run("INSERT INTO orders VALUES ($BASE, 0)");
cmp_ok($other->sql->value(q{SELECT idgen_segment_reserve('orders', 5000)}),
	'>', $BASE, 'and one that nobody has drawn raises the counter');

$sql->run('INSERT INTO orders VALUES (9223372036854775000, 0)');
cmp_ok(next_key('orders'), '<', 2 * $BASE, 'unless it would use the counter up');

$sql->run('CREATE TABLE liked LIKE orders',
	'CREATE TABLE later (id INT AUTO_INCREMENT PRIMARY KEY)');
is_deeply(
	[ grep { /^own_counter/ } @{ $one->findings } ],
	['own_counter test.later.id'],
	'a table of a later migration is named'
);

done_testing();
