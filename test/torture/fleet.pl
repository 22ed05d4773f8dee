# Four servers share a coordinator, and no ID is repeated among them, whatever is done to any of it.
# TORTURE_COORDINATOR names its kind, as Idgen::Coordinator does. The kind "forgetful" is a
# Redis that syncs nothing, and comes back from a snapshot or empty.
use strict;
use warnings;

use lib 'test/torture';
use Idgen::Coordinator;
use Idgen::Fleet qw(with_frozen_worker worker_of);
use Test::More;
use Time::HiRes      qw(sleep);
use Torture::Clients qw(snowflakes tag);
use Torture::Run     qw(one_of);
use Torture::Server;

# With as many node ids as servers, a newcomer can only get one that another has just used. With so
# short a sequence every tick is filled, so two holders that overlap in time do repeat an ID.
my $LAYOUT = 'epoch=2020-01-01, tick=1ms, time=41, node=2, sequence=4';
my $TTL    = 1;
my @SKEWS  = (-2, -0.3, 0.5, 3);
my @LONGER = (1,  1,    5, 3600);  # the lease that each asks for; the first server founds the fleet
my $SETUP  = q{
	CREATE EXTENSION idgen;
	CREATE TABLE work ();
	SELECT idgen_create_segment('growing', shared_as => 'growing');
	SELECT idgen_create_segment('small', step => 40, max_step => 40, shared_as => 'small');
	SELECT idgen_create_segment('ticket', step => 1, max_step => 1, prefetch => 1, shared_as => 'ticket');};

# The coordinator is out of reach, or a newcomer waits for the id of a server that is cut off.
my @EXPECTED_ERRORS = (qr/^58000 .*could not use the coordinator/, qr/^53400 .*every node id/);

my $kind = $ENV{TORTURE_COORDINATOR} // 'postgresql';
my $run  = Torture::Run->new("a fleet on $kind");
my $coordinator =
  $kind eq 'forgetful'
  ? Idgen::Coordinator->new('redis', arguments => [qw(--appendonly no)])
  : Idgen::Coordinator->new($kind);

# Whenever the coordinator may have lost writes, no node id is granted for one lease.
push @EXPECTED_ERRORS, qr/^55000 .*lost its leases/, qr/^58000 .*may have lost writes/;

# IDs rise within each server, and those of the ticket tag in the whole fleet.
my @own_order = (scope => q{SELECT ltrim(current_setting('cluster_name'), 'server')});
my $clients   = Torture::Clients->new(
	$run->seed,
	snowflakes('idgen_snowflake()', 200, @own_order),
	tag('growing', 1000, @own_order),
	tag('small',   20,   @own_order),
	tag('ticket',  2)
);

# A place has a route to the coordinator, clients, and a server unless it is the spare one.
my @places  = map { { name => "place$_", route => $coordinator->route } } 0 .. @SKEWS;
my $spare   = pop @places;
my $servers = 0;

sub occupy
{
	my ($place, $server) = @_;
	$place->{server} = $server;
	$clients->point($place->{name}, $server);
	return if $place->{has_clients}++;

	# Apart, so that a client that waits for a batch does not hold up the snowflakes.
	$clients->add($place->{name}, $_) for 'snowflake', 'growing';
	$clients->add($place->{name}, 'small', 'ticket');
	return;
}

# Each way to cut a server off lasts while an action runs.
my %ISOLATE = (
	'freeze a server'       => sub { $_[0]{server}->freeze($_[1]) },
	'freeze a lease worker' => sub { with_frozen_worker($_[0]{server}, $_[1]) },
	'cut a route'           => sub { $_[0]{route}->cut; $_[1]->(); $_[0]{route}->mend },
);

# A route does not lead past the sentinels.
delete $ISOLATE{'cut a route'} if $kind eq 'sentinel';

sub outage
{
	my $seconds = $TTL * one_of(0.3, 0.9, 1.5);
	return sub { sleep $seconds };
}

# A clone takes the node id of a server that is cut off, and then that server comes back.
sub supplant
{
	my ($isolate) = @_;
	my $index     = int rand @places;
	my $victim    = $places[$index];
	my $origin    = one_of($victim, one_of(@places))->{server};
	my $offset    = $victim->{server}->offset + one_of(-60, -1, 0, 1);
	my $mode      = one_of('fast', 'immediate');
	my %settings  = ('idgen.coordinator' => $spare->{route}->url);

	occupy($spare, $origin->copy('server' . ++$servers, $offset, conf => \%settings));
	$isolate->($victim, sub { $clients->await_progress(0, $spare->{name}); sleep $TTL / 2 });
	sleep $TTL / 2;
	$victim->{server}->stop($mode);
	$victim->{server}->clean_node;
	($places[$index], $spare) = ($spare, $victim);
	return;
}

sub restart
{
	my ($stop) = @_;
	my $server = one_of(@places)->{server};
	my $step   = one_of(-10, -1, 0, 1);
	$server->$stop;
	$server->move_clock($server->offset + $step);
	$server->start;
	return;
}

sub step_clock
{
	my $server = one_of(@places)->{server};
	$server->move_clock($server->offset + one_of(-60, -2, -0.1, 0.1, 2, 60));
	$server->await_clock;
	return;
}

sub take_away_coordinator
{
	my ($away, $back) = @_;
	my $outage = outage();
	$coordinator->$away;
	$outage->();
	$coordinator->$back;
	return;
}

sub isolations
{
	my ($name) = @_;
	return (
		$name                       => sub { $ISOLATE{$name}->(one_of(@places), outage()) },
		"$name, and clone a server" => sub { supplant($ISOLATE{$name}) },
	);
}

sub restart_sentinel
{
	my $sentinel = one_of($coordinator->sentinels);
	$sentinel->{daemon}->stop;
	outage()->();
	$coordinator->start_sentinel($sentinel);
	return $coordinator->await_whole;
}

# The primary shows commits that its standby never gets.
sub fail_over_without_standby
{
	$coordinator->standby->stop('immediate');
	for (1 .. 10)
	{
		sleep $TTL / 10;
		$coordinator->cancel_waits;
	}
	return $coordinator->fail_over(1);
}

# It runs on for a while after an optional snapshot, and then loses all that came after the last.
sub forget
{
	my ($saves) = @_;
	$coordinator->command('SAVE') if $saves;
	outage()->();
	return take_away_coordinator('stop', 'start');
}

# The standby is asynchronous for a while, misses those commits, and is promoted.
sub fail_over_to_absent_standby
{
	$coordinator->node->reconfigure(synchronous_standby_names => q{});
	$coordinator->standby->stop('immediate');
	outage()->();
	return $coordinator->fail_over(1);
}

sub coordinator_faults
{
	return (
		'restart from a new snapshot'  => sub { forget(1) },
		'restart from an old snapshot' => sub { forget(0) },
		'lose all records'             => sub { $coordinator->wipe },
	) if $kind eq 'forgetful';
	return (
		'kill -9 the primary'         => sub { $coordinator->fail_over('stop',   'start') },
		'freeze the primary'          => sub { $coordinator->fail_over('freeze', 'thaw') },
		'have two primaries'          => sub { $coordinator->switch_over },
		'promote a replica that lags' => sub { $coordinator->fail_over_to_laggard(outage()) },
		'kill -9 a sentinel'          => \&restart_sentinel,
	) if $kind eq 'sentinel';
	return (
		'kill -9 the coordinator' => sub { take_away_coordinator('stop',   'start') },
		'freeze the coordinator'  => sub { take_away_coordinator('freeze', 'thaw') },
		$kind eq 'pgbouncer'
		? (
			'fail over'                       => sub { $coordinator->fail_over },
			'cancel waits, and fail over'     => \&fail_over_without_standby,
			'promote a standby that was away' => \&fail_over_to_absent_standby
		  )
		: ()
	);
}

for my $index (keys @places)
{
	my $server = Torture::Server->launch(
		'server' . ++$servers, $SKEWS[$index],
		'idgen.coordinator' => $places[$index]{route}->url,
		'idgen.layout'      => $LAYOUT,
		'idgen.lease_ttl'   => $TTL * $LONGER[$index] . 's',
	);
	$server->sql($SETUP);
	$server->sql('SELECT idgen_snowflake()') if !$index;
	$places[$index]{server} = $server;
}
occupy($_, $_->{server}) for @places;

$run->inflict(
	sub {
		$clients->await_progress($_[0], map { $_->{name} } @places);
	},
	(map { isolations($_) } sort keys %ISOLATE),
	'kill -9 a server'         => sub { restart('crash') },
	'restart a server'         => sub { restart('stop') },
	'terminate a lease worker' => sub { kill 'TERM', worker_of(one_of(@places)->{server}) },
	'step a clock'             => \&step_clock,
	coordinator_faults(),
);
Torture::Run::promises_hold($run->finish($clients, @EXPECTED_ERRORS));
done_testing;
