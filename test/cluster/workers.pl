# Prefetch workers save callers the wait, and nothing depends on them.
use strict;
use warnings;

use Idgen::Steps qw(await await_blocked await_no_worker fails succeeds tag_column $WORKERS);
use Idgen::Test;
use Test::More;

my $node    = new_node('main', extension => 0, conf => { autovacuum => 'off' });
my $session = $node->session;
my $ledger  = new_ledger();
my $DRAW    = q{idgen_segment('order')};

succeeds(
	$session->error(
		q{BEGIN;
		CREATE EXTENSION idgen;
		SELECT idgen_create_segment('migrated', step => 10);
		CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT idgen_snowflake(),
			no bigint UNIQUE DEFAULT idgen_segment('migrated'), ref uuid UNIQUE DEFAULT idgen_uuid());
		INSERT INTO orders SELECT FROM generate_series(1, 5000);
		COMMIT}
	),
	'one transaction creates the extension, a tag and a table, and fills it'
);
is(tag_column($session, 'migrated', 'last_error'), undef, 'which leaves no error behind');

sub await_prefetches
{
	my ($count) = @_;
	return await($session, "SELECT prefetches >= $count FROM idgen_segments WHERE tag = 'order'");
}

# Draws up to the ID at which the batch after that of the last ID is due.
sub draw_to_trigger
{
	$ledger->add($session->draw($DRAW, 100 - ($ledger->highest - 20) % 100));
	return;
}

sub held_worker
{
	return wait_until(
		'a worker is held',
		sub {
			$session->value(
				"SELECT pid FROM $WORKERS AND wait_event_type IN ('Extension', 'Timeout')
			AND EXISTS (SELECT FROM pg_locks l WHERE l.pid = pg_stat_activity.pid AND mode = 'ExclusiveLock'
				AND locktype <> 'virtualxid')"
			);
		}
	);
}

$session->run(q{SELECT idgen_create_segment('order', step => 100, max_step => 100)});
$ledger->add($session->draw($DRAW, 19));
await_no_worker($session);
is(tag_column($session, 'order', 'max_id'), 100, 'nothing is fetched before a fifth is used');
$ledger->add($session->draw($DRAW, 1));
await_prefetches(1);
is(tag_column($session, 'order', '(max_id, cached)'), '(200,180)', 'then a worker fetches a batch');
for my $count (2 .. 5)
{
	draw_to_trigger();
	await_prefetches($count);
}
is(tag_column($session, 'order', 'stalls'), 1, 'only the first call had to wait');

for my $fault (qw(cancel terminate))
{
	$node->reconfigure('idgen.debug_reserve_delay' => 60_000);
	await_no_worker($session);
	my $prefetches = tag_column($session, 'order', 'prefetches');
	draw_to_trigger();
	my $worker = held_worker();
	$node->reconfigure('idgen.debug_reserve_delay' => 0);
	$session->run("SELECT pg_${fault}_backend($worker)");
	await_no_worker($session);
	like(
		tag_column($session, 'order', 'last_error'),
		qr/user request/,
		'last_error names a failed refill'
	) if $fault eq 'cancel';
	$ledger->add($session->draw($DRAW, 30));
	await_prefetches($prefetches + 1);
	is(tag_column($session, 'order', '(stalls, last_error)'),
		'(1,)', "prefetch resumes unaided after pg_${fault}_backend");
}

$node->reconfigure('idgen.debug_reserve_delay' => 60_000);
await_no_worker($session);
draw_to_trigger();
my $worker = held_worker();
$node->reconfigure('idgen.debug_reserve_delay' => 0);
my $caller = $node->session;
$ledger->add($caller->draw($DRAW, 80));
is($ledger->highest % 100, 0, 'the batch in memory is served while a refill is delayed');
$caller->start("SELECT $DRAW");
ok(await_blocked($session, $caller), 'the next call waits for that refill');
$session->run('SELECT pg_cancel_backend($1)', $caller->pid);
fails($caller->finish_error, '57014', qr/user request/, 'the wait can be cancelled');
fails($caller->error("SET LOCAL statement_timeout = 50; SELECT $DRAW"),
	'57014', qr/timeout/, 'and obeys statement_timeout');
$caller->start("SELECT $DRAW");
await_blocked($session, $caller);
$session->run("SELECT pg_terminate_backend($worker)");
$ledger->add($caller->finish);
my $prefetches = tag_column($session, 'order', 'prefetches');
$ledger->add($session->draw($DRAW, 30));
await_prefetches($prefetches + 1);
$ledger->is_rising('IDs rise through failed, killed and delayed refills');

# The worker extends the marks before callers reach them.
wait_until('snowflakes wake a worker',
	sub { $session->value("SELECT count(*), idgen_snowflake() FROM $WORKERS") });
await_no_worker($session);

# PostgreSQL writes a little WAL of its own, so look at all that idgen can write.
my $STATE = q{SELECT (pg_read_file('idgen.mark'), 
	ARRAY(SELECT last_value FROM pg_sequences ORDER BY sequencename))};
my $state = $session->value($STATE);
my $until =
  $session->value(q{SELECT idgen_snowflake_time(mark) FROM idgen_private.snowflake_state()});
my $seen = 0;
wait_until(
	'the clock passes the mark',
	sub {
		$seen += $session->value("SELECT count(*), idgen_uuid() FROM $WORKERS");
		return $session->value('SELECT clock_timestamp() > $1', $until) eq 't';
	}
);
is($seen,                   0,      'an idle server has no worker');
is($session->value($STATE), $state, 'and writes no mark, in its file or in WAL');

done_testing();
