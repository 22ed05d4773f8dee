# Series while the date changes under sixteen sessions, and while the clock is wrong.
use strict;
use warnings;

use Idgen::Steps qw(await fails);
use Idgen::Test;
use Test::More;

my $node = new_node('main', clock => 0, conf => { 'idgen.max_clock_jump' => '3000d' });
my $main = $node->session;
my @crowd =
  map { $node->session(options => '-c timezone=' . ($_ % 2 ? 'Asia/Tokyo' : 'UTC')) } 1 .. 16;

$main->run(<<~'SQL');
	SELECT idgen_create_series(name, format, 'America/New_York', gapless) FROM (VALUES
		('daily', '{YYYY}{MM}{DD}-{n:6}', false), ('daily gapless', '{YYYY}{MM}{DD}-{n}', true),
		('yearly', '{YYYY}-{n:6}', false), ('yearly gapless', '{YYYY}-{n}', true)) s(name, format, gapless);
	CREATE TABLE drawn (series text, earliest text, number text, latest text);
	CREATE SEQUENCE arrived;
	CREATE FUNCTION local_day() RETURNS text
		RETURN to_char(clock_timestamp() AT TIME ZONE 'America/New_York', 'YYYYMMDD');
	CREATE PROCEDURE draw_across(border timestamptz) LANGUAGE plpgsql AS $$
	DECLARE
		name text;
		rounds int := 0;
		rounds_after int := 0;
	BEGIN
		WHILE rounds_after < 5 LOOP
			FOREACH name IN ARRAY '{daily,yearly,daily gapless,yearly gapless}'::text[] LOOP
				INSERT INTO drawn VALUES (name, local_day(), idgen_number(name), local_day());
				COMMIT;
			END LOOP;
			rounds := rounds + 1;
			PERFORM nextval('arrived') WHERE rounds = 5;
			rounds_after := rounds_after + (clock_timestamp() >= border)::int;
		END LOOP;
	END $$;
	SQL

sub periods_of
{
	my ($series) = @_;
	return $main->value(
		q{SELECT string_agg(DISTINCT split_part(number, '-', 1), ' ') FROM drawn WHERE series = $1},
		$series
	);
}

# The sessions draw from the last millisecond before a border until some time after it.
sub cross
{
	my ($name, $before, $border, $days) = @_;
	$node->freeze_clock("$before.999");
	$main->run(q{SELECT setval('arrived', 1, false); TRUNCATE drawn});
	$_->start("CALL draw_across('$border+00')") for @crowd;
	await($main, 'SELECT last_value = 16 FROM arrived');
	$node->freeze_clock($border);
	$_->finish for @crowd;

	is(periods_of($_), $days, "$name: $_ has the dates $days") for 'daily', 'daily gapless';
	is(
		$main->value(
			q{SELECT count(*) FROM drawn, split_part(number, '-', 1) period
			WHERE period NOT BETWEEN left(earliest, length(period)) AND left(latest, length(period))}
		),
		0,
		"$name: each number has the date on which it was drawn"
	);
	$main->run('INSERT INTO history SELECT * FROM drawn');
	return;
}

$main->run('CREATE TABLE history (LIKE drawn)');
cross('midnight',               '2031-03-09 04:59:59', '2031-03-09 05:00:00', '20310308 20310309');
cross('daylight time begins',   '2031-03-09 06:59:59', '2031-03-09 07:00:00', '20310309');
cross('the end of a short day', '2031-03-10 03:59:59', '2031-03-10 04:00:00', '20310309 20310310');
cross('24 hours into a long day', '2031-11-03 03:59:59', '2031-11-03 04:00:00', '20311102');
cross('a new year', '2032-01-01 04:59:59', '2032-01-01 05:00:00', '20311231 20320101');
is(periods_of($_), '2031 2032', "$_ has both years") for 'yearly', 'yearly gapless';
is_deeply(
	[
		$main->column(
			q{SELECT series || ' ' || period
			FROM history, split_part(number, '-', 1) period, CAST(split_part(number, '-', 2) AS int) n
			GROUP BY series, period
			HAVING min(n) <> 1 OR count(DISTINCT n) <> count(*) OR series ~ 'gapless' AND max(n) <> count(*)}
		)
	],
	[],
	'every period begins with 1 and has no repeat, and a gapless one has no gap'
);

# A lock holds the sessions back, and lets them all go at once.
$node->freeze_clock('2032-01-02 12:00:00');
for my $series ('daily', 'daily gapless')
{
	$main->run('BEGIN');
	$main->run('SELECT pg_advisory_xact_lock(1)');
	$_->start("SELECT idgen_number('$series') FROM pg_advisory_xact_lock_shared(1)") for @crowd;
	await($main, 'SELECT count(*) = 16 FROM pg_locks WHERE NOT granted');
	$main->run('COMMIT');
	is_deeply(
		[ sort { $a <=> $b } map { /^20320102-(\d+)$/ ? 0 + $1 : () } map { $_->finish } @crowd ],
		[ 1 .. 16 ],
		"$series: the first sixteen callers of a period get 1 to 16"
	);
}
$_->disconnect for @crowd;

sub both
{
	return $main->value(q{SELECT idgen_number('daily') || ' ' || idgen_number('daily gapless')});
}

sub warnings
{
	return $main->value(
		q{SELECT string_agg(object, ', ') FROM idgen_check() WHERE code = 'series_ahead'});
}

$node->freeze_clock('2032-01-03 04:59:00');
is(both(), '20320102-000017 20320102-17', 'just before midnight');
$main->run('BEGIN');
$node->freeze_clock('2032-01-03 05:01:00');
is(both(), '20320103-000001 20320103-1', 'a transaction that spans midnight gets the new day');
$main->run('COMMIT');
$node->freeze_clock('2032-01-03 04:58:00');
is(
	both(),
	'20320103-000002 20320102-18',
	'when the clock goes back, one series keeps its date and the gapless one continues the old day'
);
is($main->error(q{SELECT idgen_number('daily', on_date => '2032-01-02')})->{sqlstate},
	'22023', 'a caller who names that old day gets no number of another');
$node->freeze_clock('2032-01-03 05:02:00');
is(both(), '20320103-000004 20320103-2', 'and both go on when midnight comes again');

$node->reconfigure('idgen.max_clock_jump' => '1d');
$main = $node->session;
$node->freeze_clock('2042-01-03 12:00:00');
is(both(), '20320103-000005 20320103-3', 'a jump of ten years is not believed');
$node->freeze_clock('2032-01-03 06:00:00');
is(both(),     '20320103-000006 20320103-4', 'so nothing is stranded when the clock returns');
is(warnings(), undef,                        'and the health check is content');

# A server has no earlier reading to hold its clock against when it starts.
$main->run(
	q{CREATE TABLE orders (number text UNIQUE DEFAULT idgen_number('daily'));
	INSERT INTO orders DEFAULT VALUES}
);
$node->set_clock('+20y');
$node->restart;
$main = $node->session;
$main->run('INSERT INTO orders DEFAULT VALUES');
$node->freeze_clock('2032-01-03 07:00:00');
is(warnings(), 'daily', 'a series that a wrong clock led into the future is reported');
my $CREATE =
  q{SELECT idgen_create_series('daily', '{YYYY}{MM}{DD}-{n:6}', 'America/New_York', start => $1)};
$main->run(q{SELECT idgen_drop_series('daily')});
fails($main->error($CREATE, 1),
	'55000', 'start => 2', 'it cannot be created again so as to repeat that date');
$main->run($CREATE, 2);
is(
	both(),
	'20320103-000008 20320103-5',
	'with a higher start, it goes on above the rows of the true day'
);
$main->run(q{INSERT INTO orders VALUES ('20400101-000009')});
like(
	$main->value(q{SELECT problem FROM idgen_check() WHERE code = 'series_behind'}),
	qr/start => 10$/,
	'a number of a future date that arrives later is reported'
);
is($main->value(q{SELECT action FROM idgen_resync()}), 'review', 'and does not move the date');
$node->set_clock(0);

done_testing();
