package Patroni::Member;

# One Patroni and its PostgreSQL, on loopback. It reaches etcd, and the other members reach it,
# through relays that can be cut. Clients connect to it directly.
use strict;
use warnings;

use Carp       qw(croak);
use File::Temp qw(tempdir);
use HTTP::Tiny;
use Idgen::Daemon;
use Idgen::Session;
use Idgen::Wait qw(wait_until);
use JSON::PP    qw(decode_json encode_json);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);

my $HTTP = HTTP::Tiny->new(timeout => 60, no_proxy => ['127.0.0.1']);

sub free_port
{
	return PostgreSQL::Test::Cluster::get_free_port();
}

# Returns the address at which a port can be reached until the member is cut off.
sub _relay
{
	my ($self, $target) = @_;
	my $port = free_port();
	push @{ $self->{relays} },
	  Idgen::Daemon->new(
		"$self->{name}-relay",                                    'socat',
		"TCP-LISTEN:$port,bind=127.0.0.1,reuseaddr,fork,nodelay", "TCP:127.0.0.1:$target,nodelay"
	  );
	return "127.0.0.1:$port";
}

# Apart from addresses and paths, Patroni has its defaults, and PostgreSQL only these settings.
sub new
{
	my ($class, $name, $etcd_port, %settings) = @_;
	my $directory = tempdir('pXXXX', TMPDIR => 1);
	my $self      = bless { name => $name, directory => $directory }, $class;
	$self->{$_} = free_port() for qw(port api_port);
	my %configuration = (
		scope   => 'shop',
		name    => $name,
		etcd3   => { hosts => $self->_relay($etcd_port), use_proxies => JSON::PP::true },
		restapi => {
			listen          => "127.0.0.1:$self->{api_port}",
			connect_address => $self->_relay($self->{api_port})
		},
		watchdog  => { mode => 'off' },
		bootstrap => {
			dcs    => { postgresql => { parameters => \%settings } },
			initdb => [ { auth => 'trust' }, 'no-sync' ]
		},
		postgresql => {
			listen          => "127.0.0.1:$self->{port}",
			connect_address => $self->_relay($self->{port}),
			data_dir        => "$directory/data",
			pgpass          => "$directory/pgpass",
			parameters      => { unix_socket_directories => $directory },
			authentication  =>
			  { map { $_ => { username => 'postgres' } } qw(superuser replication) },
		},
	);
	append_to_file("$directory/patroni.yml", encode_json(\%configuration));
	$self->start;
	return $self;
}

sub name
{
	my ($self) = @_;
	return $self->{name};
}

sub port
{
	my ($self) = @_;
	return $self->{port};
}

sub start
{
	my ($self) = @_;
	$self->{patroni} =
	  Idgen::Daemon->new($self->{name}, 'patroni', "$self->{directory}/patroni.yml");
	return;
}

sub session
{
	my ($self) = @_;
	return Idgen::Session->new(host => '127.0.0.1', port => $self->{port}, connect_timeout => 5);
}

# Returns the answer of Patroni's REST interface, or nothing if it is a refusal.
sub ask
{
	my ($self, $path, $body) = @_;
	my $url      = "http://127.0.0.1:$self->{api_port}/$path";
	my $response = $body ? $HTTP->post($url, { content => encode_json($body) }) : $HTTP->get($url);
	return if !$response->{success};
	return $body ? $response->{content} : decode_json($response->{content});
}

sub stop_patroni
{
	my ($self) = @_;
	return $self->{patroni}->stop;
}

# As if its machine had lost power.
sub kill_all
{
	my ($self) = @_;
	$self->stop_patroni;
	my ($postmaster) = slurp_file("$self->{directory}/data/postmaster.pid") =~ /^(\d+)/
	  or croak "$self->{name} has no postmaster";
	kill 'STOP', $postmaster;
	my @children = split q{ }, slurp_file("/proc/$postmaster/task/$postmaster/children");
	kill 'KILL', @children, $postmaster;
	wait_until("$self->{name} is gone", sub { !kill 0, @children, $postmaster });
	return;
}

# Takes STOP or CONT.
sub signal_relays
{
	my ($self, $signal) = @_;
	$_->signal($signal) for @{ $self->{relays} };
	return;
}

# PostgreSQL is in another process group, and goes on.
sub signal_patroni
{
	my ($self, $signal) = @_;
	return $self->{patroni}->signal($signal);
}

1;
