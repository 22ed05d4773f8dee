# Who holds which node id, as servers fill the pool, stop, crash, freeze and are promoted.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet qw(eventually fails_with findings new_member node_of with_frozen_worker worker_of);
use Idgen::Steps qw(fails);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $TWO_NODES = 'epoch=2020-01-01, tick=1ms, time=41, node=1, sequence=12';
my $OLDER     = 'epoch=2005-01-01, tick=1ms, time=41, node=10, sequence=12';
my $DRAW      = 'idgen_snowflake()';

my $redis  = Idgen::Coordinator->new('redis');
my $ledger = new_ledger();
my ($origin, $other) =
  map { new_member($_, $redis->url, layout => $TWO_NODES, lease_ttl => '1h') } qw(origin other);

sub draw_on
{
	my (@nodes) = @_;
	$ledger->add($_->session->draw($DRAW, 1000)) for @nodes;
	return;
}

sub status_of
{
	my ($node) = @_;
	return $node->sql('SELECT node_id, node_source, lease_expires_at > now() FROM idgen_status');
}

my $id      = node_of($origin);
my $standby = $origin->new_standby('standby');
is(node_of($standby), 1 - $id, 'a standby with the settings of its primary leases another id');
draw_on($origin, $standby);
fails_with(
	$other, $DRAW, '53400',
	'every node id is leased.*all 2 node ids',
	'a full pool is an error'
);
is(status_of($other), '|lease|', 'the status then has no node id');
is(findings($other),  'error coordinator_error idgen.coordinator', 'and the check an error');
$other->stop;

$standby->promote;
is(node_of($standby), 1 - $id, 'a promoted standby keeps its lease');
draw_on($origin, $standby);
$origin->crash;
$origin->start;
is(node_of($origin), $id, 'in a full pool, a server that crashed has its id back at once');
draw_on($origin);

$standby->stop;
$other->start;
is(node_of($other), 1 - $id, 'the id of a server that has stopped is used again at once');
draw_on($other);
kill 'TERM', my $worker = worker_of($other);
wait_until('the worker has left', sub { !kill 0, $worker });
is(node_of($other), 1 - $id, 'a worker that is ended is replaced');

$other->reconfigure('idgen.node_id' => $id);
fails_with(
	$other, $DRAW, '55006',
	'another server holds this node id',
	'a set id is refused while it is held'
);
$other->reconfigure('idgen.node_id' => 1 - $id);
is(
	node_of($other) . q{, } . status_of($other),
	join(q{, }, 1 - $id, 1 - $id) . '|setting|t',
	'and claimed if it is free'
);
$other->reconfigure('idgen.node_id' => q{}, 'idgen.layout' => 'twitter');
fails_with($other, $DRAW, '55000', "layout differs from the fleet's", 'another layout is refused');
$origin->backup('before');
my $ahead = $origin->sql("SELECT $DRAW + (86400000::bigint << 13)");
$origin->sql("SELECT idgen_advance_snowflake($ahead)");
cmp_ok($origin->sql("SELECT $DRAW"),
	'>', $ahead, 'a lease follows snowflakes that are advanced beyond its end');
draw_on($origin);
$ledger->is_unique('no snowflake was repeated');

# A restore in place that leaves untouched the files by which it would show.
$other->stop;
unlink map { $origin->backup_dir . "/before/idgen.$_" } qw(fleet incarnation);
$ledger->add($origin->session->draw($DRAW, 20_000));
for my $end (qw(stop crash))
{
	$origin->$end;
	system_or_bail('find', $origin->data_dir,
		qw(-type f ! -name idgen.fleet ! -name idgen.incarnation -delete));
	system_or_bail('cp', '-a', $origin->backup_dir . '/before/.', $origin->data_dir);
	$origin->start;
	$origin->sql("SELECT idgen_advance_snowflake($ahead)");
	$ledger->add($origin->session->draw($DRAW, 20_000));
	$ledger->is_unique("nor after a $end and a restore in place, with its older marks");
}
$origin->stop;

# Both want node 0. The first one's IDs are an hour ahead of the second one's clock.
my %RIVAL = (node_id => 0, lease_ttl => '1s');
my $first = new_member('first', $redis->url(1), %RIVAL, clock => '+1h');
$first->sql(
	qq{CREATE TABLE stop (); CREATE FUNCTION until_refused() RETURNS SETOF bigint LANGUAGE plpgsql AS \$\$
	BEGIN
		WHILE NOT EXISTS (TABLE stop) LOOP RETURN NEXT $DRAW; PERFORM pg_sleep(0.001); END LOOP;
	EXCEPTION WHEN object_in_use OR system_error THEN NULL;
	END\$\$}
);
$ledger = new_ledger();
$ledger->add(eventually($first, $DRAW));

$first->stop;
$redis->wipe;
$first->start;
$ledger->add(eventually($first, $DRAW));
like(
	$first->log_since(0),
	qr/may have lost its leases.*leased node id 0/s,
	'a coordinator that has lost its leases grants none at first, and then resumes unaided'
);

$first->reconfigure('idgen.layout' => $OLDER);
$first->wait_for(q{SELECT coordinator_error ~ 'layout differs' FROM idgen_status});
$redis->command(qw(-n 1 DEL idgen:fleet));
$ledger->add(eventually($first, $DRAW));
$ledger->is_rising("a fleet takes a new layout once its record is deleted");

my $second = new_member('second', $redis->url(1), %RIVAL, lease_ttl => '1h', layout => $OLDER);

my $holder = $first->session;
my @later;
$holder->start('SELECT until_refused()');
with_frozen_worker(
	$first,
	sub {
		@later = (eventually($second, $DRAW), $second->session->draw($DRAW, 1000));
		is(status_of($first), '0|setting|',
			'a holder whose renewals are frozen knows that its lease has run out');
		$first->sql('INSERT INTO stop DEFAULT VALUES');
	}
);
$ledger->add($holder->finish, @later);
$ledger->is_rising(
	'it stops before the next holder starts, which starts above it despite its clock');
fails_with($first, $DRAW, '55006', 'another server holds', 'and stays stopped when it thaws');
$second->stop;
$ledger->add(eventually($first, $DRAW));
$ledger->is_rising('until the id is free again');
$first->stop;

my $IS_AHEAD = "(idgen_snowflake_decode($DRAW)).created_at > now() + interval '1 hour'";
my $hasty    = new_member('hasty', $redis->url(2), node_id => 0, lease_ttl => '1h');
my $heir     = new_member('heir',  $redis->url(2), node_id => 1, lease_ttl => '1h');
eventually($hasty, "idgen_advance_snowflake($DRAW + (86400000::bigint << 22))");
is(eventually($hasty, $IS_AHEAD), 't', 'a lease reaches a day ahead');
$hasty->sql('SELECT idgen_reset_snowflake()');
$hasty->restart;
is(eventually($hasty, $IS_AHEAD), 'f', 'a reset and a clean restart bring its holder back');
$hasty->stop;
$heir->reconfigure('idgen.node_id' => 0);
is(node_of($heir) . eventually($heir, $IS_AHEAD), '0f', 'and the next holder of the id too');

done_testing();
