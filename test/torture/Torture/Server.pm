# A server to do harm to.
package Torture::Server;

use strict;
use warnings;

use parent 'Idgen::Node';

use Carp qw(croak);
use Cwd  qw(abs_path);
use Idgen::Clock;
use Idgen::Wait qw(wait_until);
use Time::HiRes qw(time);

my %SETTINGS = (
	autovacuum                  => 'off',
	deadlock_timeout            => '100ms',
	log_checkpoints             => 'off',
	log_min_error_statement     => 'panic',
	max_wal_size                => '32MB',
	restart_after_crash         => 'on',
	wal_keep_size               => '64MB',
	wal_sender_timeout          => 0,         # steps of the clock would set these off
	wal_receiver_timeout        => 0,
	wal_retrieve_retry_interval => '10ms',
);

# The offset is the clock's, in seconds from the true time.
sub launch
{
	my ($class, $name, $offset, %settings) = @_;
	my $self = $class->create($name, conf => { %SETTINGS, %settings });
	$self->move_clock($offset);
	$self->start;
	return $self;
}

# A running base backup; the options are new_clone's.
sub copy
{
	my ($self, $name, $offset, %options) = @_;
	my $copy = $self->new_clone($name, %options, start => 0);
	$copy->move_clock($offset);
	$copy->start;
	return $copy;
}

sub discard
{
	my ($self) = @_;
	$self->crash;
	$self->clean_node;
	return;
}

# Reading the clock's file for every ID would take longer than all else.  So each process keeps the
# offset for up to a second, and for that long after a step the server's processes disagree.
sub start
{
	my ($self, %options) = @_;
	local %ENV = (%ENV, $self->{clock}->environment, FAKETIME_CACHE_DURATION => 1);
	delete $ENV{FAKETIME_NO_CACHE};
	local $ENV{LD_PRELOAD} = abs_path('build/preload/epoll.so') . " $ENV{LD_PRELOAD}";
	$self->SUPER::start(%options);
	return;
}

sub offset
{
	my ($self) = @_;
	return $self->{clock}->offset;
}

sub move_clock
{
	my ($self, $offset) = @_;
	$self->{clock} //= Idgen::Clock->new($self->basedir . '/clock');
	$self->{clock}->set_offset($offset);
	return;
}

# libfaketime falls back to the true time in silence.
sub await_clock
{
	my ($self) = @_;
	my $session = $self->session;
	wait_until(
		'the server sees its clock',
		sub {
			my $before = time;
			my $true   = $session->value('SELECT extract(epoch FROM now())') - $self->offset;
			return $true > $before - 0.0005 && $true < time + 0.0005;
		}
	);
	return;
}

sub processes
{
	my ($self, $condition) = @_;
	return $self->session->column("SELECT pid FROM pg_stat_activity WHERE $condition ORDER BY pid");
}

sub await_process
{
	my ($self, $condition) = @_;
	return wait_until(
		"a process has $condition",
		sub {
			my @found = $self->processes($condition);
			return $found[ rand @found ];
		}
	);
}

sub postmaster
{
	my ($self) = @_;
	return PostgreSQL::Test::Utils::slurp_file($self->data_dir . '/postmaster.pid') =~ s/\n.*//sr;
}

sub _children
{
	my ($self) = @_;
	my $postmaster = $self->postmaster;
	return split q{ },
	  PostgreSQL::Test::Utils::slurp_file("/proc/$postmaster/task/$postmaster/children");
}

# Signals one of this server's processes that meets a condition, and returns its pid.
sub signal
{
	my ($self, $signal, $condition) = @_;
	return wait_until(
		"SIG$signal reaches a process",
		sub {
			my $pid = $self->await_process($condition);
			return (grep { $_ == $pid } $self->_children) && kill($signal, $pid) && $pid;
		}
	);
}

# The postmaster answers a SIGKILL by ending the other processes and starting again.
sub kill_process
{
	my ($self, $condition) = @_;
	my $checkpointer = q{backend_type = 'checkpointer'};
	my $before       = $self->await_process($checkpointer);
	my $position     = $self->log_position;

	# A worker may have been leaving anyway.
	wait_until(
		'a process dies of SIGKILL',
		sub {
			my $pid = $self->signal('KILL', $condition);
			wait_until("process $pid is reaped", sub { !kill 0, $pid });
			eval { $self->session };    ## no critic (RequireCheckingReturnValueOfEval)
			return $self->log_since($position) =~ /terminated by signal 9/;
		}
	);
	wait_until(
		'the server has recovered',
		sub {
			eval { $self->processes("$checkpointer AND pid <> $before") > 0 } or 0;
		}
	);
	return;
}

sub _while_stopped
{
	my ($pids, $action) = @_;
	my $done = eval { $action->(); 1 };
	kill 'CONT', @$pids;
	croak $@ if !$done;
	return;
}

# The action must not need the server: the frozen process may hold any lock.
sub freeze_process
{
	my ($self, $condition, $action) = @_;
	return _while_stopped([ $self->signal('STOP', $condition) ], $action);
}

sub freeze
{
	my ($self, $action) = @_;
	kill 'STOP', $self->postmaster;
	my @children = $self->_children;
	kill 'STOP', @children;
	return _while_stopped([ @children, $self->postmaster ], $action);
}

1;
