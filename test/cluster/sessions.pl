# What a session keeps of idgen: its locks, its last IDs and its memory of tags.
use strict;
use warnings;

use Idgen::Steps qw(await_blocked fails succeeds);
use Idgen::Test;
use Test::More;

my $node = new_node('main', conf => { 'idgen.node_id' => 1 });
my ($session, $other, $observer) = map { $node->session } 1 .. 3;
my $DRAW = q{SELECT idgen_segment('order')};
$session->run(q{SELECT idgen_create_segment('order')});

my $ledger = new_ledger();
for my $change (q{idgen_alter_segment('order', step => 7)}, q{idgen_drop_segment('order')})
{
	$ledger->add($other->value($DRAW));
	$session->run("BEGIN; SAVEPOINT s; SELECT $change");
	$other->start($DRAW);
	ok(await_blocked($observer, $other), "a draw waits for $change");
	$session->run('ROLLBACK TO s');
	is($observer->value('SELECT cardinality(pg_blocking_pids($1))', $other->pid),
		0, 'until its savepoint is rolled back');
	$session->run('COMMIT');
	$ledger->add($other->finish);
}
$ledger->is_rising('and IDs go on rising');

my @LAST = ('SELECT idgen_last_snowflake()', q{SELECT idgen_currval('order')});
for my $discard ('DISCARD ALL', 'DISCARD SEQUENCES')
{
	my @ids = map { $session->value($_) } 'SELECT idgen_snowflake()', $DRAW;
	$session->run('DISCARD PLANS; DISCARD TEMP');
	is_deeply([ map { $session->value($_) } @LAST ], \@ids, 'a session knows its last IDs');
	$session->run($discard);
	fails($session->error($_), '55000', qr/not drawn/, "$discard forgets: $_") for @LAST;
}

my $KEPT = q{SELECT used_bytes FROM pg_backend_memory_contexts WHERE name = 'idgen tags'};
my @kept;
for my $round (1 .. 12)
{
	my $each = "('$round ' || n) FROM generate_series(1, 100) n";
	$other->run("SELECT idgen_create_segment$each");
	$session->run("SELECT idgen_segment$each");
	$other->run("SELECT idgen_drop_segment$each");
	push @kept, $session->value($KEPT);
}
cmp_ok($kept[-1], '<', 5 * $kept[0], 'a session frees what it knew of tags that others dropped');

SKIP:
{
	skip 'waits have names from PostgreSQL 17', 1 if $node->pg_version < 17;
	$node->reconfigure(synchronous_standby_names => 'absent');
	$session = $node->session;
	$session->start(q{SELECT idgen_segment_reserve('order', 5000)});
	await_blocked($observer, $session);
	ok(
		wait_until(
			'the wait has its name',
			sub {
				$observer->value(
					q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'IdgenStandby'});
			}
		),
		'a wait shows under a name of its own'
	);
	$observer->run('SELECT pg_cancel_backend($1)', $session->pid);
	$session->finish_error;
}

done_testing();
