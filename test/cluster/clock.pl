# Snowflakes and UUIDs while the clock steps back, jumps ahead or stands still.
use strict;
use warnings;

use Idgen::Steps qw(await await_blocked fails lead_of succeeds);
use Idgen::Test;
use POSIX qw(strftime);
use Test::More;

# libfaketime shows signal handlers the true time, so timeouts fire only on a clock that is slow.
my $node    = new_node('main', clock => '-20h');
my $session = $node->session;
my $ledger  = new_ledger();
my $DRAW    = 'SELECT idgen_snowflake()';

sub status
{
	my ($column) = @_;
	return $session->value("SELECT $column FROM idgen_status");
}

sub reconfigure
{
	my (%settings) = @_;
	$node->reconfigure(map { ("idgen.$_" => $settings{$_}) } keys %settings);
	$session = $node->session;
	return;
}

# A check that a snowflake and a UUID have the time of the statement that draws them.
sub is_honest
{
	my ($name) = @_;
	my ($row)  = $session->rows(
		q{SELECT id, bool_and(at BETWEEN date_trunc('ms', statement_timestamp()) AND clock_timestamp())
		FROM idgen_snowflake() id, unnest(ARRAY[idgen_snowflake_time(id), idgen_uuid_time(idgen_uuid())]) at
		GROUP BY id}
	);
	$ledger->add($row->[0]);
	return is($row->[1], 't', $name);
}

sub warnings_since
{
	my ($position) = @_;
	return scalar grep { /(?:WARNING|LOG): .*clock/ } split /\n/, $node->log_since($position);
}

is_honest('with a healthy clock IDs carry the time');

my $position = $node->log_position;
$node->set_clock('+10y');
my ($id, $lead) = lead_of($session);
$ledger->add($id, $session->draw('idgen_snowflake()', 100));
cmp_ok($lead, '<', -9.9 * 365 * 86_400, 'a jump of ten years is not believed');
is($session->value(q{SELECT idgen_uuid_time(idgen_uuid()) < now() - '9 years'::interval}),
	't', 'nor by UUIDs');
is(status('clock_jumps'),     1, 'it is counted');
is(warnings_since($position), 1, 'and logged once');
$node->set_clock('-20h');
is_honest('once the clock is corrected, IDs carry the true time again');
is(status('clock_rollbacks'), 0, 'and the correction is no rollback');

$node->step_clock(3600);
is_honest('a step within idgen.max_clock_jump is believed');
reconfigure(max_clock_jump => '1min');
$node->step_clock(3600);
cmp_ok((lead_of($session))[1], '<', -3500, 'the same step is not, under a lower setting');
$session->run('SELECT idgen_advance_snowflake(idgen_snowflake_floor(now()))');
is_honest('until idgen_advance_snowflake');
$node->step_clock(3600);
$node->restart;
reconfigure(max_clock_jump => '1d');
is_honest('or a restart');

my $uuids = new_ledger();
$uuids->add($session->draw('idgen_uuid()', 100));
$position = $node->log_position;
$node->step_clock(-600);
$ledger->add($session->draw('idgen_snowflake()', 20_000));
$uuids->add($node->session->draw('idgen_uuid()', 20_000));
$ledger->is_rising('continue: snowflakes rise through a rollback of ten minutes');
$uuids->is_rising('and so do UUIDs');
is(status('clock_rollbacks'),                        1,   'the rollback is counted');
is(warnings_since($position),                        1,   'and logged once');
is(status(q{ahead_by BETWEEN '7 min' AND '11 min'}), 't', 'ahead_by shows it');

reconfigure(on_clock_rollback => 'error');
fails($session->error($DRAW), '55000', qr/clock/, 'error: a draw fails while the clock is behind');
succeeds($session->error('SELECT idgen_uuid()'), 'but a UUID does not');

reconfigure(on_clock_rollback => 'wait', max_clock_wait => '100ms');
fails($session->error($DRAW), '55000', qr/clock/, 'wait: a draw fails after idgen.max_clock_wait');
reconfigure(max_clock_wait => '5min');
my $waiter = $node->session;
$waiter->start($DRAW);
ok(await_blocked($session, $waiter), 'until then it waits');
$session->run('SELECT pg_cancel_backend($1)', $waiter->pid);
fails($waiter->finish_error, '57014', qr/user request/, 'the wait can be cancelled');
fails($waiter->error("SET LOCAL statement_timeout = 50; $DRAW"),
	'57014', qr/timeout/, 'and obeys statement_timeout');
$waiter->start($DRAW);
await_blocked($session, $waiter);
$node->step_clock(660);
$ledger->add($waiter->finish);
$ledger->is_rising('it ends when the clock is back');

# Eight sessions draw until they are told to stop, passing over the policy's errors. They pause by
# counting, since pg_sleep would follow the faked clock.
$session->run(
	q{CREATE SEQUENCE rounds;
	CREATE FUNCTION draw_until_unlocked() RETURNS SETOF bigint LANGUAGE plpgsql AS $$
	BEGIN
		WHILE NOT pg_try_advisory_xact_lock_shared(1) LOOP
			BEGIN
				RETURN QUERY SELECT idgen_snowflake() FROM generate_series(1, 5);
			EXCEPTION WHEN object_not_in_prerequisite_state THEN
			END;
			PERFORM nextval('rounds'), count(*) FROM generate_series(1, 2000);
		END LOOP;
	END $$}
);

sub await_rounds
{
	my $round = $session->value(q{SELECT nextval('rounds')});
	return await($session, "SELECT last_value > $round + 40 FROM rounds");
}

for my $policy (qw(continue wait error))
{
	reconfigure(on_clock_rollback => $policy, max_clock_wait => '20ms');
	my $rollbacks = status('clock_rollbacks');
	my @sessions  = map { $node->session } 1 .. 8;
	$session->run('SELECT pg_advisory_lock(1)');
	$_->start('SELECT draw_until_unlocked()') for @sessions;

	for my $step (-0.001, -0.1, -10, 20)
	{
		await_rounds();
		$node->step_clock($step);
		$session->error($DRAW);
	}
	await_rounds();
	$session->run('SELECT pg_advisory_unlock(1)');
	$ledger->add_concurrent(map { [ $_->finish ] } @sessions);
	$ledger->is_rising("$policy: eight sessions repeat nothing while the clock steps back");
	cmp_ok(status('clock_rollbacks'), '>', $rollbacks, 'and they noticed');
}

# A frozen clock lets the test fill a tick's sequence exactly.
reconfigure(on_clock_rollback => 'continue');
my $second = strftime('%F %T', gmtime time - 15 * 3600);
$node->freeze_clock("$second.500");
$ledger->add($session->value($DRAW));
my $full = $ledger->highest | 4095;
$session->run('SELECT idgen_advance_snowflake($1)', $full - 1);
$ledger->add($session->value($DRAW));
$node->freeze_clock("$second.499");
$ledger->add($session->draw('idgen_snowflake()', 10_000));
$ledger->is_rising('a step back just as the sequence fills repeats nothing');

$node->set_clock('-14h');
is_honest('after all this, IDs carry the time');

# A clock that was wrong at the start is believed, and only a reset takes its mark back.
$node->stop;
$node->set_clock('+10y');
$node->start;
$ledger->add($node->session->value($DRAW));
$node->stop;
$node->set_clock('-13h');
$node->start;
$session = $node->session;
$ledger->add($session->value($DRAW));
$ledger->is_rising('a mark in the future is obeyed');
$session->run('SELECT idgen_reset_snowflake()');
cmp_ok((lead_of($session))[1], '<=', 5, 'idgen_reset_snowflake forgets it');
$node->crash;
$node->start;
cmp_ok((lead_of($node->session))[1], '<=', 5, 'for good');

done_testing();
