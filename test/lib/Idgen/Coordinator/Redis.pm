package Idgen::Coordinator::Redis;

# Options: arguments => [more of redis-server's]. It is durable unless they say otherwise.
use strict;
use warnings;

use parent 'Idgen::Coordinator';

use Idgen::Daemon;
use IPC::Run qw(run);

sub init
{
	return;
}

sub socket_path
{
	my ($self) = @_;
	return "$self->{directory}/redis.sock";
}

sub url_at
{
	my ($self, $port, $fleet) = @_;
	return "redis://127.0.0.1:$port/$fleet";
}

sub start
{
	my ($self) = @_;
	$self->{daemon} = Idgen::Daemon->new(
		"redis-$self->{port}", 'redis-server',
		'--bind'        => '127.0.0.1',
		'--port'        => $self->{port},
		'--unixsocket'  => $self->socket_path,
		'--dir'         => $self->{directory},
		'--databases'   => 64,
		'--appendonly'  => 'yes',
		'--appendfsync' => 'always',
		@{ $self->{arguments} // [] }
	);
	$self->{daemon}->await(sub { $self->command('PING') =~ /PONG|NOAUTH/ });
	return;
}

sub stop
{
	my ($self) = @_;
	return $self->{daemon}->stop;
}

sub pids
{
	my ($self) = @_;
	return $self->{daemon}->pid;
}

sub wipe
{
	my ($self) = @_;
	$self->command('FLUSHALL');
	return;
}

sub record
{
	my ($self, $key) = @_;
	return $self->command('HMGET', "idgen:$key", 'number', 'text') =~ tr/\n/ /r;
}

# Returns what redis-cli prints for these arguments.
sub command
{
	my ($self, @arguments) = @_;
	run [ 'redis-cli', '-s', $self->socket_path, @arguments ], \undef, '>&', \my $output;
	return $output =~ s/\n\z//r;
}

1;
