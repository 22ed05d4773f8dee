# One server, and what the tests of frameworks and applications do on it.
package Clients;

use strict;
use warnings;

use Exporter qw(import);
use Idgen::Test;
use IPC::Run qw(run);
use Test::More;

our @EXPORT_OK = qw(adopt outcome runs served_sequences use_new_database);

my ($node, $db);

# Later commands connect to it. Returns a session.
sub use_new_database
{
	my ($name) = @_;

	# JDBC cannot use a Unix socket.
	$node //= new_node('main',
		conf => { 'idgen.node_id' => 5, listen_addresses => '127.0.0.1', max_connections => 40 });
	$node->sql("CREATE DATABASE $name");
	@ENV{qw(PGHOST PGPORT PGDATABASE)} = ('127.0.0.1', $node->port, $name);
	return $db = $node->session(dbname => $name);
}

# Returns a command's output, or "failed:" and all that it printed.
sub outcome
{
	my (@command) = @_;
	my $input = ref $command[-1] ? pop @command : \undef;
	my ($output, $errors);
	return "failed: $output$errors" if !run(\@command, '<', $input, '>', \$output, '2>', \$errors);
	return $output =~ s/\n\z//r;
}

sub runs
{
	my ($outcome, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return unlike($outcome, qr/\Afailed: /, $name);
}

sub adopt
{
	my ($generator, $schema) = @_;
	$db->run('CREATE EXTENSION IF NOT EXISTS idgen');
	$db->run(sprintf q{CALL public.idgen_adopt_schema('%s', '%s')}, $schema // 'public',
		$generator);
	return;
}

# With a condition on idgen_sequences, only those that meet it.
sub served_sequences
{
	my ($condition) = @_;
	return 0 if !defined $db->value(q{SELECT to_regclass('public.idgen_sequences')});
	return $db->value(
		'SELECT count(*) FROM public.idgen_sequences WHERE ' . ($condition // 'true'));
}

1;
