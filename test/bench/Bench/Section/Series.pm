# Series beside the upsert into a counter table that they replace.
package Bench::Section::Series;

use strict;
use warnings;

use Bench::Report qw(at_least at_most costs ratio targets);
use Bench::Rounds qw(interleave);
use Carp          qw(croak);
use List::Util    qw(pairkeys pairmap pairs);
use Time::HiRes   qw(time);

my $SETUP = <<~'SQL';
	SELECT idgen_create_series('daily', 'ORD-{YYYY}{MM}{DD}-{n:6}'),
		idgen_create_series('gapless', 'ORD-{YYYY}{MM}{DD}-{n:6}', gapless => true);
	CREATE TABLE counters (name text, scope text, day date, n bigint, PRIMARY KEY (name, scope, day));
	CREATE FUNCTION upserted(text, text DEFAULT '') RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		number text;
	BEGIN
		INSERT INTO counters AS c VALUES ($1, $2, current_date, 1)
		ON CONFLICT (name, scope, day) DO UPDATE SET n = c.n + 1
		RETURNING 'ORD-' || to_char(day, 'YYYYMMDD') || '-' || to_char(n, 'FM000000') INTO number;
		RETURN number;
	END $$;
	SQL

my ($UPSERT, $DEFAULT, $GAPLESS) = ('an upsert in a function', 'a series', 'a gapless series');
my $BESIDE = 'a series, beside an open transaction';

# An upsert slows with each row of its transaction, so it is given few and starts from a clean table.
sub _vacuumed
{
	my ($bench, $call, $rows, $session) = @_;
	my $timer = $bench->row_timer("SELECT count($call) FROM (SELECT generate_series(1, $rows) n) g",
		$rows, $session);
	return sub {
		$session->run('VACUUM counters, idgen_private.series_counter');
		return $timer->();
	};
}

sub _beside_open_transaction
{
	my ($timer, $idler) = @_;
	return sub {
		$idler->run(q{BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT idgen_number('daily')});
		my $sample = $timer->();
		$idler->run('ROLLBACK');
		return $sample;
	};
}

sub _bulk
{
	my ($bench, $server) = @_;
	my $session = $server->session;
	$session->run('SET synchronous_commit = off');    # or one flush would outweigh the draws
	my $daily  = $bench->bulk_timer(q{idgen_number('daily')}, $session);
	my @timers = (
		$UPSERT  => _vacuumed($bench, q{upserted('bulk')},        $bench->scaled(1000), $session),
		$GAPLESS => _vacuumed($bench, q{idgen_number('gapless')}, $bench->scaled(1000), $session),
		$DEFAULT => $daily,
		$BESIDE  => _beside_open_transaction($daily, $server->session),
	);
	my $samples = interleave($bench->rounds(11), @timers);
	return (
		costs('Many numbers in one statement', 'ns a number', $samples, pairkeys @timers),
		at_least(
			'a series in bulk: at least %s times as fast as the upsert',
			ratio($samples, $UPSERT, $DEFAULT), 20
		),
		at_most(
			'beside an open transaction: at most %s times the cost',
			ratio($samples, $BESIDE, $DEFAULT), 1.1
		),
		at_least(
			'gapless in bulk: at least %s times as fast as the upsert',
			ratio($samples, $UPSERT, $GAPLESS), 2
		),
	);
}

# Commits are not flushed, or the disk would hide the difference.
sub _statement_timer
{
	my ($connection, $clients, $transactions, $call) = @_;
	my $script = File::Temp->new;
	print {$script} "SELECT $call\n";
	close $script or croak "could not write $script: $!";
	my @command = (
		qw(pgbench --no-vacuum --protocol=prepared),
		"--client=$clients",
		"--transactions=$transactions",
		"$connection options='-c synchronous_commit=off'"
	);
	return
	  sub { 1e6 / (Bench::Context::output_of(@command, "--file=$script") =~ /^tps = ([\d.]+)/m)[0] };
}

sub _statements
{
	my ($bench, $server, $clients) = @_;
	my @calls = (
		$UPSERT  => q{upserted('single')},
		$GAPLESS => q{idgen_number('gapless', 'single')},
		$DEFAULT => q{idgen_number('daily')}
	);
	my @load = ($server->connstr('postgres'), $clients, $bench->scaled(4000 / $clients));
	my $samples =
	  interleave($bench->rounds(7), pairmap { $a => _statement_timer(@load, $b) } @calls);
	my $who = $clients == 1 ? 'one client' : "$clients clients on one counter";
	return (
		costs("A number in each transaction, $who", 'us a number', $samples, pairkeys @calls),
		at_least(
			"gapless, $who: at least %s times as fast as the upsert",
			ratio($samples, $UPSERT, $GAPLESS), 1
		)
	);
}

# Each size has a database of its own, so that the small one has a small index.
sub _session_with
{
	my ($bench, $server, $scopes) = @_;
	$server->sql("CREATE DATABASE scopes_$scopes");
	my $session = $server->session(dbname => "scopes_$scopes");
	$session->run(
		qq{CREATE EXTENSION idgen; SELECT idgen_create_series('ticket', gapless => true);
		SELECT count(idgen_number('ticket', 'tenant ' || n)) FROM generate_series(1, $scopes) n}
	);
	$session->run('VACUUM idgen_private.series_counter');
	$session->run('SET synchronous_commit = off');
	return $session;
}

sub _any_of
{
	my ($scopes) = @_;
	return "idgen_number('ticket', 'tenant ' || 1 + floor(random() * $scopes)::int)";
}

sub _scopes_timer
{
	my ($bench, $session, $scopes) = @_;
	return $bench->row_timer('SELECT count(' . _any_of($scopes) . ') FROM generate_series(1, 1000)',
		1000, $session);
}

sub _scopes
{
	my ($bench, $server) = @_;
	my $million = 1000 + $bench->scaled(999_000);
	my ($few, $many) = map { _session_with($bench, $server, $_) } 1000, $million;
	my @timers = (
		'a thousand scopes'          => _scopes_timer($bench, $few,  1000),
		'a thousand among a million' => _scopes_timer($bench, $many, 1000),
		'a million scopes'           => _scopes_timer($bench, $many, $million)
	);
	my @single_timers =
	  pairmap { $a =>
		  _statement_timer($server->connstr("scopes_$b"), 1, $bench->scaled(20_000), _any_of($b)) }
	'a thousand scopes'  => 1000,
	  'a million scopes' => $million;
	my $samples = interleave($bench->rounds(41), @timers);
	my $singles = interleave($bench->rounds(11), @single_timers);
	return (
		costs('Gapless, a random scope for each row', 'ns a number', $samples, pairkeys @timers),
		costs(
			'Gapless, a random scope for each transaction',
			'us a number', $singles, pairkeys @single_timers
		),
		at_most(
			'a million scopes, for each row: at most %s times the cost of a thousand',
			ratio($samples, 'a million scopes', 'a thousand scopes'),
			1.5
		),
		at_most(
			'a million scopes, for each transaction: at most %s times the cost of a thousand',
			ratio($singles, 'a million scopes', 'a thousand scopes'), 1.1
		)
	);
}

# Each job is a script for so many units, which is rolled back, and its smaller size.
my @JOBS = (
	'gapless rows over 20 scopes' =>
	  [ 10_000, q{INSERT INTO invoices (scope) SELECT n %% 20 FROM generate_series(1, %d) n} ],
	'gapless rows, every other one a conflict' => [
		10_000,
		q{INSERT INTO invoices (id, scope) SELECT -n / 2, n %% 20 FROM generate_series(1, %d) n
		ON CONFLICT DO NOTHING}
	],
	'gapless statements in a transaction' => [
		4000,
		q{DO $$ BEGIN FOR i IN 1 .. %d LOOP INSERT INTO invoices (scope) VALUES (1); END LOOP; END $$}
	],
	'rows written and searched for gaps' => [
		10_000,
		q{INSERT INTO invoices (scope) SELECT n %% 20 FROM generate_series(1, %d) n;
		SELECT count(*) FROM idgen_series_gaps('invoice')}
	],
	'series created, each with a table' => [
		100,
		q{DO $$ BEGIN FOR i IN 1 .. %d LOOP
			PERFORM idgen_create_series('s' || i);
			EXECUTE format('CREATE TABLE t%%s (n varchar(20) DEFAULT idgen_number(%%L))', i, 's' || i);
		END LOOP; END $$}
	]
);

sub _job_timer
{
	my ($session, $script, $units) = @_;
	return sub {
		$session->run('VACUUM invoices');
		my $began = time;
		$session->run('BEGIN; ' . sprintf $script, $units);
		my $milliseconds = (time - $began) * 1000;
		$session->run('ROLLBACK');
		return $milliseconds;
	};
}

sub _growth
{
	my ($bench, $server) = @_;
	my $session = $server->session;
	$session->run(<<~'SQL');
		SELECT idgen_create_series('invoice', gapless => true);
		CREATE TABLE invoices (id serial PRIMARY KEY, scope int, number bigint);
		CREATE TRIGGER number BEFORE INSERT ON invoices
			FOR EACH ROW EXECUTE FUNCTION idgen_set_number('number', 'invoice', 'scope');
		SQL
	my (@timers, @targets);
	for my $job (pairs @JOBS)
	{
		my ($name, $units, $script) = ($job->key, @{ $job->value });
		my @sizes = map { $_ * $bench->scaled($units) } 1, 10;
		push @timers, map { ("$_ $name" => _job_timer($session, $script, $_)) } @sizes;
		push @targets, [ $name, map { "$_ $name" } reverse @sizes ];
	}
	my $samples = interleave($bench->rounds(3), @timers);
	return (
		costs('Ten times the work', 'ms', $samples, pairkeys @timers),
		map {
			at_most("ten times the $_->[0]: at most %s times the cost",
				ratio($samples, @{$_}[ 1, 2 ]), 15)
		} @targets
	);
}

sub run
{
	my ($bench) = @_;
	my $server = $bench->new_server('series', shared_buffers => '512MB');
	$server->sql($SETUP);
	my @parts = (
		_bulk($bench, $server),
		(map { _statements($bench, $server, $_) } 1, 8),
		_growth($bench, $server),
		_scopes($bench, $server)
	);
	return join(q{}, "### Series\n\n", grep { !ref } @parts) . targets(grep { ref } @parts);
}

1;
