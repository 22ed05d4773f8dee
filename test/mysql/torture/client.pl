# client.pl SEED TARGET {LEDGER MOST SCOPE QUERY}...
#
# Draws IDs in transactions that commit or roll back, and writes them to ledgers in the format of
# test/torture/ledger.h, until it is ended. TARGET is a file with the primary's socket and the number
# of its reign, read again at each connection. Each QUERY returns so many IDs as it is given for
# "COUNT"; or it is "INSERT INTO table", whose keys are worked out as drivers do. A SCOPE of "reign" orders calls only under one primary. Errors go to the standard output.
use strict;
use warnings;

use Carp qw(croak);
use DBI;
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime sleep);

my ($seed, $target, @arguments) = @ARGV;
my $parent = getppid;
my @sources;
srand $seed;
STDOUT->autoflush;

while (my ($ledger, $most, $scope, $query) = splice @arguments, 0, 4)
{
	my %source = (most => $most, scope => $scope, query => $query);
	open $source{$_}, '>:unix', "$ledger.$_"
	  or croak "could not create $ledger.$_: $!"    ## no critic (RequireBriefOpen)
	  for qw(ids calls);
	push @sources, \%source;
}

sub now_ns { return int(clock_gettime(CLOCK_MONOTONIC) * 1e9) }

# The table must have the rows under the keys that a driver would report.
sub insert_rows
{
	my ($handle, $insert, $count) = @_;
	my $mark = int rand 1e9;
	$handle->do("$insert (n) VALUES " . join ', ', ("($mark)") x $count) or return;
	my @keys = map { $handle->{mariadb_insertid} + $_ } 0 .. $count - 1;
	my ($found) =
	  $handle->selectrow_array(($insert =~ s/INSERT INTO/SELECT COUNT(*) FROM/r)
		. " WHERE n = $mark AND id BETWEEN $keys[0] AND $keys[-1]")
	  or return;
	croak "$insert stored $found of $count rows from $keys[0] on" if $found != $count;
	return \@keys;
}

# Half the calls draw one ID, which is what shows the order between sessions.
sub draw
{
	my ($handle, $source, $reign) = @_;
	my $count = rand() < 0.5 ? 1 : 1 + int rand $source->{most};
	my $sent  = now_ns();
	my $ids =
	  $source->{query} =~ /^INSERT/
	  ? insert_rows($handle, $source->{query}, $count)
	  : $handle->selectcol_arrayref($source->{query} =~ s/COUNT/$count/gr)
	  or return 0;
	my $received = now_ns();
	return 0                                           if $handle->err;
	croak "$source->{query} did not return $count IDs" if @{$ids} != $count;
	print { $source->{ids} } pack 'Q>*', @{$ids};
	print { $source->{calls} } pack 'q4', $sent, $received,
	  $source->{scope} eq 'reign' ? $reign : $source->{scope}, $count;
	return 1;
}

sub run_transaction
{
	my ($handle, $reign) = @_;
	my $end = (undef, 'COMMIT', 'ROLLBACK')[ rand 3 ];
	return 0 if $end && !($handle->do('BEGIN') && $handle->do('INSERT INTO work VALUES ()'));
	for (0 .. rand 20)
	{
		draw($handle, $sources[ rand @sources ], $reign) or return 0;
	}
	return !$end || $handle->do($end);
}

while (getppid == $parent)
{
	open my $file, '<', $target or croak "could not read $target: $!";
	my ($socket, $reign) = split q{ }, <$file>;
	close $file or croak "could not close $target: $!";
	if (my $handle =
		DBI->connect("dbi:MariaDB:test;mariadb_socket=$socket", 'app', q{}, { PrintError => 0 }))
	{
		1 while getppid == $parent && run_transaction($handle, $reign);
		print $handle->err, q{ }, $handle->errstr, "\n" if $handle->err;
	}
	sleep 0.02;
}
