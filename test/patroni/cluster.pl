# Three members under Patroni, with its defaults and nothing set for idgen, repeat no ID whichever way
# the primary changes. Clients write to every member that lets them.
use strict;
use warnings;

use lib 'test/patroni/lib';

use File::Temp qw(tempdir);
use Idgen::Daemon;
use Idgen::Test;
use Idgen::Writer;
use List::Util qw(first);
use Patroni::Member;
use Patroni::Orders qw($CREATE $INSERT);
use Test::More;

my ($client_port, $peer_port) = map { Patroni::Member::free_port() } 1 .. 2;
my ($client_url, $peer_url) = map { "http://127.0.0.1:$_" } $client_port, $peer_port;
my $etcd = Idgen::Daemon->new(
	'etcd', 'etcd',
	'--data-dir'                    => tempdir('eXXXX', TMPDIR => 1),
	'--listen-client-urls'          => $client_url,
	'--advertise-client-urls'       => $client_url,
	'--listen-peer-urls'            => $peer_url,
	'--initial-advertise-peer-urls' => $peer_url,
	'--initial-cluster'             => "default=$peer_url",
);
$etcd->await(sub { Idgen::Daemon::connect_to($client_port) });
my @members = map { Patroni::Member->new($_, $client_port) } qw(one two three);

# The primary among the others.
sub await_primary
{
	my ($former) = @_;
	my @others = grep { $_ != ($former // 0) } @members;
	return wait_until(
		'a member is the primary',
		sub {
			first { $_->ask('primary') } @others;
		}
	);
}

# The standbys stream on the primary's timeline, and have all that it has written until now.
sub await_standbys
{
	my ($primary) = @_;
	my $session   = $primary->session;
	my $position  = $session->value('SELECT pg_current_wal_lsn()');
	my $ready     = q{SELECT count(*) FROM pg_stat_replication
		WHERE state = 'streaming' AND replay_lsn >= $1 AND application_name <> 'pg_basebackup'};
	my $copying = q{SELECT count(*) FROM pg_stat_progress_basebackup WHERE phase ~ 'checkpoint'};
	wait_until(
		'both standbys stream',
		sub {
			# A new copy begins with a spread checkpoint, which would take minutes.
			$session->run('CHECKPOINT') if $session->value($copying);
			return $session->value($ready, $position) == 2;
		}
	);
	for my $standby (grep { $_ != $primary } @members)
	{
		wait_until('Patroni knows it', sub { $standby->ask('replica') });
	}
	return;
}

# By default Patroni does not rewind, so a former primary that lost rows is copied afresh.
sub rejoin
{
	my ($former, $primary) = @_;
	wait_until('it is copied afresh', sub { $former->ask('reinitialize', { force => \1 }) });
	await_standbys($primary);
	return;
}

my $primary = await_primary();
$primary->session->run($CREATE);
await_standbys($primary);

my %writer =
  map { $_->name => Idgen::Writer->new($INSERT, host => '127.0.0.1', port => $_->port) } @members;
my $orders = Patroni::Orders->new(values %writer);

sub write_on
{
	my ($member, $rows) = @_;
	return $writer{ $member->name }->await_rows($rows // 5000);
}

sub node_id_of
{
	my ($member) = @_;
	return $member->session->value('SELECT (idgen_snowflake_decode(idgen_snowflake())).node_id');
}

# Runs a fault that returns the next primary, and then lets the clients write there.
sub change_primary
{
	my ($name, $fault, %expect) = @_;
	my $former = $primary;
	write_on($former);
	my $node_id = node_id_of($former);
	my $before  = $writer{ $former->name }->rows;
	$primary = $fault->($former);

	# As many as the former primary can have taken with it, so that a repeat has room to show.
	write_on($primary, $expect{loss} ? 2000 + $writer{ $former->name }->rows - $before : 2000);
	$orders->judge($name, %expect);
	isnt(node_id_of($primary), $node_id, "$name: the new primary has another node id");
	return $former;
}

my $former = change_primary(
	'lag, and then a kill',
	sub {
		my ($victim) = @_;
		kill 'STOP', $victim->session->column('SELECT pid FROM pg_stat_replication');
		write_on($victim, 3000);
		$victim->kill_all;
		return await_primary($victim);
	},
	loss => 1
);
$former->start;
rejoin($former, $primary);

$former = change_primary(
	'a partition',
	sub {
		my ($victim) = @_;
		$victim->signal_relays('STOP');
		return await_primary($victim);
	},
	loss => 1
);
$former->signal_relays('CONT');
rejoin($former, $primary);

# Its Patroni hangs, and so cannot demote it.
$former = change_primary(
	'a partition that leaves two primaries',
	sub {
		my ($victim) = @_;
		$victim->signal_patroni('STOP');
		$victim->signal_relays('STOP');
		my $next = await_primary($victim);
		write_on($_) for $next, $victim;

		# If it were thawed, it could take the leader's key back from the new primary.
		$victim->stop_patroni;
		$victim->signal_relays('CONT');
		$victim->start;
		wait_until('it steps down',
			sub { (($victim->ask('patroni') // {})->{role} // q{}) eq 'replica' });
		return $next;
	},
	loss => 1
);
rejoin($former, $primary);

# The old primary never hears of the other timeline, and goes on as if nothing had happened.
{
	my $discarded = first { $_ != $primary } @members;
	$discarded->signal_patroni('STOP');
	$discarded->session->run('SELECT pg_promote()');
	write_on($_) for $discarded, $primary;
	$discarded->kill_all;
	write_on($primary, 20_000);
	$orders->judge('a failover that is undone', loss => 1);
	$discarded->start;
	rejoin($discarded, $primary);
}

for my $name ('a planned switchover', 'and back')
{
	my $candidate = $former;
	$former = change_primary(
		$name,
		sub {
			my ($leader) = @_;
			my %request = (leader => $leader->name, candidate => $candidate->name);
			wait_until('Patroni switches over',
				sub { $candidate->ask('primary') || $leader->ask('switchover', \%request) });
			return await_primary($leader);
		}
	);
	await_standbys($primary);
}

is_deeply([ $primary->session->column(q{SELECT code FROM idgen_check() WHERE severity = 'error'}) ],
	[], 'the health check finds no error at the end');
$_->stop     for values %writer;
$_->kill_all for @members;
done_testing();
