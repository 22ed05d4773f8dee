package Idgen::Coordinator::Zookeeper;

# Options: members => 3 for an ensemble, whose members are numbered from 1. A route leads to the first.
use strict;
use warnings;

use parent 'Idgen::Coordinator';

use Carp       qw(croak);
use File::Path qw(remove_tree);
use Idgen::Daemon;
use Idgen::Wait qw(wait_until);
use IO::Select;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(append_to_file);

sub members
{
	my ($self) = @_;
	return 1 .. ($self->{members} // 1);
}

sub init
{
	my ($self) = @_;
	my $port   = \&PostgreSQL::Test::Cluster::get_free_port;
	my @peers  = map { "server.$_=127.0.0.1:" . $port->() . q{:} . $port->() } $self->members;
	for my $member ($self->members)
	{
		my $directory = "$self->{directory}/$member";
		$self->{ports}{$member} = $member == 1 ? $self->{port} : $port->();
		mkdir $directory;
		append_to_file("$directory/myid", $member);
		append_to_file(
			"$directory/zoo.cfg",
			join "\n",
			"dataDir=$directory",
			"clientPort=$self->{ports}{$member}",
			qw(clientPortAddress=127.0.0.1 tickTime=200 initLimit=100 syncLimit=25 maxClientCnxns=0),
			qw(admin.enableServer=false 4lw.commands.whitelist=srvr,dump preAllocSize=1024),
			@peers > 1 ? (@peers, 'maxSessionTimeout=2000') : (),
			q{}
		);
	}
	return;
}

sub url_at
{
	my ($self, $port, $fleet) = @_;
	my @ports = $port == $self->{port} ? @{ $self->{ports} }{ $self->members } : $port;
	return 'zookeeper://' . join(q{,}, map { "127.0.0.1:$_" } @ports) . "/idgen/fleet$fleet";
}

# This and stop take members, and otherwise mean all of them.
sub start
{
	my ($self, @members) = @_;
	@members = $self->members if !@members;
	for my $member (@members)
	{
		$self->{daemons}{$member} = Idgen::Daemon->new(
			"zookeeper-$self->{ports}{$member}",
			qw(java -Xmx96m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData),
			qw(-Dzookeeper.jmx.log4j.disable=true -cp /usr/share/java/zookeeper.jar),
			'org.apache.zookeeper.server.quorum.QuorumPeerMain',
			"$self->{directory}/$member/zoo.cfg"
		);
	}
	for my $member (@members)
	{
		$self->{daemons}{$member}->await(sub { $self->ask($member, 'srvr') =~ /^Mode:/m });
	}
	return;
}

sub stop
{
	my ($self, @members) = @_;
	$_->stop
	  for grep { defined } delete @{ $self->{daemons} }{ @members ? @members : $self->members };
	return;
}

sub pids
{
	my ($self) = @_;
	return map { $_->pid } values %{ $self->{daemons} };
}

sub wipe
{
	my ($self) = @_;
	$self->stop;
	remove_tree("$self->{directory}/$_/version-2") for $self->members;
	return $self->start;
}

# In ZooKeeper's wire protocol, since its shell takes a second to start: connect, then getData.
sub record
{
	my ($self, $key) = @_;
	my $socket = Idgen::Daemon::connect_to($self->{port}) or croak "could not connect: $!";
	my $answer;
	for my $request (
		pack('N q> N q> N/a', 0, 0, 4000, 0, "\0" x 16),
		pack 'N N N/a C',
		1, 4, "/idgen/fleet0/$key", 0
	  )
	{
		print {$socket} pack 'N/a', $request;
		read $socket, my $length, 4 or croak 'ZooKeeper closed the connection';
		read $socket, $answer, unpack 'N', $length;
	}
	return length $answer > 16 ? unpack 'x16 N/a', $answer : undef;
}

# The ids of the sessions that have not expired.
sub sessions
{
	my ($self) = @_;
	my $dump = wait_until(
		'the leader lists its sessions',
		sub {
			($self->ask($self->leader // 1, 'dump') =~ /(Session Sets.*)ephemeral nodes dump/s)[0];
		}
	);
	return $dump =~ /^\s+(0x[[:xdigit:]]+)$/mg;
}

sub leader
{
	my ($self)   = @_;
	my ($leader) = grep { $self->ask($_, 'srvr') =~ /^Mode: leader/m } keys %{ $self->{daemons} };
	return $leader;
}

# Returns a member's answer to a four-letter command. One that is starting may give none.
sub ask
{
	my ($self, $member, $command) = @_;
	my $socket = Idgen::Daemon::connect_to($self->{ports}{$member}) or return q{};
	local $SIG{PIPE} = 'IGNORE';
	print {$socket} $command;
	my $answer = q{};
	1 while IO::Select->new($socket)->can_read(1) && sysread $socket, $answer, 4096, length $answer;
	return $answer;
}

1;
