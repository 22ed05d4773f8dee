package Idgen::Fleet;

# What tests of servers with a coordinator share.
use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use Idgen::Coordinator;
use Idgen::Test;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

our @EXPORT_OK = qw(eventually fails_with findings new_member node_of with_frozen_worker worker_of);

# A server whose coordinator has this URL. Options are settings without "idgen.", and new_node's clock.
sub new_member
{
	my ($name, $url, %settings) = @_;
	my $clock = delete $settings{clock};
	return new_node(
		$name,
		clock => $clock,
		conf  =>
		  { 'idgen.coordinator' => $url, map { ("idgen.$_" => $settings{$_}) } keys %settings }
	);
}

# The value of an expression, once it has one.
sub eventually
{
	my ($node, $expression) = @_;
	my $session = $node->session;
	my $values  = wait_until(
		"$expression works",
		sub {
			return eval { [ $session->value("SELECT $expression") ] };
		}
	);
	return $values->[0];
}

# The node id of a new snowflake.
sub node_of
{
	my ($node) = @_;
	return eventually($node, '(idgen_snowflake_decode(idgen_snowflake())).node_id');
}

# A check that an expression fails with this SQLSTATE, and that the error's text matches.
sub fails_with
{
	my ($node, $expression, $sqlstate, $pattern, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $error = $node->session->error("SELECT $expression");
	return like("@{$error}{qw(sqlstate message detail hint)}", qr/^$sqlstate .*$pattern/s, $name);
}

# The coordinator's rows of idgen_check(), as "severity code object, ...".
sub findings
{
	my ($node) = @_;
	return join ', ', $node->session->column(
		q{SELECT concat_ws(' ', severity, code, object) FROM idgen_check()
		WHERE code ~ 'coordinator|^counter_' ORDER BY 1}
	);
}

# The process that talks to the coordinator. It has no database, so pg_stat_activity omits it.
sub worker_of
{
	my ($node)       = @_;
	my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;
	my $is_worker    = sub {
		(eval { slurp_file("/proc/$_/cmdline") } // q{}) =~ /idgen coordinator/;
	};
	return wait_until(
		"the coordinator's worker runs",
		sub {
			my @children = split q{ }, slurp_file("/proc/$postmaster/task/$postmaster/children");
			return (grep { $is_worker->() } @children)[0];
		}
	);
}

# Runs an action while that process is stopped.
sub with_frozen_worker
{
	my ($node, $action) = @_;
	my $worker = worker_of($node);
	kill 'STOP', $worker;
	my $done = eval { $action->(); 1 };
	kill 'CONT', $worker;
	croak $@ if !$done;
	return;
}

1;
