# Each function that is called once in a while, in a small database and in a large one.
package Bench::Section::Management;

use strict;
use warnings;

use Bench::Report           qw(commas table targets times_as);
use Bench::Rounds           qw(median seconds_of);
use PostgreSQL::Test::Utils qw(slurp_file);

# A statement, in which # is the round, and the server's statement for the same job. They run in this order.
my @STEPS = (
	[ q{idgen_create_segment('t#')},            'CREATE SEQUENCE s#' ],
	[ q{idgen_grant_segment('t#', 'clerk')},    'GRANT USAGE ON s# TO clerk' ],
	[ q{idgen_revoke_segment('t#', 'clerk')},   'REVOKE USAGE ON s# FROM clerk' ],
	[ q{idgen_alter_segment('t#', step => 10)}, 'ALTER SEQUENCE s# CACHE 10' ],
	[ q{idgen_advance_segment('t#', 5000)},     q{SELECT setval('s#', 5000)} ],
	[ q{idgen_segment_reserve('t#', 1)},        q{SELECT nextval('s#')} ],
	[
		q{idgen_segment_reserve('t#', 10000)},
		q{SELECT count(nextval('s#')) FROM generate_series(1, 10000)}
	],
	[ q{idgen_drop_segment('t#')}, 'DROP SEQUENCE s#' ],
	[q{idgen_create_series('n#', gapless => true)}],
	[q{idgen_grant_series('n#', 'clerk')}],
	[q{idgen_revoke_series('n#', 'clerk')}],
	[q{idgen_advance_series('n#', 5000, 'acme')}],
	[q{idgen_alter_series('n#', 'N-{n}')}],
	[q{idgen_series_gaps('invoice')}],
	[q{idgen_drop_series_scope('n#', 'acme')}],
	[q{idgen_drop_series('n#')}],
	[q{idgen_create_mask_key('k#')}],
	[q{idgen_mask(1, 'k#')}],
	[q{idgen_drop_mask_key('k#')}],
	[q{idgen_snowflake_for_shard(1, 1024)}],
	[q{idgen_advance_snowflake(1)}],
	[q{idgen_reset_snowflake()}],
	[q{idgen_confirm_origin_stopped()}],
	[q{idgen_adopt('a#', 'id', 'sequence')}],
	[q{idgen_adopt('a#', 'id', 'segment')}],
);

# These read every counter, so they may grow with the database.
my @SURVEYS = ('idgen_check_full()', 'idgen_import_state(idgen_export_state())');

# These need a coordinator, and take as long as it does to answer.
my %NOT_TIMED = map { $_ => 1 } qw(idgen_reopen_fleet idgen_unshare_segment);

sub _milliseconds
{
	my ($session, $statement, $rounds) = @_;
	return 1000 * median(
		[
			map {
				my $text = $statement =~ s/#/$_/gr;
				seconds_of(sub { $session->run($text) })
			} 1 .. $rounds
		]
	);
}

sub _database_with
{
	my ($server, $counters, $rounds) = @_;
	$server->sql("CREATE DATABASE d$counters");
	my $session = $server->session(dbname => "d$counters");
	$session->run(<<~'SQL');
	    CREATE EXTENSION idgen; SET client_min_messages = error;
	    SELECT idgen_create_series('invoice', gapless => true);
	    CREATE TABLE invoices (no text);
	    CREATE TRIGGER no BEFORE INSERT ON invoices FOR EACH ROW EXECUTE FUNCTION idgen_set_number('no', 'invoice');
	    INSERT INTO invoices SELECT FROM generate_series(1, 1000)
	    SQL
	$session->run("CREATE TABLE a$_ (id serial PRIMARY KEY)") for 1 .. $rounds;
	$session->run(
		"SELECT idgen_create_segment('old$_'); CREATE TABLE old$_ (id bigint DEFAULT idgen_segment('old$_'))"
	) for 1 .. $counters;
	return $session;
}

# The public functions that no section calls.
sub _untimed
{
	my ($session) = @_;
	my $sections  = join q{}, map { slurp_file($_) } glob 'test/bench/Bench/{,Section/}*.pm';
	return
	  grep { !$NOT_TIMED{$_} && $sections !~ /\b$_\(/ }
	  $session->column(
		q{SELECT DISTINCT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace});
}

sub run
{
	my ($bench) = @_;
	my $server  = $bench->new_server('management', fsync => 'off');
	my $rounds  = $bench->rounds(15);
	my @sizes   = (10, 10 + $bench->scaled(990));
	$server->sql('CREATE ROLE clerk');
	my @sessions = map { _database_with($server, $_, $rounds) } @sizes;

	my @rows =
	  [ 'Call', (map { commas($_) . ' tags and tables, ms' } @sizes), 'The server\'s way', 'ms' ];
	my ($worst, $growth) = (q{}, 0);
	for my $step (@STEPS, map { [ $_, undef, 'grows' ] } @SURVEYS)
	{
		my ($call, $rival, $grows) = @{$step};
		my @times = map { _milliseconds($_, "SELECT $call", $grows ? 3 : $rounds) } @sessions;
		push @rows,
		  [
			"`$call`",
			(map { sprintf '%.2f', $_ } @times),
			$rival
			? ("`$rival`", sprintf '%.2f', _milliseconds($sessions[-1], $rival, $rounds))
			: (q{}, q{})
		  ];
		($worst, $growth) = ($call, $times[1] / $times[0])
		  if !$grows && $times[1] / $times[0] > $growth;
	}
	my @untimed = _untimed($sessions[0]);
	return
		"### Managing\n\n"
	  . table(@rows)
	  . targets(
		[
			'a call about one object takes at most 3 times as long in the large database',
			times_as($growth) . " for `$worst`",
			$growth <= 3
		],
		[
			'every public function is timed',
			@untimed ? "not @untimed" : 'all but those for a fleet',
			!@untimed
		]
	  );
}

1;
