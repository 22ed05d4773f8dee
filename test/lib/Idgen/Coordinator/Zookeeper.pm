package Idgen::Coordinator::Zookeeper;

# Options: members => 3 for an ensemble, whose members are numbered from 1. A route leads to the first.
use strict;
use warnings;

use parent 'Idgen::Coordinator';

use File::Path qw(remove_tree);
use Idgen::Daemon;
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
			qw(admin.enableServer=false 4lw.commands.whitelist=srvr,cons preAllocSize=1024),
			@peers > 1 ? @peers : (),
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
