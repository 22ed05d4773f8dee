package Idgen::Fleet;

# What tests of servers with a coordinator share.
use strict;
use warnings;

use Carp       qw(croak);
use Exporter   qw(import);
use File::Temp qw(tempfile);
use Idgen::Coordinator;
use Idgen::Steps qw(fails);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

our @EXPORT_OK =
  qw(eventually fails_with findings jumps keeps_secret new_member node_of password_file
  point status_error with_frozen_worker worker_of);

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
	return fails($node->session->error("SELECT $expression"), $sqlstate, $pattern, $name);
}

# Gives a running server another coordinator, and a password file or none.
sub point
{
	my ($node, $url, $password_file) = @_;
	$node->reconfigure(
		'idgen.coordinator'               => $url,
		'idgen.coordinator_password_file' => $password_file // q{}
	);
	return;
}

sub password_file
{
	my ($password) = @_;
	my ($file, $path) = tempfile(TMPDIR => 1);
	print {$file} "$password\n";
	close $file or croak "could not write $path: $!";
	return $path;
}

# The status's error, once it has one that matches the pattern if one is given. A call would first
# sit out some seconds, in case the trouble passes.
sub status_error
{
	my ($node, $pattern) = @_;
	my $session = $node->session;
	return wait_until(
		'the status shows an error',
		sub {
			my $error = $session->value('SELECT coordinator_error FROM idgen_status');
			return $error && $error =~ ($pattern // qr/./) ? $error : undef;
		}
	);
}

# A check that neither the server's log nor anything that a superuser can ask for matches.
sub keeps_secret
{
	my ($node, $secret, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $session = $node->session;
	my @shown   = map { $session->column("SELECT shown::text FROM $_ shown") }
	  qw(idgen_status idgen_segments idgen_check() pg_settings pg_stat_activity);
	return is(join("\n", grep { /$secret/ } @shown, split /\n/, $node->log_since(0)), q{}, $name);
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

# How often these servers' logs say that a shared counter has jumped.
sub jumps
{
	my ($counter, @nodes) = @_;
	return scalar map { $_->log_since(0) =~ /shared counter "\Q$counter\E" jumps/g } @nodes;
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
