# Tortures a primary and an asynchronous standby that has a slot, both with one configuration.
package Torture::Lagging;

use strict;
use warnings;

use File::Path              qw(remove_tree);
use Idgen::Wait             qw(wait_until);
use PostgreSQL::Test::Utils qw(system_or_bail);
use Time::HiRes             qw(sleep time);
use Torture::Clients;
use Torture::Run qw(one_of);
use Torture::Server;

my $CLIENTS = 6;
my $CLIENT  = "application_name = '$Torture::Clients::APPLICATION'";
my $SENDER  = q{backend_type = 'walsender'};

# Two primaries keep no order between them, so IDs must rise only within a timeline.
my $TIMELINE = q{SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int};

# The subject is a hash of name, setup and sources, as in Torture::Pair, and of settings. It must have
# the ledgers "control" and "small", which is a counter with small batches.
sub torture
{
	my (%subject) = @_;
	my $run       = Torture::Run->new($subject{name});
	my $self      = bless { servers => 0 }, __PACKAGE__;
	$self->{primary} = Torture::Server->launch(
		'server0', 0,
		wal_log_hints     => 'on',
		primary_slot_name => 'standby',
		$subject{settings}->%*
	);
	$self->{primary}->sql("CREATE TABLE work (); $subject{setup}");
	$self->_copy;

	my $clients = $self->{clients} =
	  Torture::Clients->new($run->seed, map { +{ scope => $TIMELINE, %$_ } } $subject{sources}->@*);
	$clients->point('primary', $self->{primary});
	$clients->add('primary') for 3 .. $CLIENTS;

	# These two go on while the others wait for another counter.
	$clients->add('primary', $_) for qw(control small);

	$run->inflict(
		sub {
			my ($due) = @_;
			$clients->await_progress($due, 'primary');
		},
		'fail over to a lagging standby' => sub { $self->_fail_over->clean_node; $self->_copy },
		'fail over and rewind'           => sub { $self->_rewind($self->_fail_over) },
		'fail over and crash at once'    => sub { $self->_rewind($self->_fail_over('crash')) },
		'split the brain and rewind'     => sub { $self->_rewind($self->_split) },
		'switch over'                    => sub { $self->_follow($self->_switch_over) },
		'lose the standby for a while'   => sub { $self->_lose_standby },
		'kill -9 the server'             => sub { $self->{primary}->crash; $self->_resume },
		'restart cleanly'                => sub { $self->{primary}->stop;  $self->_resume },
	);
	return $run->finish($clients);
}

sub _create_slot
{
	my ($self) = @_;
	$self->{primary}->sql(q{SELECT pg_create_physical_replication_slot('standby', true)});
	return;
}

# The promise begins once the standby has caught up.
sub _await_standby
{
	my ($self)   = @_;
	my $session  = $self->{primary}->session;
	my $position = $session->value('SELECT pg_current_wal_flush_lsn()');
	my $query    = 'SELECT count(*) FROM pg_stat_replication WHERE flush_lsn >= $1';
	wait_until('the standby catches up', sub { $session->value($query, $position) });
	return;
}

sub _copy
{
	my ($self) = @_;
	my ($primary, $name) = ($self->{primary}, 'server' . ++$self->{servers});
	$self->_create_slot;
	$self->{standby} = $primary->copy($name, $primary->offset, streaming => 1);
	remove_tree($primary->backup_dir . "/$name");
	return $self->_await_standby;
}

sub _resume
{
	my ($self) = @_;
	$self->{primary}->start;
	return $self->_await_standby;
}

# Lets the clients draw what the standby will not hear of, unless the primary makes them wait.
sub _draw_unheard
{
	my ($self)   = @_;
	my $goal     = $self->{clients}->count('small') + one_of(200, 2000, 2000);
	my $deadline = time + 0.5;
	sleep 0.01 while $self->{clients}->count('small') < $goal && time < $deadline;
	return;
}

# Half the time the standby is down, so that only its slot tells the primary of it.
sub _lag
{
	my ($self) = @_;
	my $is_down = one_of(0, 1);
	$is_down ? $self->{standby}->crash : $self->{primary}->signal('STOP', $SENDER);
	$self->_draw_unheard;
	return $is_down;
}

sub _lose_standby
{
	my ($self) = @_;
	$self->{standby}->crash;
	$self->_draw_unheard;
	$self->{standby}->start;
	return $self->_await_standby;
}

# These four return the former primary.
sub _promote
{
	my ($self,   $crash)   = @_;
	my ($former, $standby) = $self->@{qw(primary standby)};
	$standby->promote;
	if ($crash)
	{
		$standby->crash;
		$standby->start;
	}
	$self->{primary} = $standby;
	$self->{clients}->point('primary', $standby);
	return $former;
}

sub _fail_over
{
	my ($self, $crash) = @_;
	my $is_down = $self->_lag;
	$self->{primary}->crash;
	$self->{standby}->start if $is_down;
	return $self->_promote($crash);
}

# Half the clients move to the new primary, and the rest stay with the old one.
sub _split
{
	my ($self) = @_;
	$self->{primary}->signal('STOP', $SENDER);
	my $former = $self->_promote;
	$former->session->run(
		"SELECT pg_terminate_backend(pid)
		FROM (SELECT pid FROM pg_stat_activity WHERE $CLIENT LIMIT $CLIENTS / 2) moving"
	);
	$self->{primary}->await_process($CLIENT);
	$self->_draw_unheard for 1 .. 2;
	$former->crash;
	return $former;
}

sub _switch_over
{
	my ($self) = @_;
	$self->{primary}->stop;
	remove_tree($self->{primary}->data_dir . '/pg_replslot/standby');
	return $self->_promote;
}

# It comes back with its clock set back, and is the next primary.
sub _rewind
{
	my ($self, $former) = @_;
	my $primary = $self->{primary};
	$primary->sql('CHECKPOINT');
	system_or_bail(
		qw(pg_rewind --no-sync),
		'--target-pgdata=' . $former->data_dir,
		'--source-server=' . $primary->connstr('postgres')
	);
	$former->configure(port => $former->port);
	$former->move_clock($primary->offset - one_of(0, 0.1, 2, 10));
	return $self->_follow($former);
}

sub _follow
{
	my ($self, $former) = @_;
	$self->_create_slot;
	$former->enable_streaming($self->{primary});
	$former->start;
	$self->{standby} = $former;
	return $self->_await_standby;
}

1;
