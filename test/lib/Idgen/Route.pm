package Idgen::Route;

# One server's way to a coordinator, which can be cut while the others go on.
use strict;
use warnings;

use Idgen::Daemon;
use PostgreSQL::Test::Cluster;

sub new
{
	my ($class, $coordinator) = @_;
	my $port  = PostgreSQL::Test::Cluster::get_free_port();
	my $relay = Idgen::Daemon->new(
		"route-$port", 'socat',
		"TCP-LISTEN:$port,bind=127.0.0.1,reuseaddr,fork,nodelay,backlog=128",
		'TCP:127.0.0.1:' . $coordinator->port . ',nodelay'
	);
	$relay->await(sub { Idgen::Daemon::connect_to($port) });
	return bless { coordinator => $coordinator, port => $port, relay => $relay }, $class;
}

sub url
{
	my ($self, $fleet) = @_;
	return $self->{coordinator}->url_at($self->{port}, $fleet // 0);
}

# Nothing is refused and nothing arrives. What was sent meanwhile is delivered by mend, late.
sub cut
{
	my ($self) = @_;
	return $self->{relay}->signal('STOP');
}

sub mend
{
	my ($self) = @_;
	return $self->{relay}->signal('CONT');
}

1;
