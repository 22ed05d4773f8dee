package Idgen::MySQL::Clients;

# The torture's clients and ledgers, for MariaDB and MySQL. See test/mysql/torture/client.pl.
use strict;
use warnings;

use parent 'Torture::Clients';

use Carp                    qw(croak);
use POSIX                   ();
use PostgreSQL::Test::Utils qw(append_to_file);

sub point
{
	my ($self, $place, $server) = @_;
	my $file = "$self->{directory}/$place.target";
	append_to_file("$file.new", $server->directory . '/socket ' . ++$self->{reigns});
	rename "$file.new", $file or croak "could not replace $file: $!";
	return;
}

sub add
{
	my ($self, $place) = @_;
	my $number    = $self->{pids}->@*;
	my $directory = $self->{directory};
	my @command =
	  ($^X, 'test/mysql/torture/client.pl', $self->{seed} + $number, "$directory/$place.target");
	while (my ($index, $source) = each $self->{sources}->@*)
	{
		push @command, "$directory/$source->{ledger}-$place-$number-$index",
		  $source->@{qw(most scope query)};
	}
	my $pid = fork // croak "could not fork: $!";
	if ($pid == 0)
	{
		open STDOUT, '>>', "$directory/errors" and exec @command;
		POSIX::_exit(2);
	}
	push $self->{pids}->@*, $pid;
	return;
}

1;
