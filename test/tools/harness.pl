# The harness does what the fault tests rely on. If it did not, they would pass and prove nothing.
use strict;
use warnings;

use Idgen::Test;
use Test::More;

my $node = new_node('main', clock => '-1h', extension => 0);
$node->assert_clock;
is($node->sql("SELECT count(*) FROM pg_available_extensions WHERE name = 'idgen'"),
	1, 'the staged server has idgen');

my $session = $node->session;
my $now     = 'SELECT extract(epoch FROM clock_timestamp())';
cmp_ok($session->value($now), '<', time - 3500, 'the server starts with its clock set back');
$node->set_clock('+10y');
cmp_ok($session->value($now), '>', time + 3e8, 'an open session sees the clock move');
$node->freeze_clock('2030-01-01 00:00:00.250');
is($session->value($now) + 0, 1_893_456_000.25, 'the clock can be frozen');
$node->set_clock(0);
$node->step_clock(-0.001);

is_deeply(
	$session->error(
		q{DO $$ BEGIN RAISE 'm' USING errcode = '22023', detail = 'd', hint = 'h'; END $$}),
	{ sqlstate => '22023', message => 'm', detail => 'd', hint => 'h' },
	'an error is taken apart'
);
$session->run(q{DO $$ BEGIN RAISE WARNING 'careful'; END $$});
like(join(q{}, $session->notices), qr/careful/, 'warnings are kept');
is($session->value('SELECT $1::bigint', '9223372036854775807'),
	'9223372036854775807', 'the largest ID is exact');

$session->start('SELECT pg_sleep(1000)');
$node->wait_for("SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
ok(!$session->is_ready, 'a started statement runs in the background');
$node->sql('SELECT pg_cancel_backend(' . $session->pid . ')');
is($session->finish_error->{sqlstate}, '57014', 'and its error is reported');

$session->start('SELECT pg_sleep(1000)');
my $position = $node->log_position;
$node->crash;
isnt($session->finish_error->{sqlstate}, '00000', 'a crash ends the sessions');
$node->start;
like($node->log_since($position), qr/not properly shut down/, 'a crash leads to recovery');

my $faulty = new_ledger();
$faulty->add_concurrent([ 1, 3 ], [ 2, 4 ]);
$faulty->is_rising('concurrent lists may interleave');
$faulty->add(4);
is($faulty->repeats, 1, 'the ledger sees a repeat');

my $standby = $node->new_standby('standby', synchronous => 1, clock => -10);
$standby->assert_clock;
$node->sql('SET synchronous_commit = remote_apply; CREATE TABLE copied ()');
is($standby->sql("SELECT to_regclass('copied')"), 'copied', 'the standby is synchronous');

done_testing();
