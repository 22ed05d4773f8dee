package Idgen::MySQL::Session;

# One connection to a MariaDB or MySQL server.
use strict;
use warnings;

use Carp qw(croak);
use DBI;

sub new
{
	my ($class, $socket, $user) = @_;
	my $handle = DBI->connect(
		"dbi:MariaDB:mariadb_socket=$socket;mariadb_local_infile=1",
		$user // 'root',
		q{}, { PrintError => 0, RaiseError => 0 }
	) or return;
	$handle->do('USE test');
	return bless { handle => $handle }, $class;
}

# Sends a statement without waiting for it.
sub start
{
	my ($self, $sql) = @_;
	$self->{sql}       = $sql;
	$self->{statement} = $self->{handle}->prepare($sql, { mariadb_async => 1 });
	$self->{sent}      = $self->{statement}->execute;
	return $self;
}

sub is_ready
{
	my ($self) = @_;
	return $self->{statement}->mariadb_async_ready;
}

# Waits for the statement. Returns its error as "number: message", or an empty string.
sub finish_error
{
	my ($self) = @_;
	my $statement = delete $self->{statement};
	$self->{rows} = [];
	if ($self->{sent} && defined $statement->mariadb_async_result)
	{
		$self->{rows}      = $statement->fetchall_arrayref if $statement->{NUM_OF_FIELDS};
		$self->{insert_id} = $statement->{mariadb_insertid};
	}
	return $statement->err ? $statement->err . ': ' . $statement->errstr : q{};
}

# Waits for the statement, and returns its first column.
sub finish
{
	my ($self) = @_;
	my $error = $self->finish_error;
	croak "$error, in: $self->{sql}" if $error;
	return map { $_->[0] } @{ $self->{rows} };
}

sub run
{
	my ($self, @statements) = @_;
	$self->start($_)->finish for @statements;
	return $self;
}

sub column
{
	my ($self, $sql) = @_;
	return $self->start($sql)->finish;
}

sub value
{
	my ($self, $sql) = @_;
	return ($self->column($sql))[0];
}

# The first row, as a list.
sub row
{
	my ($self, $sql) = @_;
	return @{ $self->run($sql)->{rows}[0] // [] };
}

# Every row, each as an array.
sub rows
{
	my ($self, $sql) = @_;
	return @{ $self->run($sql)->{rows} };
}

sub error
{
	my ($self, $sql) = @_;
	return $self->start($sql)->finish_error;
}

# The values of an expression for so many rows, up to 100,000.
sub draw
{
	my ($self, $expression, $count) = @_;
	return $self->start_drawing($expression, $count)->finish;
}

sub start_drawing
{
	my ($self, $expression, $count) = @_;
	return $self->start("SELECT $expression FROM numbers LIMIT $count");
}

# What mysql_insert_id() said after the last statement.
sub insert_id
{
	my ($self) = @_;
	return $self->{insert_id};
}

sub quote
{
	my ($self, $text) = @_;
	return $self->{handle}->quote($text);
}

1;
