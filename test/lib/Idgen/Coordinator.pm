package Idgen::Coordinator;

# A real coordinator on loopback: "redis", "zookeeper", "mysql" or "postgresql". Each kind is a
# subclass. So are "sentinel" and "pgbouncer", which can fail over.
#
#   my $redis = Idgen::Coordinator->new('redis');
#   my $route = $redis->route;
#   my $node  = new_node('a', conf => { 'idgen.coordinator' => $route->url });
#   $route->cut; $route->mend;       one server's way to it goes silent
#   $redis->freeze; $redis->thaw;    it answers nobody
#   $redis->stop; $redis->start;     kill -9, keeping its data
#   $redis->wipe;                    it loses everything, and runs on
#   $redis->record('node.7');        a record of fleet 0 as "number text", read by the server's own client
use strict;
use warnings;

use File::Temp qw(tempdir);
use Idgen::Route;
use Module::Load qw(load);
use PostgreSQL::Test::Cluster;

our @KINDS = qw(postgresql mysql redis zookeeper);

# Returns it running. Each subclass lists its options.
sub new
{
	my ($class, $kind, %options) = @_;
	my $subclass = "${class}::" . ucfirst $kind;
	load $subclass;
	my $self = bless {
		%options,
		kind      => $kind,
		directory => tempdir('cXXXX', TMPDIR => 1),
		port      => PostgreSQL::Test::Cluster::get_free_port(),
	}, $subclass;
	$self->init;
	$self->start;
	return $self;
}

sub kind
{
	my ($self) = @_;
	return $self->{kind};
}

sub port
{
	my ($self) = @_;
	return $self->{port};
}

# Fleets with different numbers, from 0 to 63, share nothing at one coordinator.
sub url
{
	my ($self, $fleet) = @_;
	return $self->url_at($self->port, $fleet // 0);
}

sub route
{
	my ($self) = @_;
	return Idgen::Route->new($self);
}

# A kind that is not one Idgen::Daemon overrides these two.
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

sub freeze
{
	my ($self) = @_;
	kill 'STOP', $self->pids;
	return;
}

sub thaw
{
	my ($self) = @_;
	kill 'CONT', $self->pids;
	return;
}

1;
