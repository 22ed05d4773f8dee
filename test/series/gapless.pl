# The committed numbers of a gapless counter are exactly 1 to N, whatever the transactions do.
use strict;
use warnings;

use Idgen::Steps qw(await await_blocked fails succeeds);
use Idgen::Test;
use Test::More;

my $node = new_node('main', conf => { deadlock_timeout => '50ms' });
my ($one, $two, $watcher) = map { $node->session } 1 .. 3;
$one->run(<<~'SQL');
	SELECT idgen_create_series('invoice', gapless => true);
	CREATE TABLE invoices (scope text, number bigint, UNIQUE (scope, number));
	CREATE TRIGGER number BEFORE INSERT ON invoices
		FOR EACH ROW EXECUTE FUNCTION idgen_set_number('number', 'invoice', 'scope');
	SQL

sub insert
{
	my ($scope) = @_;
	return "INSERT INTO invoices VALUES ('$scope') RETURNING number";
}

sub is_gapless
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(
		$node->sql(
			q{SELECT bool_and(coalesce(low = 1 AND high = total AND high = last_value, false))
			FROM (SELECT scope COLLATE "C", min(number) low, max(number) high, count(*) total
				FROM invoices GROUP BY 1) rows
			FULL JOIN idgen_series_counters USING (scope)}
		),
		't',
		$name
	);
}

# A counter's first use takes another path than later ones, so each case runs with both.
for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	for my $case ([ 'ROLLBACK', 0 ], [ 'COMMIT', 0 ], [ 'ROLLBACK', 1 ], [ 'COMMIT', 1 ])
	{
		my ($end, $used) = @{$case};
		my $scope = "$level, $end, " . ($used ? 'used' : 'new');
		$one->run(insert($scope)) if $used;
		$_->run("BEGIN ISOLATION LEVEL $level; SELECT 1") for $one, $two;
		$one->run(insert($scope));
		$two->start(insert($scope));
		ok(await_blocked($watcher, $two), "$scope: the second caller waits for the first");
		$one->run($end);

		if ($end eq 'COMMIT' && $level ne 'READ COMMITTED')
		{
			fails($two->finish_error, '40001', 'serialize', "$scope: and must then try again");
		}
		else
		{
			is(
				($two->finish)[0],
				1 + $used + ($end eq 'COMMIT'),
				"$scope: and gets the next number"
			);
		}
		$two->run('COMMIT');
	}

	$one->run(insert("$level $_"))          for qw(a b);
	$_->run("BEGIN ISOLATION LEVEL $level") for $one, $two;
	$one->run(insert("$level $_"))          for qw(a a c);
	$two->run(insert("$level $_"))          for qw(b b d);
	$one->run('COMMIT');
	succeeds($two->error('COMMIT'),
		"$level: callers of different counters neither wait nor conflict");
}

$one->run(insert('stale'));
$two->run('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$one->run(insert('stale'));
fails($two->error(insert('stale')),
	'40001', 'serialize', 'a draw committed after the snapshot is a conflict too');
$two->run('ROLLBACK');

$one->run(
	'BEGIN; ' . insert('saved') . '; SAVEPOINT s; ' . insert('saved') . '; ' . insert('inner'));
$two->start(insert('inner'));
await_blocked($watcher, $two);
$one->run('ROLLBACK TO s');
is(($two->finish)[0],            1, 'a rollback to a savepoint frees a counter');
is($one->value(insert('saved')), 2, 'and gives its numbers back');
$one->run(q{PREPARE TRANSACTION 'later'});
$node->crash;
$node->start;
($one, $two, $watcher) = map { $node->session } 1 .. 3;
$two->start(insert('saved'));
ok(await_blocked($watcher, $two), 'a prepared transaction keeps its counter through a crash');
$one->run(q{COMMIT PREPARED 'later'});
is(($two->finish)[0], 3, 'until it commits');

$one->run('BEGIN; ' . insert('left'));
$two->run('BEGIN; ' . insert('right'));
$one->start(insert('right'));
$two->start(insert('left'));
is(join(q{ }, sort map { $_->finish_error->{sqlstate} } $one, $two),
	'00000 40P01', 'a deadlock costs one of the two its transaction');
$_->run('COMMIT') for $one, $two;
is_gapless('none of this leaves a gap');

# Each session commits, rolls back, and fails inside savepoints, in an order that its seed decides.
$one->run(<<~'SQL');
	CREATE PROCEDURE churn(seed float8, rounds int) LANGUAGE plpgsql AS $$
	DECLARE
		scope text;
	BEGIN
		PERFORM setseed(seed);
		FOR round IN 1 .. rounds LOOP
			scope := 'busy ' || floor(random() * 3);
			FOR step IN 1 .. 3 LOOP
				BEGIN
					INSERT INTO invoices SELECT scope FROM generate_series(1, step);
					PERFORM 1 / (random() > 0.3)::int;
				EXCEPTION WHEN division_by_zero OR serialization_failure THEN
					NULL;
				END;
			END LOOP;
			IF random() < 0.3 THEN ROLLBACK; ELSE COMMIT; END IF;
		END LOOP;
	END $$;
	SQL

sub start_crowd
{
	my ($rounds) = @_;
	my @levels   = ('read\ committed', 'read\ committed', 'repeatable\ read', 'serializable');
	my @crowd    = map { $node->session(options => "-c default_transaction_isolation=$_") } @levels,
	  @levels;
	$crowd[$_]->start("CALL churn(0.$_, $rounds)") for keys @crowd;
	return @crowd;
}

sub await_more_invoices
{
	my $session = $node->session;
	my $count   = $session->value('SELECT count(*) FROM invoices');
	return await($session, "SELECT count(*) > $count + 1000 FROM invoices");
}

my @crowd = start_crowd(100_000);
await_more_invoices();
$watcher->run('VACUUM idgen_private.series_counter');
await_more_invoices();
$watcher->run(q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query ~ '^CALL'});
is_deeply([ grep { !/^(?:57014|40001)$/ } map { $_->finish_error->{sqlstate} } @crowd ],
	[], 'eight sessions at every isolation level draw until they are cancelled');
is_gapless('and leave no gap');

for my $commits (qw(on off))
{
	$node->reconfigure(synchronous_commit => $commits);
	@crowd = start_crowd(100_000);
	await_more_invoices();
	$node->crash;
	$node->start;
	$node->sql(insert("busy $_")) for 0 .. 2;
	is_gapless("nor does kill -9 with synchronous_commit $commits");
}

($one, $two, $watcher) = map { $node->session } 1 .. 3;
$one->run('CREATE EXTENSION amcheck');
succeeds(
	$one->error(
		q{SELECT bt_index_check('idgen_private.series_counter_pkey', heapallindexed => true)}),
	'the index has every counter'
);

my $SIZE = q{SELECT pg_relation_size('idgen_private.series_counter')};
$one->run('VACUUM FULL idgen_private.series_counter');
my $size = $one->value($SIZE);
$one->run(
	q{DO $$ BEGIN FOR i IN 1 .. 2000 LOOP PERFORM idgen_number('invoice', 'often'); COMMIT; END LOOP; END $$}
);
is($one->value($SIZE), $size, 'draws reuse the room of old row versions without a vacuum');
is(
	$node->session(options => '-c ignore_system_indexes=on')
	  ->value(q{SELECT idgen_number('invoice', 'often')}),
	2001,
	'a session that ignores system indexes continues the counter'
);

$one->run(<<~'SQL');
	CREATE TABLE drafts AS SELECT 'draft' AS scope, NULL::text AS number;
	CREATE TRIGGER number BEFORE UPDATE ON drafts
		FOR EACH ROW EXECUTE FUNCTION idgen_set_number('number', 'invoice', 'scope');
	SQL
my $ISSUE = 'UPDATE drafts SET scope = scope RETURNING number';
$one->run("BEGIN; $ISSUE");
$two->start($ISSUE);
await_blocked($watcher, $two);
$one->run('COMMIT');
is(($two->finish)[0] . $one->value(q{SELECT idgen_number('invoice', 'draft')}),
	'12', 'a draft that two sessions issue at once takes one number');

$one->run(insert('old name'));
$one->run(
	q{BEGIN; UPDATE idgen_private.series_counter SET scope = 'new name' WHERE scope = 'old name'});
$two->start(q{SELECT idgen_number('invoice', 'old name')});
await_blocked($watcher, $two);
$one->run('COMMIT');
$two->finish;
is($one->value(insert('new name')), 2, 'a counter that is renamed while a draw waits goes on');

$one->run(
	join '; ', 'BEGIN',
	(insert('by hand')) x 2,
	q{UPDATE idgen_private.series_counter SET scope = 'moved' WHERE scope = 'by hand'}
);
fails($one->error('COMMIT'), '27000', 'by hand', 'one that its own transaction renames fails it');

$one->run(join '; ', 'BEGIN', (insert('read only')) x 3, 'SET TRANSACTION READ ONLY', 'COMMIT');
is($two->value(insert('read only')), 4, 'a transaction may turn read-only after its draws');

$one->run(join '; ', 'BEGIN', (insert('twice')) x 3, q{PREPARE TRANSACTION 'twice'});
$two->run(q{COMMIT PREPARED 'twice'});
is($two->value(insert('twice')), 4, 'a prepared transaction has all its draws');

my $WRITES = q{SELECT pg_stat_get_xact_tuples_updated('idgen_private.series_counter'::regclass)};
$one = $node->session;
$one->run(
	q{BEGIN; SELECT idgen_number('invoice', 'turn ' || n % 20) FROM generate_series(1, 10000) n});
is($one->value($WRITES), 0, 'draws after a counter\'s first write nothing until the commit');
my $MEMORY =
  q{SELECT total_bytes FROM pg_backend_memory_contexts WHERE name = 'TopTransactionContext'};
my $before = $one->value($MEMORY);
$one->run(
	q{DO $$ BEGIN FOR i IN 1 .. 10000 LOOP
		BEGIN PERFORM idgen_number('invoice', 'turn ' || i % 20); EXCEPTION WHEN no_data_found THEN END;
	END LOOP; END $$}
);
is($one->value($MEMORY), $before, 'and take no more memory, even in a subtransaction each');
$one->run('COMMIT');
is($two->value(q{SELECT idgen_number('invoice', 'turn 7')}), 1001, 'the commit writes them');

$one->run(q{SELECT idgen_create_series('dateless', 'ORD-YY-{n}')});
like(join(q{}, $one->notices), qr/YY, and no date/, 'a date without its braces gets a warning');

$two->run('BEGIN ISOLATION LEVEL REPEATABLE READ');
fails(
	$two->error(q{SELECT idgen_drop_series('invoice')}),
	'25000',
	'READ COMMITTED',
	'a drop that could miss new counters is refused'
);
$two->run('ROLLBACK');

$one->run('BEGIN; ' . insert('last'));
$two->run('BEGIN');
$two->start(q{SELECT idgen_drop_series('invoice')});
ok(await_blocked($watcher, $two), 'a drop waits for a transaction that has drawn');
$one->run('COMMIT');
$two->finish;
$one->start(insert('last'));
ok(await_blocked($watcher, $one), 'and a draw waits for the drop');
$two->run('COMMIT');
fails(
	$one->finish_error, '42704',
	'series "invoice" does not exist',
	'and then finds the series gone'
);
is($one->value('SELECT count(*) FROM idgen_series_counters'), 0, 'with all its counters');

done_testing();
