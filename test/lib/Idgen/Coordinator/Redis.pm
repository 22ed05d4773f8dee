package Idgen::Coordinator::Redis;

# Options: arguments => [more of redis-server's]. It is durable unless they say otherwise.
# tls => certificates, which its port then demands. IDGEN_VALKEY, a prefix, makes it Valkey.
use strict;
use warnings;

use parent 'Idgen::Coordinator';

use Idgen::Daemon;
use Idgen::Wait qw(wait_until);
use IPC::Run    qw(run);

# "server", "sentinel" or "cli".
sub program
{
	my ($name) = @_;
	return $ENV{IDGEN_VALKEY} ? "$ENV{IDGEN_VALKEY}/bin/valkey-$name" : "redis-$name";
}

# The arguments by which a server or a sentinel listens on a port.
sub listening
{
	my ($port, $tls) = @_;
	return ('--port' => $port) if !$tls;
	return (
		qw(--port 0 --tls-replication yes),
		'--tls-port'         => $port,
		'--tls-ca-cert-file' => $tls->{ca},
		map { ("--tls-$_-file" => $tls->{$_}) } qw(cert key)
	);
}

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
	my ($self, @arguments) = @_;
	$self->{daemon} = Idgen::Daemon->new(
		"redis-$self->{port}", program('server'), listening($self->{port}, $self->{tls}),
		'--bind'                     => '127.0.0.1',
		'--repl-diskless-sync-delay' => 0,
		'--unixsocket'               => $self->socket_path,
		'--dir'                      => $self->{directory},
		'--databases'                => 64,
		'--appendonly'               => 'yes',
		'--appendfsync'              => 'always',
		@{ $self->{arguments} // [] }, @arguments
	);
	$self->{daemon}->await(sub { $self->command('PING') =~ /PONG|NOAUTH|MASTERDOWN/ });
	return;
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

# The number of replicas that follow it.
sub attached
{
	my ($self) = @_;
	return scalar(() = $self->command(qw(INFO replication)) =~ /state=online/g);
}

sub follow
{
	my ($self, $primary) = @_;
	my $port = $self->port;
	$self->command(qw(CONFIG SET masterauth), q{});
	$self->command(qw(REPLICAOF 127.0.0.1),   $primary->port);
	wait_until(
		'the replica follows',
		sub {
			$self->command(qw(INFO replication)) =~ /master_link_status:up/
			  && $primary->command(qw(INFO replication)) =~ /port=$port,state=online/;
		}
	);
	return;
}

# It stays a replica, but cannot connect again, since its primary takes no password.
sub detach_from
{
	my ($self, $primary) = @_;
	my $port = $self->port;
	$self->command(qw(CONFIG SET masterauth wrong));
	$self->command(qw(CLIENT KILL TYPE master));
	wait_until('the replica is gone',
		sub { $primary->command(qw(INFO replication)) !~ /port=$port,/ });
	return;
}

# Returns what redis-cli prints for these arguments.
sub command
{
	my ($self, @arguments) = @_;
	run [ program('cli'), '-s', $self->socket_path, @arguments ], \undef, '>&', \my $output;
	return $output =~ s/\n\z//r;
}

1;
