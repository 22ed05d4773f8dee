# Tags: batches, interleaving, Leaf's own clients, and callers that get in the worker's way.
use strict;
use warnings;

use lib 'test/mysql/lib';

use utf8;

use Idgen::Ledger;
use Idgen::MySQL qw(is_mariadb setting);
use Idgen::Wait  qw(wait_until);
use Test::More;

my $server = Idgen::MySQL->new('main', options => { 'innodb-flush-log-at-trx-commit' => 2 });
my $sql    = $server->sql;
my $other  = $server->session;

sub draw
{
	my ($tag, $count) = @_;
	return $sql->draw('idgen_segment(' . $sql->quote($tag) . ')', $count);
}

sub refusal
{
	my ($tag) = @_;
	return $sql->error('SELECT idgen_segment(' . $sql->quote($tag) . ')');
}

# The IDs of one batch, taken as Leaf takes them.
sub allocate_as_leaf
{
	my ($table, $tag) = @_;
	$other->run('BEGIN', "UPDATE $table SET max_id = max_id + step WHERE biz_tag = '$tag'");
	my ($max_id, $step) = $other->row("SELECT max_id, step FROM $table WHERE biz_tag = '$tag'");
	$other->run('COMMIT');
	return $max_id - $step .. $max_id - 1;
}

my ($hint) = refusal('order') =~ /^1176: idgen: tag "order" does not exist; .* with (INSERT.*)/;
is(
	$hint,
	q{INSERT INTO idgen.leaf_alloc (biz_tag, max_id, step) VALUES ('order', 1, 1000)},
	'an unknown tag has a hint'
);
$sql->run($hint);
is_deeply([ draw('order', 3) ], [ 1, 2, 3 ], 'which creates it');
is($server->max_id('order'), 1001, 'max_id is the next free ID');

$sql->run('BEGIN');
draw('order', 200);
wait_until('the next batch is reserved', sub { $server->status('prefetches') == 1 });
$sql->run('ROLLBACK');
is($server->max_id('order'),
	2001, 'the next batch is fetched in the background, and outlives a rollback');
is_deeply([ draw('order', 1000) ], [ 204 .. 1203 ], 'draws go on into it');
is($server->status('stalls'), 1, 'without waiting');

like(
	$sql->error('SELECT idgen_segment(NULL)'),
	qr/^1210: .* must not be NULL/,
	'a NULL tag is refused'
);
like(refusal($_), qr/^1210: .* 1 to 128 characters/, 'so is one of ' . length . ' characters')
  for q{}, 'x' x 129, 'x' x 9999;
my @tags = ('Order', 'order ', '订单', "\N{U+1F600}" x 128, q{it's `a` \\ "tag" %s'); --});
$server->create_tag($tags[$_], max_id => 100 * $_ + 100) for 0 .. $#tags;
is_deeply(
	[ map { draw($_, 1) } @tags ],
	[ 100, 200, 300, 400, 500 ],
	'a tag is any text, matched exactly'
);
is_deeply(
	[
		$sql->column(
			q{SELECT idgen_segment(IF(d % 2, 'Order', 'order ')) FROM digits WHERE d < 4 ORDER BY d}
		)
	],
	[ 201, 101, 202, 102 ],
	'and can differ from row to row'
);
$sql->run(q{PREPARE by_name FROM 'SELECT idgen_segment(?), idgen_encode(?)'},
	q{SET @tag = 'Order', @id = 33});
is_deeply(
	[ $sql->row('EXECUTE by_name USING @tag, @id') ],
	[ 103, '0000000000011' ],
	'or be a parameter'
);
like($sql->error(q{SELECT idgen_segment(X'ff41')}),
	qr/utf8mb4|UTF-8/, 'bytes that are not text are refused');

if (!is_mariadb)
{
	$sql->run(q{PREPARE converted FROM "SELECT idgen_segment(CONVERT('订单' USING gbk))"});
	is_deeply(
		[ map { $sql->value('EXECUTE converted') } 1 .. 2 ],
		[ 301, 302 ],
		'MySQL converts other character sets'
	);
}
$server->create_table('awkward', 'segment', $tags[4]);
is($sql->run('INSERT INTO awkward VALUES ()')->value('SELECT id FROM awkward'),
	501, "in a column's generator too");

$server->create_tag('odd', start => 1, increment => 2, step => 3);
$server->create_tag('even', start => 0, increment => 2, step => 3, max_id => 0);
is_deeply(
	[ draw('odd', 8), draw('even', 4) ],
	[ 1, 3, 5, 7, 9, 11, 13, 15, 2, 4, 6, 8 ],
	'tags interleave, and never give 0'
);
like($sql->error(q{UPDATE idgen.leaf_alloc SET increment = 2 WHERE biz_tag = 'order'}),
	qr/increment_needs_a_start/, 'an increment needs a start');

$server->create_tag('ticket', step => 1, max_step => 1, prefetch => 1);
is_deeply(
	[ draw('ticket', 5), $server->max_id('ticket') ],
	[ 1 .. 6 ],
	'a step of 1 is a ticket table'
);

$server->create_tag('short', max_value => 3);
$server->create_tag('last',  max_id    => '9223372036854775805');
is_deeply(
	[ draw('short', 3), draw('last', 2) ],
	[ 1, 2, 3, '9223372036854775805', '9223372036854775806' ],
	'a range is used to its end'
);
like(refusal($_), qr/^1690: .* end of its range/, 'and does not wrap') for qw(short last);
$sql->run(q{UPDATE idgen.leaf_alloc SET max_value = 10 WHERE biz_tag = 'short'});
is_deeply([ draw('short', 1) ], [4], 'a larger max_value reopens it');

$sql->run(q{UPDATE idgen.leaf_alloc SET max_id = 5000000 WHERE biz_tag = 'order'},
	'DO idgen_refresh()');
is_deeply([ draw('order', 1) ],
	[5_000_000], 'a raised max_id is obeyed at once after idgen_refresh()');
$sql->run(q{UPDATE idgen.leaf_alloc SET max_id = 6000000 WHERE biz_tag = 'order'},
	'DO SLEEP(1.01)');
is_deeply([ draw('order', 1) ], [6_000_000], 'and after a second without it');
$sql->run(q{UPDATE idgen.leaf_alloc SET max_id = 1 WHERE biz_tag = 'order'}, 'DO idgen_refresh()');
cmp_ok((draw('order', 1))[0],    '>', 6_000_000, 'a lowered one repeats nothing');
cmp_ok($server->max_id('order'), '>', 6_000_000, 'and is put right');
$sql->run(q{UPDATE idgen.leaf_alloc SET `start` = 7, increment = 1000 WHERE biz_tag = 'order'},
	'DO idgen_refresh()');
is_deeply(
	[ map { $_ % 1000 } draw('order', 2) ],
	[ 7, 7 ],
	'a new increment discards the batches in memory'
);
$sql->run(q{DELETE FROM idgen.leaf_alloc WHERE biz_tag = 'order'}, 'DO idgen_refresh()');
like(refusal('order'), qr/^1176/, 'a deleted tag is gone');

{
	my $ledger   = Idgen::Ledger->new;
	my @sessions = map { $server->session } 1 .. 16;
	$server->create_tag('small', step => 10);
	$sql->run('SET GLOBAL max_connections = 10');
	$_->start_drawing(q{idgen_segment('small')}, 2000) for @sessions;
	$ledger->add_concurrent([ draw('small', 100_000) ], map { [ $_->finish ] } @sessions);
	$ledger->is_rising('16 sessions and a large statement draw from a step of 10');
	is($ledger->highest, 132_000, 'and no ID is lost, though no connection is free');
	$sql->run('SET GLOBAL max_connections = DEFAULT');
}

# The caller holds the lock that the worker needs.
my $waited =
  '^1205: idgen: could not reserve a batch of tag "locked" within ' . setting('max_wait');
$server->create_tag('locked', step => 10, max_step => 10);
draw('locked', 1);
$sql->run('BEGIN', q{SELECT * FROM idgen.leaf_alloc WHERE biz_tag = 'locked' FOR UPDATE});
is_deeply([ draw('locked', 9) ], [ 2 .. 10 ], 'a caller that locks the row gets the IDs in memory');
is($other->error(q{SELECT idgen_segment('ticket'), idgen_snowflake()}),
	q{}, 'other tags and snowflakes go on');
like(
	$server->await_timeout(q{SELECT idgen_segment('locked')}),
	qr/$waited.* has locked the row/,
	'then an error that names the lock'
);

my $id     = $other->value('SELECT CONNECTION_ID()');
my $stalls = $server->status('stalls');
$other->start(q{SELECT idgen_segment('locked')});
wait_until('the draw waits', sub { $server->status('stalls') > $stalls });
$sql->run("KILL QUERY $id");
like($other->finish_error, qr/^1317/, 'a wait can be killed');
like(
	$other->error(
		is_mariadb
		? q{SET STATEMENT max_statement_time = 0.1 FOR SELECT idgen_segment('locked')}
		: q{SELECT /*+ MAX_EXECUTION_TIME(100) */ idgen_segment('locked') FROM digits}
	),
	qr/^(?:1317|1969|3024)/,
	"and obeys the statement's time limit"
);
$other->start(q{SELECT idgen_segment('locked')});
wait_until('a failed prefetch is reported',
	sub { $server->status('last_error') =~ /tag "locked": Lock wait timeout/ });
$sql->run('ROLLBACK');
cmp_ok(($other->finish)[0], '>', 10, 'a waiting draw goes on when the lock is released');

$server->create_table("by_$_", 'segment', $_) for qw(missing last locked);
my $insert = 'INSERT IGNORE INTO by_%s (n) SELECT n FROM numbers LIMIT 30';
like(
	$sql->error(sprintf $insert, 'missing'),
	qr/^1176: idgen/,
	'INSERT IGNORE fails for an unknown tag'
);
like($sql->error(sprintf $insert, 'last'), qr/^1690: idgen/, 'at the end of a range');
$other->run('BEGIN', q{SELECT * FROM idgen.leaf_alloc WHERE biz_tag = 'locked' FOR UPDATE});
like($server->await_timeout(sprintf $insert, 'locked'), qr/$waited/, 'and part of the way through');
$other->run('ROLLBACK');
is($sql->value("SELECT COUNT(*) FROM by_$_"), 0, "and stores nothing in by_$_")
  for qw(missing last locked);

# Only MariaDB can hold up a commit and let the update before it pass.
if (is_mariadb)
{
	$server->create_tag('undone', step => 10, max_step => 10, prefetch => 1);
	$other->run('BACKUP STAGE START', 'BACKUP STAGE BLOCK_COMMIT');
	like($server->await_timeout(q{SELECT idgen_segment('undone')}),
		qr/^1205/, 'a backup keeps a reservation from committing');
	wait_until(
		'it is rolled back',
		sub {
			!$sql->value(
				q{SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'Waiting for backup lock'}
			);
		}
	);
	$other->run('BACKUP STAGE END');
	my $ledger = Idgen::Ledger->new;
	$ledger->add(allocate_as_leaf('idgen.leaf_alloc', 'undone'), draw('undone', 20));
	$ledger->is_unique('whoever then reserves the same batch keeps it');
}

# Leaf's table as Leaf creates it, and a client that allocates as Leaf does.
$sql->run(
	q{CREATE TABLE leaf (biz_tag VARCHAR(128) NOT NULL DEFAULT '' PRIMARY KEY, max_id BIGINT NOT NULL DEFAULT 1,}
	  . q{ step INT NOT NULL, description VARCHAR(256), update_time TIMESTAMP NOT NULL}
	  . q{ DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP) CHARACTER SET latin1},
	q{INSERT INTO leaf (biz_tag, max_id, step) VALUES ('shared', 1, 7), ('moved', 5000, 1000)}
);
$server->create_tag('moved');
draw('moved', 1);
$server->configure(leaf_table => ' test.`leaf` ');
if (!is_mariadb)
{
	like(
		refusal('shared'),
		qr/SELECT command denied to user 'idgen.worker'/,
		'the worker needs rights on a Leaf table'
	);
	$sql->run(q{GRANT SELECT, UPDATE ON test.leaf TO 'idgen.worker'@'localhost'});
}
is_deeply([ draw('moved', 1) ], [5000], 'a batch from the former table is given up');
my @ids;
for (1 .. 60)
{
	$sql->start_drawing(q{idgen_segment('shared')}, 1 + $_**2);
	push @ids, allocate_as_leaf('leaf', 'shared'), $sql->finish;
}
my $ledger = Idgen::Ledger->new;
$ledger->add(@ids);
$ledger->is_unique('idgen draws beside a Leaf client');
is($sql->value(q{SELECT step FROM leaf WHERE biz_tag = 'shared'}), 7, 'and leaves its step alone');
like(refusal('SHARED'), qr/^1176/, "a tag is matched exactly, whatever the table's collation");

$sql->run(q{INSERT INTO leaf (biz_tag, max_id, step) VALUES ('broken', 1, 0), ('unsafe', 1, 10)});
like(refusal('broken'), qr/step must be greater than zero/, 'a row that makes no sense is refused');
$sql->run('ALTER TABLE leaf ENGINE = MyISAM');
like(refusal('unsafe'), qr/^1290: .* must be an InnoDB table/,
	'so is a table without transactions');

done_testing();
