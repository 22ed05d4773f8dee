package Package;

# What the tests of packages share.
use strict;
use warnings;

use Carp          qw(croak);
use Exporter      qw(import);
use Idgen::Manual qw(sql_blocks);
use Idgen::Test;
use IPC::Run qw(run);
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(bare_server in_directory install_rpm installs_afresh version);

sub version
{
	my ($version) = slurp_file('idgen.control') =~ /^default_version = '(.*)'/m;
	return $version;
}

# Runs a command in a directory and returns its output. A failure is fatal.
sub in_directory
{
	my ($directory, @command) = @_;
	my $output;
	run(\@command, '>&', \$output, init => sub { chdir $directory or die "$directory: $!\n" })
	  or croak "@command failed:\n$output";
	return $output;
}

# Installs with rpm itself, under a root and with a database of its own. No user may chroot there.
sub install_rpm
{
	my ($rpm, $root) = @_;
	return in_directory(q{.}, qw(rpm --install --nodeps --badreloc),
		"--relocate=/=$root", '--dbpath=' . PostgreSQL::Test::Utils::tempdir, $rpm);
}

# Returns a server without idgen, a scratch directory, and the root of the server's own installation.
sub bare_server
{
	my ($name)    = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir;
	my $root      = "$directory/root";
	my $prefix    = in_directory(q{.}, 'test/tools/copy-postgres', $ENV{IDGEN_PG_CONFIG}, $root);
	return (new_node($name, install_path => $prefix =~ s/\n//r, extension => 0), $directory, $root);
}

# Calls $install with a scratch directory and a root to install under; returns a running server.
sub installs_afresh
{
	my ($name, $install) = @_;
	my ($node, $directory, $root) = bare_server($name);
	my $available = q{SELECT default_version FROM pg_available_extensions WHERE name = 'idgen'};
	is($node->sql($available), q{}, "$name: the server starts without idgen");

	$install->($directory, $root);
	is($node->sql($available), version(), "$name: it is available with no restart");
	my ($example) = sql_blocks('README.md');
	my ($status, undef, $errors) = $node->psql('postgres', $example->{sql});
	is($status, 0, "$name: the README's first example runs") or diag($errors);
	is($node->sql('SELECT idgen_snowflake() < idgen_snowflake()'), 't', "$name: IDs rise");
	return $node;
}

1;
