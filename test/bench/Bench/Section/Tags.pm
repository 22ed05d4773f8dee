# Whether the number of tags matters, to the cost of a draw and to shared memory.
package Bench::Section::Tags;

use strict;
use warnings;

use Bench::Report qw(at_most commas costs ratio targets);
use Bench::Rounds qw(interleave);
use List::Util    qw(pairkeys pairmap uniq);

# A cost that rises by more than this factor is said to grow.
my $TOLERANCE = 1.1;

# A statement takes a lock for each tag that it draws from.
my %TOLERANCE_OF = ('all tags in turn' => 1.5);

sub _memory
{
	my ($session) = @_;
	return ($session->rows('SELECT counters, bytes FROM idgen_private.memory()'))[0]->@*;
}

# A server of its own with that many tags in memory.  No batch runs out while they are measured, so
# fsync only matters to how long this takes.
sub _session_with
{
	my ($bench, $count) = @_;
	my $session =
	  $bench->new_server("tags$count", fsync => 'off', max_locks_per_transaction => 512)->session;
	my $rows = $bench->scaled(500_000);
	$session->run(<<~"SQL");
        SELECT count(idgen_create_segment('tag ' || g, step => 100000000)) FROM generate_series(0, $count - 1) g;
        SELECT count(idgen_segment('tag ' || g)) FROM generate_series(0, $count - 1) g;
        CREATE TABLE rows AS SELECT 'tag ' || g % least($count, 10) AS few, 'tag ' || g % $count AS every,
                'tag ' || abs(hashint4(g) % $count) AS any_one
            FROM generate_series(1, $rows) g;
        SET max_parallel_workers_per_gather = 0;
        SQL
	$session->run('VACUUM FREEZE rows');
	return $session;
}

# Returns the table and the target for one kind of work.
sub _compare
{
	my ($bench, $work, $timer, @sessions) = @_;
	my @timers  = pairmap { commas($a) => $timer->($b) } @sessions;
	my $samples = interleave($bench->rounds(21), @timers);
	my @counts  = pairkeys @timers;
	return (
		costs("Tags; $work", 'ns a row', $samples, @counts),
		at_most(
			"$work: at most %s times the cost, from $counts[0] to $counts[-1] tags",
			ratio($samples, $counts[-1], $counts[0]),
			$TOLERANCE_OF{$work} // $TOLERANCE
		)
	);
}

# Two sessions share the work, a hundred tags to a transaction.
sub _churn
{
	my ($server, $name, $count) = @_;
	my $hundred = q{(prefix || ' ' || round || ' ' || g) FROM generate_series(1, 100) g};
	Bench::Context::together([ map { $server->session } 1, 2 ], map { <<~"SQL" } 1, 2);
		DO \$\$ DECLARE prefix text := '$name $_'; BEGIN
			FOR round IN 1 .. ceil($count / 200.0) LOOP
				PERFORM idgen_create_segment$hundred;
				PERFORM idgen_segment$hundred;
				COMMIT;
				PERFORM idgen_drop_segment$hundred;
				COMMIT;
			END LOOP;
		END \$\$
		SQL
	return;
}

# Memory is taken in blocks and kept for reuse, so the first thousand set the level to stay at.
sub _leak
{
	my ($bench) = @_;
	my $count   = $bench->scaled(100_000);
	my $server  = $bench->new_server('churn', fsync => 'off');
	my $session = $server->session;
	_churn($server, 'warm', 1000);
	my @before = _memory($session);
	_churn($server, 'tag', $count);
	my @after = _memory($session);
	return [
		'no shared memory leaked by ' . commas($count) . ' creates and drops',
		sprintf('%+d counters, %+d bytes', map { $after[$_] - $before[$_] } 0, 1),
		$after[1] <= $before[1]
	];
}

sub run
{
	my ($bench)  = @_;
	my @sessions = map { $_ => _session_with($bench, $_) } uniq 1, map { $bench->scaled($_) } 1000,
	  10_000;
	my $rows   = $bench->scaled(500_000);
	my $column = sub {
		my ($name) = @_;
		sub {
			my ($session) = @_;
			$bench->row_timer("SELECT count(idgen_segment($name)) FROM rows", $rows, $session);
		}
	};
	my @several = @sessions[ 2 .. $#sessions ];
	my @results = (
		_compare(
			$bench,
			'one tag',
			sub {
				my ($session) = @_;
				$bench->bulk_timer(q{idgen_segment('tag 0')}, $session);
			},
			@sessions
		),
		_compare($bench, 'ten tags in turn', $column->('few'),   @several),
		_compare($bench, 'all tags in turn', $column->('every'), @several),
		(_compare($bench, 'all tags at random', $column->('any_one'), @several))[0],
	);

	my $each = ((_memory($sessions[-1]))[1] - (_memory($sessions[1]))[1]) / ($sessions[-2] - 1);
	$bench->tidy_up;
	return join q{}, "### Many tags\n\n", (grep { !ref } @results),
	  targets(
		(grep { ref } @results),
		[ 'at most 1 KB of shared memory a tag', commas($each) . ' bytes', $each <= 1024 ],
		_leak($bench)
	  );
}

1;
