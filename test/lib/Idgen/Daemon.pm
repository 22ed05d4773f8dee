package Idgen::Daemon;

# A program that runs in a process group of its own, until it is stopped or the test ends.
use strict;
use warnings;

use Carp        qw(croak);
use Idgen::Wait qw(wait_until);
use IO::Socket::INET;
use POSIX qw(WNOHANG _exit setpgid);

my %owner_of;

sub new
{
	my ($class, $name, @command) = @_;
	my $log = ($ENV{TESTLOGDIR} // "$ENV{IDGEN_OUTPUT}/log") . "/$name.log";
	my $pid = fork // croak "could not fork: $!";
	if ($pid == 0)
	{
		setpgid(0, 0);
		open STDIN,  '<',  '/dev/null' or _exit(1);
		open STDOUT, '>>', $log        or _exit(1);
		open STDERR, '>&', \*STDOUT    or _exit(1);

		# A test that is killed runs no END block.
		exec 'setpriv', '--pdeathsig=KILL', @command or _exit(1);
	}
	setpgid($pid, $pid);
	$owner_of{$pid} = $$;
	return bless { pid => $pid, name => $name }, $class;
}

sub pid
{
	my ($self) = @_;
	return $self->{pid};
}

sub signal
{
	my ($self, $signal) = @_;
	kill "-$signal", $self->{pid};
	return;
}

sub stop
{
	my ($self) = @_;
	return if !delete $owner_of{ $self->{pid} };
	$self->signal('KILL');
	waitpid $self->{pid}, 0;
	return;
}

# Waits until the condition holds, and dies at once if the program does.
sub await
{
	my ($self, $condition) = @_;
	return wait_until(
		"$self->{name} is ready",
		sub {
			croak "$self->{name} has ended: see its log" if waitpid $self->{pid}, WNOHANG;
			return $condition->();
		}
	);
}

sub connect_to
{
	my ($port) = @_;
	return IO::Socket::INET->new(PeerAddr => "127.0.0.1:$port", Timeout => 5);
}

END
{
	kill '-KILL', grep { $owner_of{$_} == $$ } keys %owner_of;
}

1;
