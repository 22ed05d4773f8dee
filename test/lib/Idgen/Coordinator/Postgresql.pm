package Idgen::Coordinator::Postgresql;

# Options: conf => { setting => value }. Each fleet has a schema of its own.
use strict;
use warnings;

use parent 'Idgen::Coordinator';

use Idgen::Node;
use PostgreSQL::Test::Utils qw(slurp_file);

sub init
{
	my ($self) = @_;
	$self->{node} = Idgen::Node->create("coordinator$self->{port}",
		conf => { listen_addresses => '127.0.0.1', %{ $self->{conf} // {} } });
	$self->{port} = $self->{node}->port;
	return;
}

# The server, as an Idgen::Node.
sub node
{
	my ($self) = @_;
	return $self->{node};
}

sub url_at
{
	my ($self, $port, $fleet) = @_;
	return "postgresql://postgres\@127.0.0.1:$port/postgres"
	  . ($fleet ? "?options=-csearch_path%3Dfleet$fleet" : q{});
}

sub start
{
	my ($self) = @_;
	$self->{node}->start;
	$self->{node}->sql(join q{}, map { "CREATE SCHEMA fleet$_;" } 1 .. 63) if !$self->{started}++;
	return;
}

sub stop
{
	my ($self) = @_;
	return $self->{node}->crash;
}

sub pids
{
	my ($self)       = @_;
	my ($postmaster) = slurp_file($self->{node}->data_dir . '/postmaster.pid') =~ /^(\d+)/;
	my @children     = grep {
		(eval { slurp_file("/proc/$_/status") } // q{}) =~ /^PPid:\s+$postmaster$/m
	} map { /(\d+)/ } glob '/proc/[0-9]*';
	return ($postmaster, @children);
}

sub record
{
	my ($self, $key) = @_;
	return $self->{node}
	  ->session->value(q{SELECT number || ' ' || text FROM idgen_fleet WHERE key = $1}, $key);
}

sub wipe
{
	my ($self) = @_;
	$self->{node}->sql(
		q{SELECT 'TRUNCATE ' || oid::regclass FROM pg_class WHERE relname = 'idgen_fleet' \gexec});
	return;
}

1;
