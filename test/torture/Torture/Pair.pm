# Tortures a primary and its synchronous standby.  What draws the IDs is the subject's business.
package Torture::Pair;

use strict;
use warnings;

use Carp        qw(croak);
use Idgen::Wait qw(wait_until);
use Time::HiRes qw(sleep);
use Torture::Clients;
use Torture::Run qw(one_of);
use Torture::Sequence;
use Torture::Server;

our $CLIENT = "application_name = '$Torture::Clients::APPLICATION'";

my $CLIENTS = 6;

# The subject is a hash of
#   name, setup   what to call it, and the SQL that creates it
#   sources       see Torture::Clients
#   worker        the condition on pg_stat_activity for a process that reserves IDs
#   alteration    a function that returns SQL to alter a generator
#   moved         the call that draws from the sequence "moved"; see Torture::Sequence
#   share         the fraction of the run's IDs to draw
sub torture
{
	my (%subject) = @_;
	my $run       = Torture::Run->new($subject{name});
	my $self      = bless { %subject, servers => 0, latest => 0 }, __PACKAGE__;
	$self->{primary} = Torture::Server->launch('server0', 0);
	$self->{primary}->sql("CREATE TABLE work (); CREATE SEQUENCE moved; $subject{setup}");
	$self->{primary}->reconfigure(synchronous_standby_names => q{*});
	$self->_add_standby(1);

	my $moved   = Torture::Sequence->new($subject{moved});
	my $clients = $self->{clients} =
	  Torture::Clients->new($run->seed, $subject{sources}->@*, $moved->source);
	$clients->point('primary', $self->{primary});
	$clients->add('primary') for 1 .. $CLIENTS;

	$run->inflict(
		sub {
			my ($due) = @_;
			$clients->await_progress($due * $subject{share}, 'primary');
		},
		'kill -9 the server' => sub { $self->_crash },
		'kill -9 a backend'  => sub { $self->{primary}->kill_process($CLIENT) },
		'kill -9 a worker'   => sub { $self->{primary}->kill_process($subject{worker}) },
		'terminate a worker' => sub { $self->{primary}->signal('TERM', $subject{worker}) },
		'freeze a worker'    => sub { $self->_freeze($subject{worker}) },
		'freeze a backend'   => sub { $self->_freeze($CLIENT) },
		'cancel waits'       => sub {
			$self->{standby}->freeze(sub { $self->_cancel });
		},
		'step the clock back'         => sub { $self->_step_back },
		'step the clock forward'      => sub { $self->_step_forward },
		'restart with the clock back' => sub { $self->_crash(one_of(0.1, 2, 10, 3600)) },
		'alter a generator'           => sub { $self->_alter },
		'promote a slow standby'      =>
		  sub { $self->_promote; $moved->follow_jump($self->{primary}->session) },
		'restart cleanly'      => sub { $self->{primary}->restart },
		'move a sequence'      => sub { $moved->move($self->{primary}->session, $clients) },
		'mix in plain nextval' => sub { $moved->mix($self->{primary}->session, $clients) },
	);
	return $run->finish($clients);
}

# It inherits the setting that makes it wait for a standby of its own, once it is promoted.
sub _add_standby
{
	my ($self, $slow_by) = @_;
	my $primary = $self->{primary};
	$self->{standby} = $primary->copy(
		'server' . ++$self->{servers}, $primary->offset - $slow_by,
		streaming => 1,
		conf      => { synchronous_standby_names => q{*} }
	);
	return;
}

sub _crash
{
	my ($self, $clock_back) = @_;
	$clock_back //= 0;
	my $primary = $self->{primary};
	$primary->crash;
	$primary->move_clock($primary->offset - $clock_back);
	$primary->start;
	return;
}

sub _freeze
{
	my ($self, $condition) = @_;
	my $seconds = 0.02 + rand 0.3;
	$self->{primary}->freeze_process($condition, sub { sleep $seconds });
	return;
}

# With the standby away, the clients pile up behind it.
sub _cancel
{
	my ($self) = @_;
	my $session = $self->{primary}->session;
	$self->{primary}->await_process("$CLIENT AND state = 'active' AND wait_event_type <> 'Client'");
	for (1 .. 5)
	{
		sleep 0.02;
		$session->run("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE $CLIENT");
	}
	return;
}

sub _step_back
{
	my ($self) = @_;
	my $primary = $self->{primary};
	$primary->move_clock($primary->offset - one_of(0.001, 0.1, 2, 10, 3600));
	$primary->await_clock;
	return;
}

# Beyond every earlier clock, or IDs would be ahead of it for the rest of the run.  The largest
# step is more than idgen.max_clock_jump.
sub _step_forward
{
	my ($self) = @_;
	$self->{latest} += one_of(0.001, 5, 5, 60, 100_000);
	$self->{primary}->move_clock($self->{latest});
	$self->{primary}->await_clock;
	return;
}

sub _alter
{
	my ($self)  = @_;
	my $session = $self->{primary}->session;
	my @plans   = map { [ $self->{alteration}->(), $_ ] } 'COMMIT', 'ROLLBACK', 'PREPARE';
	my $verdict = one_of('COMMIT', 'ROLLBACK');
	for my $plan (@plans)
	{
		my ($sql, $end) = @$plan;
		wait_until(
			'an alter goes through',
			sub {
				my $error = $session->error("BEGIN; $sql");
				return 1                        if $error->{sqlstate} eq '00000';
				croak "$sql: $error->{message}" if $error->{sqlstate} ne '40P01';
				return $session->run('ROLLBACK');
			}
		);
		sleep 0.01;
		$session->run($_)
		  for $end eq 'PREPARE'
		  ? (q{PREPARE TRANSACTION 'alter'}, "$verdict PREPARED 'alter'")
		  : $end;
	}
	return;
}

# Half the time the standby dies first, so that whatever the primary issues after that, with its
# waits cancelled, is unknown to its successor.
sub _promote
{
	my ($self) = @_;
	my ($primary, $standby) = $self->@{qw(primary standby)};
	my $slow_by = one_of(0.1, 2, 10, 3600);
	my $cut_off = $self->{servers} % 2;
	if ($cut_off)
	{
		$standby->crash;
		$self->_cancel;
	}
	$primary->discard;
	$standby->move_clock($primary->offset - $slow_by);
	$standby->start if $cut_off;
	$standby->promote;

	$self->{primary} = $standby;
	$self->{clients}->point('primary', $standby);
	$self->_add_standby($slow_by);
	return;
}

1;
