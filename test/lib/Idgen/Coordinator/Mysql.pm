package Idgen::Coordinator::Mysql;

# MariaDB without idgen, or the MySQL under the prefix in IDGEN_MYSQL. Options: arguments => [more
# of the server's]. Each fleet has a database of its own, and the user "fleet" has no password.
use strict;
use warnings;

use parent 'Idgen::Coordinator';

use Carp qw(croak);
use Idgen::Daemon;
use IPC::Run qw(run);

my $PREFIX = $ENV{IDGEN_MYSQL};
my @SMALL  = (
	'--innodb-buffer-pool-size=16M',
	'--innodb-use-native-aio=0', '--performance-schema=OFF',
	$PREFIX ? qw(--innodb-redo-log-capacity=8M --mysqlx=OFF) : '--innodb-log-file-size=8M'
);

sub is_mariadb { return !$PREFIX }

sub init
{
	my ($self) = @_;

	# A server that starts deletes the temporary tables in its tmpdir, whoever made them.
	my @options = (
		'--no-defaults',               "--datadir=$self->{directory}/data",
		"--tmpdir=$self->{directory}", @SMALL
	);
	my @command =
	  $PREFIX
	  ? ("$PREFIX/bin/mysqld", @options, '--initialize-insecure')
	  : (
		'mariadb-install-db',
		@options,
		qw(--auth-root-authentication-method=normal --skip-test-db --innodb-flush-log-at-trx-commit=0)
	  );
	my $output;
	run \@command, \undef, '>&', \$output or croak "could not initialise the server: $output";
	return;
}

sub socket_path
{
	my ($self) = @_;
	return "$self->{directory}/socket";
}

sub url_at
{
	my ($self, $port, $fleet) = @_;
	return "mysql://fleet\@127.0.0.1:$port/fleet$fleet";
}

sub start
{
	my ($self, @arguments) = @_;
	$self->{daemon} = Idgen::Daemon->new(
		"mysql-$self->{port}",
		$PREFIX ? "$PREFIX/bin/mysqld" : '/usr/sbin/mariadbd',
		'--no-defaults',
		"--datadir=$self->{directory}/data",
		"--tmpdir=$self->{directory}",
		'--socket=' . $self->socket_path,
		"--port=$self->{port}",
		"--server-id=$self->{port}",
		qw(--bind-address=127.0.0.1 --skip-name-resolve --max-connect-errors=1000000 --secure-file-priv=),
		@SMALL,
		@{ $self->{arguments} // [] },
		@arguments
	);
	$self->{daemon}->await(
		sub {
			return eval { $self->sql('SELECT 1') }
		}
	);
	return if $self->{started}++;
	$self->sql('SET sql_log_bin = 0; CREATE USER fleet; GRANT ALL ON `fleet%`.* TO fleet;',
		map { "CREATE DATABASE fleet$_;" } 0 .. 3);
	return;
}

sub wipe
{
	my ($self) = @_;
	$self->sql(map { "DROP TABLE IF EXISTS fleet$_.idgen_fleet;" } 0 .. 3);
	return;
}

sub record
{
	my ($self, $key) = @_;
	return $self->sql(
		"SELECT concat(number, ' ', text) FROM fleet0.idgen_fleet WHERE `key` = '$key'");
}

# Returns what the server's client prints for these statements.
sub sql
{
	my ($self, @statements) = @_;
	my @client = (
		$PREFIX ? "$PREFIX/bin/mysql" : 'mariadb',
		qw(--no-defaults -uroot -N -B),
		$PREFIX ? () : '--skip-ssl',
		'-S', $self->socket_path
	);
	my ($output, $errors);
	run \@client, \"@statements", \$output, \$errors or croak "@statements: $errors";
	return $output =~ s/\n\z//r;
}

1;
