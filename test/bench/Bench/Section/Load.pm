# Filling a table that has a primary key, by INSERT and by COPY.
package Bench::Section::Load;

use strict;
use warnings;

use Bench::Keys;
use Bench::Report qw(commas costs ratio table targets times_as);
use Bench::Rounds qw(interleave seconds_of);

my ($SERIAL, @GENERATORS) = @Bench::Keys::INTEGERS;

# Returns the seconds, and the megabytes of index and of WAL.
sub _load
{
	my ($session, $key, $statement) = @_;
	my $measure = sub {
		my $position = $session->value('SELECT pg_current_wal_insert_lsn()');
		my $seconds  = seconds_of(sub { $session->run($statement) });
		my ($bytes)  = $session->rows(
			q{SELECT pg_indexes_size('orders'), pg_current_wal_insert_lsn() - $1::pg_lsn},
			$position);
		return [ $seconds, map { $_ / 2**20 } @$bytes ];
	};
	my $result = Bench::Keys::with_table($session, $key, $measure);

	# So that each load finds the same state: nothing dirty, and WAL files to use again.
	$session->run('CHECKPOINT');
	return $result;
}

sub _contender
{
	my ($session, $key, $statement, $results) = @_;
	return $key => sub { ($results->{$key} = _load($session, $key, $statement))->[0] };
}

sub run
{
	my ($bench) = @_;
	my $session = $bench->session;
	my $rows    = $bench->scaled(5_000_000);
	my $file    = $bench->server->basedir . '/amounts';
	my $insert  = "INSERT INTO orders (amount) SELECT generate_series(1, $rows)";
	$session->run("COPY (SELECT generate_series(1, $rows)) TO '$file'");

	# The first load also creates the WAL files, so its time is no measure, but its sizes are.
	my %inserted = map { $_ => _load($session, $_, $insert) } reverse @Bench::Keys::UUIDS;

	my $text = '### Loading ' . commas($rows) . " rows\n\n";
	my @targets;
	for my $way ([ INSERT => $insert, \%inserted ],
		[ COPY => "COPY orders (amount) FROM '$file'", {} ])
	{
		my ($name, @how) = @$way;
		my $samples =
		  interleave($bench->rounds(2), map { _contender($session, $_, @how) } $SERIAL,
			@GENERATORS);
		$text .= costs($name, 's', $samples, $SERIAL, @GENERATORS);

		# COPY inserts in groups under nextval, and row by row under any other volatile default.
		next if $name eq 'COPY';
		for my $key (@GENERATORS)
		{
			my $speed = ratio($samples, $SERIAL, $key);
			push @targets, [ "$name: $key faster than bigserial", times_as($speed), $speed > 1 ];
		}
	}
	return $text
	  . table(
		[ 'After the INSERT', 'Index, MB', 'WAL, MB' ],
		map { [ $_, commas($inserted{$_}[1]), commas($inserted{$_}[2]) ] } $SERIAL,
		@GENERATORS, @Bench::Keys::UUIDS
	  ) . targets(@targets);
}

1;
