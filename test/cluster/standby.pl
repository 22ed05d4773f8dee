# A hot standby, a synchronous standby that is away, and promotion.
use strict;
use warnings;

use Idgen::Steps qw(await_blocked await_no_worker fails succeeds tag_column);
use Idgen::Test;
use Test::More;

my $primary = new_node('primary', conf => { 'idgen.node_id' => 1, autovacuum => 'off' });
$primary->sql(
	q{SELECT idgen_create_segment('order', step => 10, max_step => 10);
	SELECT idgen_create_segment('lazy', step => 10, max_step => 10, prefetch => 1);}
);
my @generators = (q{idgen_segment('order')}, q{idgen_segment('lazy')}, 'idgen_snowflake()');
my %ledger     = map { $_ => new_ledger() } @generators;
my $SNOWFLAKE  = 'SELECT idgen_snowflake()';
my $LAZY       = q{SELECT idgen_segment('lazy')};

# The backup comes before the first snowflake, so the standby learns of marks through WAL alone.
my $standby = $primary->new_standby('standby', synchronous => 1, clock => '-1h');
my ($admin, $session) = map { $primary->session } 1 .. 2;
$ledger{$_}->add($session->draw($_, 100)) for @generators;
$primary->wait_for_catchup($standby);

my $reader = $standby->session;
succeeds($reader->error('SELECT idgen_uuid(), idgen_uuid_v4()'), 'UUIDs work on a standby');
fails($reader->error($LAZY), '25006', qr/read-only|recovery/, 'segments do not');
fails($reader->error($SNOWFLAKE),
	'25006|55000', qr/node_id/, 'nor snowflakes with the primary\'s node id');
is(tag_column($reader, 'lazy', 'max_id'), 100, 'the views work');

$standby->reconfigure('idgen.node_id' => 2);
$reader = $standby->session;
my $own = new_ledger();
$own->add($reader->draw('idgen_snowflake()', 100));
is(($own->highest >> 12) & 1023, 2, 'with a node id of its own a standby issues snowflakes');
$standby->crash;
$standby->step_clock(-10);
$standby->start;
$own->add($standby->session->draw('idgen_snowflake()', 100));
$own->is_rising('which rise over its crash');
$standby->configure('idgen.node_id' => 1);
await_no_worker($admin);
my $confirmed = $admin->value('SELECT mark FROM idgen_private.snowflake_state()');
$standby->stop;

# The batch of "lazy" is used up, so each of these calls needs a reservation.
$session->start($LAZY);
ok(await_blocked($admin, $session), 'a reservation waits for a synchronous standby that is down');
$admin->run('SELECT pg_cancel_backend($1)', $session->pid);
fails($session->finish_error, '57014', qr/user request/, 'a cancelled wait returns no ID');
my $TIMEOUT = 'SET LOCAL statement_timeout = 150; SET LOCAL synchronous_commit = off';
my $ADVANCE = q{SELECT idgen_advance_snowflake(idgen_snowflake_floor(now() + '10 min'))};
my $tuned   = $primary->session(options => '-c idgen.synchronous_reserve=off');

for my $case (
	[ $admin, $LAZY, 'the next caller does not take over the unconfirmed batch' ],
	[ $tuned, $LAZY, 'no connection option spares the wait' ],
	[ $admin, q{SELECT idgen_segment_reserve('lazy', 5)}, 'a range waits too' ],
	[ $admin, $ADVANCE,                                   'so does an advance of the mark' ]
  )
{
	my ($client, $sql, $name) = @{$case};
	fails($client->error("$TIMEOUT; $sql"), '57014', qr/timeout/, $name);
}
my $error = wait_until('snowflakes reach the mark',
	sub { my $got = $session->error("$TIMEOUT; $SNOWFLAKE"); $got->{message} && $got });
fails($error, '57014', qr/timeout/, 'and a snowflake');
cmp_ok($session->value('SELECT idgen_last_snowflake()'),
	'<=', $confirmed, 'none passed the confirmed mark');
succeeds($admin->error("$TIMEOUT; SELECT idgen_uuid()"), 'UUIDs need no standby');

# A commit would wait for the standby by itself, so these transactions stay open.
for my $way_out (
	[ synchronous_standby_names => q{}, 'standby' ],
	[ 'idgen.synchronous_reserve', 'off', 'on' ]
  )
{
	my ($setting, $off, $on) = @{$way_out};
	$session = $primary->session;
	$session->run('BEGIN');
	$session->start($LAZY);
	ok(await_blocked($admin, $session), 'a caller waits');
	$primary->reconfigure($setting => $off);
	$primary->sql('TABLE idgen_status');    # a waiting session learns of a reload from any other
	$ledger{q{idgen_segment('lazy')}}
	  ->add($session->finish, $session->draw(q{idgen_segment('lazy')}, 9));
	$ledger{q{idgen_segment('lazy')}}->is_rising("until $setting is turned off");
	$primary->configure($setting => $on);
	$primary->restart;
	$admin = $primary->session;
}

$primary->reconfigure('idgen.synchronous_reserve' => 'off');
$session = $primary->session;
$session->run('BEGIN READ ONLY');
$ledger{'idgen_snowflake()'}->add($session->value($SNOWFLAKE));
is($session->value('SELECT pg_current_xact_id_if_assigned()'),
	undef, 'a reservation takes no transaction ID, whose commit would wait for the standby');
$session->disconnect;
$primary->reconfigure('idgen.synchronous_reserve' => 'on');

$session = $primary->session;
$session->run('BEGIN; SET LOCAL synchronous_commit = off');
$session->start($LAZY);
ok(await_blocked($admin, $session), 'a reservation waits right after a restart too');
$standby->start;
$ledger{q{idgen_segment('lazy')}}->add($session->finish);

# This session has read the mark during recovery, and stays connected through the promotion.
$reader = $standby->session;
$reader->error($SNOWFLAKE);
$session->run(q{SELECT idgen_advance_snowflake(idgen_snowflake_floor(now() + '20 min'))});
$ledger{$_}->add($session->draw($_, 1000)) for @generators;
$primary->crash;
$standby->promote;
for my $generator (@generators)
{
	$ledger{$generator}->add($reader->draw($generator, 100));
	$ledger{$generator}
	  ->is_rising("$generator rises over the promotion of a standby with a slow clock");
}
wait_until('a worker prefetches',
	sub { $reader->draw($generators[0], 5); tag_column($reader, 'order', 'prefetches') });
is(tag_column($reader, 'order', 'last_error'), undef, 'workers run on the new primary');

# A running standby takes over a node id that its primary has given up.
my $heir = $standby->new_standby('heir', conf => { 'idgen.node_id' => 3 }, clock => '-1h');
$heir->sql($SNOWFLAKE);
my $handed_over = new_ledger();
$reader->run(q{SELECT idgen_advance_snowflake(idgen_snowflake_floor(now() + '2 hours'))});
$handed_over->add($reader->draw('idgen_snowflake()', 100));
$standby->reconfigure('idgen.node_id' => 4);
$standby->sql($SNOWFLAKE);
$standby->wait_for_catchup($heir);
$heir->reconfigure('idgen.node_id' => 1);
$handed_over->add($heir->session->draw('idgen_snowflake()', 100));
$handed_over->is_rising('a standby goes on above the snowflakes of the node id that it takes over');

done_testing();
