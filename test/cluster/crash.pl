# No ID comes again after kill -9, whatever became of the transaction that drew it.
use strict;
use warnings;

use Idgen::Steps qw(await lead_of tag_column);
use Idgen::Test;
use Test::More;

# The WAL writer must not save a reservation that idgen failed to flush.
my $node = new_node('main', clock => 0, conf => { wal_writer_delay => '10s', autovacuum => 'off' });
$node->sql(
	q{CREATE DATABASE other;
	CREATE SEQUENCE control;
	SELECT idgen_create_segment('order');
	SELECT idgen_create_segment('small', step => 10, max_step => 10);
	SELECT idgen_create_segment('lazy', step => 10, max_step => 10, prefetch => 1);
	SELECT idgen_create_segment('ticket', step => 1, max_step => 1, prefetch => 1);}
);
$node->sql('CREATE EXTENSION idgen', 'other');

sub crash_and_start
{
	my ($step) = @_;
	$node->crash;
	$node->step_clock($step // 0);
	$node->start;
	return $node->session;
}

my $session    = $node->session;
my @generators = ((map { "idgen_segment('$_')" } qw(order small lazy ticket)), 'idgen_snowflake()');
my %ledger     = map { $_ => new_ledger() } @generators;

for my $case (
	[ 'is still open',           'BEGIN' ],
	[ 'has rolled back',         'BEGIN',                                     'ROLLBACK' ],
	[ 'has committed in memory', 'BEGIN; SET LOCAL synchronous_commit = off', 'COMMIT' ]
  )
{
	my ($fate, $begin, $end) = @{$case};
	$session->run($begin);
	$ledger{$_}->add($session->draw($_, 100)) for @generators;
	$session->run($end) if $end;
	$session = crash_and_start(-2);
	for my $generator (@generators)
	{
		$ledger{$generator}->add($session->draw($generator, 100));
		$ledger{$generator}->is_rising("$generator rises after a transaction that $fate");
	}
}

# Without a worker, whose flush would save the sequence's record too.
my $control = new_ledger();
$session = crash_and_start();
$session->run('BEGIN');
$control->add($session->draw(q{nextval('control')}, 100));
$session = crash_and_start();
$control->add($session->draw(q{nextval('control')}, 100));
cmp_ok($control->repeats, '>', 0, 'the same crash makes nextval repeat');

# A batch that was fetched by a transaction that rolled back, and then used by another session.
my $lazy = $ledger{q{idgen_segment('lazy')}};
$session->run('BEGIN');
$lazy->add($session->draw(q{idgen_segment('lazy')}, 15));
$session->run('ROLLBACK');
$lazy->add($node->session->draw(q{idgen_segment('lazy')}, 3));

# Both batches in memory are as full as they can be.
$session->run(q{SELECT idgen_create_segment('gap', step => 100, max_step => 100, prefetch => 0)});
my $before = $session->value(q{SELECT idgen_segment('gap')});
await($session, q{SELECT prefetches = 1 FROM idgen_segments WHERE tag = 'gap'});
my $reserved = tag_column($session, 'gap', 'max_id');
my $ticket   = $session->value(q{SELECT idgen_segment('ticket')});

$session->run('BEGIN');
my $range_end = $session->value(q{SELECT last_id FROM idgen_segment_reserve('small', 5000)});
$session = crash_and_start();
$lazy->add($session->draw(q{idgen_segment('lazy')}, 15));
$lazy->is_rising('a refill outlives the rollback of its transaction');
my $after = $session->value(q{SELECT idgen_segment('gap')});
is($after, $reserved + 1, 'a tag goes on right above max_id');
cmp_ok($after - $before - 1, '<=', 200, 'which loses at most two batches');
is($session->value(q{SELECT idgen_segment('ticket')}), $ticket + 1, 'a ticket table loses nothing');
cmp_ok($session->value(q{SELECT idgen_segment('small')}), '>', $range_end,
	'a range stays reserved');

$session->run('BEGIN');
$session->run(q{SELECT idgen_advance_segment('order', 1000000)});
$session = crash_and_start();
is($session->value(q{SELECT idgen_segment('order')}), 1_000_001, 'an advance outlives a crash');

# Only the server's mark can tell one database of the snowflakes that another has issued.
my $snowflakes = $ledger{'idgen_snowflake()'};
$snowflakes->add($session->draw('idgen_snowflake()', 100));
$session = crash_and_start(-3600);
$snowflakes->add($node->session(dbname => 'other')->draw('idgen_snowflake()', 100));
$snowflakes->is_rising('snowflakes rise from one database to another, with the clock an hour back');

my $past = $snowflakes->highest + (60_000 << 22);
$session->run('BEGIN');
$session->run('SELECT idgen_advance_snowflake($1)', $past);
$node->configure('idgen.node_id' => 5);
$session = crash_and_start();
$snowflakes->add($past, $session->draw('idgen_snowflake()', 100));
$node->configure('idgen.node_id' => 4);
$session = crash_and_start();
$snowflakes->add($session->draw('idgen_snowflake()', 100));
$snowflakes->is_rising('and over an advance, and a lower node id');

$node->step_clock(7200);
for my $round (1 .. 4)
{
	$snowflakes->add($session->draw('idgen_snowflake()', 100));
	$session = crash_and_start();
	my ($id, $lead) = lead_of($session);
	$snowflakes->add($id);
	cmp_ok($lead, '<=', 5, "after crash $round in a row, snowflakes are at most 5 s ahead");
}
$snowflakes->is_rising('and they rise all along');
is($session->value('SELECT clock_rollbacks FROM idgen_status'),
	0, 'starting above a mark is no rollback');

# At this level PostgreSQL may skip WAL for a relation that is new in the transaction.
$node->configure(wal_level => 'minimal', max_wal_senders => 0);
$session = crash_and_start();
my $minimal = new_ledger();
$session->run(q{BEGIN; SELECT idgen_create_segment('minimal', step => 10, prefetch => 1)});
$minimal->add($session->draw(q{idgen_segment('minimal')}, 25));
$session->run('COMMIT; BEGIN');
$minimal->add($session->draw(q{idgen_segment('minimal')}, 3));
$session = crash_and_start();
$minimal->add($session->draw(q{idgen_segment('minimal')}, 25));
$minimal->is_rising('a tag that is new under wal_level = minimal rises too');

# Here the postmaster lives on, and makes shared memory anew.
$node->reconfigure(restart_after_crash => 'on');
$session->run('BEGIN');
$ledger{$_}->add($session->draw($_, 100)) for 'idgen_snowflake()', q{idgen_segment('order')};
my $position = $node->log_position;
kill 'KILL', $session->pid;
$node->wait_for_log(qr/ready to accept connections/, $position);
for my $generator ('idgen_snowflake()', q{idgen_segment('order')})
{
	$ledger{$generator}->add($node->session->draw($generator, 100));
	$ledger{$generator}->is_rising("$generator rises after one session is killed");
}

done_testing();
