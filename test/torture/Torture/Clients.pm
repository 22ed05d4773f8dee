# The clients of a run, and their ledgers.
package Torture::Clients;

use strict;
use warnings;

use Carp                    qw(croak);
use Exporter                qw(import);
use Idgen::Wait             qw(wait_until);
use IPC::Run                qw(run);
use JSON::PP                qw(decode_json);
use List::Util              qw(all sum0);
use POSIX                   qw(WNOHANG);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);

our @EXPORT_OK   = qw(sequence snowflakes tag);
our $APPLICATION = 'torture client';

my $PROGRAMS = 'build/torture';

# A query for $1 values of an expression.
sub calls_of
{
	my ($expression) = @_;
	return "SELECT ARRAY(SELECT $expression FROM generate_series(1, \$1::int))";
}

# These three return a source.
sub tag
{
	my ($tag, $most, %more) = @_;
	return {
		ledger => $tag,
		most   => $most,
		writes => 1,
		query  => calls_of("idgen_segment('$tag')"),
		%more
	};
}

sub sequence
{
	my ($name, $most) = @_;
	return tag($name, $most, query => calls_of("idgen_nextval('$name')"));
}

sub snowflakes
{
	my ($call, $most, %more) = @_;
	return { ledger => 'snowflake', most => $most, query => calls_of($call), %more };
}

# Each source is a hash of
#   ledger   the name under which its IDs must be unique
#   query    returns an array of $1 IDs
#   most     the most IDs to ask for at a time
#   writes   true if a read-only transaction must refuse it
#   width    of an ID in bytes; 8 by default
#   scope    a query for the number under which its IDs must rise, or 0 for no order; 1 by default
sub new
{
	my ($class, $seed, @sources) = @_;
	return bless {
		directory => PostgreSQL::Test::Utils::tempdir('ledger'),
		seed      => $seed,
		sources   => \@sources,
		widths    => { map { $_->{ledger} => $_->{width} // 8 } @sources },
		pids      => [],
	  },
	  $class;
}

# Clients belong to a place, and follow it from one server to the next.
sub point
{
	my ($self, $place, $server) = @_;
	my $file = "$self->{directory}/$place.target";
	append_to_file("$file.new", $server->connstr('postgres') . " application_name='$APPLICATION'");
	rename "$file.new", $file or croak "could not replace $file: $!";
	return;
}

# Starts a client that draws for these ledgers, or for all.
sub add
{
	my ($self, $place, @ledgers) = @_;
	my %wanted    = map { $_ => 1 } @ledgers ? @ledgers : $self->ledgers;
	my $number    = ++$self->{clients_of}{$place};
	my $directory = $self->{directory};
	my @command =
	  ("$PROGRAMS/client", $number, $self->{seed} + $self->{pids}->@*, "$directory/$place.target");
	while (my ($index, $source) = each $self->{sources}->@*)
	{
		next if !$wanted{ $source->{ledger} };
		push @command, "$directory/$source->{ledger}-$place-$number-$index", $source->{most},
		  $source->{writes} ? 1 : 0, $source->{scope} // 'SELECT 1', $source->{query};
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

# Adds IDs that the run drew itself, with no order.
sub record
{
	my ($self, $ledger, @ids) = @_;
	my $name = "$self->{directory}/$ledger-run-0";
	append_to_file("$name.ids", pack 'Q>*', @ids);
	append_to_file("$name.calls", pack 'q4', 0, 0, 0, scalar @ids);
	return;
}

sub ledgers
{
	my ($self) = @_;
	my @names = sort keys $self->{widths}->%*;
	return @names;
}

sub _files
{
	my ($self, $ledger, $place) = @_;
	$place //= q{*};
	return glob "$self->{directory}/$ledger-$place-*.ids";
}

sub count
{
	my ($self, $ledger, $place) = @_;
	$place //= q{*};
	return sum0(map { -s } $self->_files($ledger, $place)) / $self->{widths}{$ledger};
}

# Waits until every generator has served each of these places again, and there are `total` IDs.
sub await_progress
{
	my ($self, $total, @places) = @_;
	my @counts;
	for my $place (@places)
	{
		push @counts, map { [ $_, $place, $self->count($_, $place) ] } $self->ledgers;
	}
	for my $count (@counts)
	{
		my ($ledger, $place, $before) = @$count;
		$self->_await("$place is given IDs of $ledger",
			sub { $self->count($ledger, $place) > $before });
	}
	$self->_await(
		"there are $total IDs",
		sub {
			sum0(map { $self->count($_) } $self->ledgers) >= $total;
		}
	);
	return;
}

sub _await
{
	my ($self, $what, $condition) = @_;
	my $checked = sub {
		croak 'a client has ended' if !all { waitpid($_, WNOHANG) == 0 } $self->{pids}->@*;
		return $condition->();
	};
	return if eval { wait_until($what, $checked) };
	my $problem = $@;
	croak join "\n", $problem, 'The last errors of the clients:',
	  grep { defined } ($self->errors)[ -5 .. -1 ];
}

sub stop
{
	my ($self) = @_;
	for my $pid (grep { waitpid($_, WNOHANG) == 0 } splice $self->{pids}->@*)
	{
		kill 'TERM', $pid;
		waitpid $pid, 0;
	}
	return;
}

# Each starts with its SQLSTATE.
sub errors
{
	my ($self) = @_;
	return split /\n/, slurp_file("$self->{directory}/errors");
}

# Returns the counts of ids, calls, repeats and inversions, and some examples.
sub check_files
{
	my ($width, @ledgers) = @_;
	run [ "$PROGRAMS/check", $width, @ledgers ], '>', \my $output;
	my ($examples, $counts) = $output =~ /\A(.*)^([{].*)/ms or croak 'the checker failed';
	return { decode_json($counts)->%*, examples => $examples };
}

sub check
{
	my ($self, $ledger) = @_;
	return check_files($self->{widths}{$ledger}, map { s/[.]ids$//r } $self->_files($ledger));
}

sub DESTROY
{
	my ($self) = @_;
	local $? = 0;
	$self->stop;
	return;
}

1;
