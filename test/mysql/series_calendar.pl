# Series while the date changes, on a promoted replica, and shared in one fleet with PostgreSQL.
use strict;
use warnings;

use lib 'test/mysql/lib';

use English qw($BASETIME);
use Idgen::Coordinator;
use Idgen::Fleet qw(new_member);
use Idgen::Ledger;
use Idgen::MySQL qw(is_mariadb listening);
use Idgen::Wait  qw(wait_until);
use Time::Local  qw(timegm_modern);
use Test::More;

my $server = Idgen::MySQL->new(
	'main',
	clock    => 0,
	options  => { listening() },
	settings => { max_clock_jump => 3000 * 86_400_000 }
);
my $sql   = $server->sql;
my @crowd = map { $server->session } 1 .. 8;

# New York's rules for 2031, as mysql_tzinfo_to_sql would load them.
$sql->run(
	q{INSERT INTO mysql.time_zone VALUES (1, 'N')},
	q{INSERT INTO mysql.time_zone_name VALUES ('America/New_York', 1)},
	q{INSERT INTO mysql.time_zone_transition_type VALUES (1, 0, -18000, 0, 'EST'), (1, 1, -14400, 1, 'EDT')},
	q{INSERT INTO mysql.time_zone_transition VALUES (1, 1930806000, 1), (1, 1951365600, 0)},
	q{INSERT INTO idgen.series (name, format, time_zone, gapless) VALUES
		('daily', '{YYYY}{MM}{DD}-{n:6}', 'America/New_York', FALSE),
		('monthly', '{YYYY}{MM}-{n:6}', 'America/New_York', FALSE),
		('yearly', '{YYYY}-{n:6}', 'America/New_York', FALSE),
		('gapless', '{YYYY}{MM}{DD}-{n}', 'America/New_York', TRUE)}
);

# Runs the clock from a moment in UTC.
sub set_time
{
	my ($moment) = @_;
	my ($year, $month, @rest) = $moment =~ /\d+/g;
	$server->set_clock(timegm_modern(0, reverse(@rest), $month - 1, $year) - time);
	return;
}

sub all
{
	return join q{ }, $sql->row(
		q{SELECT idgen_number('daily'), idgen_number('monthly'), idgen_number('yearly'),
			idgen.gapless_number('gapless', '', NULL)}
	);
}

for my $step (
	[
		'2031-03-09 04:58',
		'20310308-000001 203103-000001 2031-000001 20310308-1',
		'before midnight'
	],
	[ '2031-03-09 05:01', '20310309-000001 203103-000002 2031-000002 20310309-1', 'after it' ],
	[
		'2031-03-09 04:58',
		'20310309-000002 203103-000003 2031-000003 20310308-2',
		'the clock goes back'
	],
	[
		'2031-03-10 04:01',
		'20310310-000001 203103-000004 2031-000004 20310310-1',
		'after a short day'
	],
	[
		'2031-11-03 04:01',
		'20311102-000001 203111-000001 2031-000005 20311102-1',
		'late in a long day'
	],
	[ '2032-01-01 05:01', '20320101-000001 203201-000001 2032-000001 20320101-1', 'a new year' ]
  )
{
	set_time($step->[0]);
	is(all(), $step->[1], $step->[2]);
}

set_time('2032-01-02 12:00');
for my $draw (q{idgen_number('daily')}, q{idgen.gapless_number('gapless', '', NULL)})
{
	$_->start("SELECT $draw") for @crowd;
	is_deeply(
		[ sort { $a <=> $b } map { /^20320102-(\d+)$/ ? 0 + $1 : () } map { $_->finish } @crowd ],
		[ 1 .. 8 ],
		"$draw: the first callers of a period get 1 to 8"
	);
}

# The statement draws, waits for the lock while the day changes, and draws again.
$sql->run(q{DO GET_LOCK('midnight', 60)});
$crowd[0]->start(
	q{SELECT CONCAT(idgen_number('daily'), ' ', GET_LOCK('midnight', 1000000)) FROM numbers LIMIT 2}
);
wait_until(
	'it waits',
	sub {
		$sql->value(
			q{SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'User lock'});
	}
);
set_time('2032-01-03 05:01');
$sql->run(q{DO RELEASE_LOCK('midnight')});
like(
	join(q{ }, $crowd[0]->finish),
	qr/^20320102-000009 . 20320103-000001 /,
	'one statement can span midnight'
);

set_time('2032-01-02 12:00');
is_deeply([ grep { /^series/ } @{ $server->findings } ],
	['series_ahead daily'], 'a series that is ahead of the clock is reported');
$server->set_clock(0);

# It is about noon in this zone. The replica misses the day's first numbers.
my $ZONE    = sprintf '%+03d:00', 12 - (gmtime)[2];
my $ORDER   = q{idgen_number('order')};
my $primary = Idgen::MySQL->new('primary', options => { listening() });
my $replica = Idgen::MySQL->new('replica', options => { 'read-only' => 1 })->follow($primary);
my $TICKET  = q{SELECT idgen.gapless_number('ticket', 'acme', NULL)};
$primary->sql->run(
	"INSERT INTO idgen.series (name, format, time_zone) VALUES ('order', '{YY}{MM}{DD}-{n:6}', '$ZONE')",
	q{INSERT INTO idgen.series (name, gapless) VALUES ('ticket', TRUE)},
	q{INSERT INTO idgen.series (name, format) VALUES ('short', 'S{n}')},
	'CREATE TABLE parcels (number CHAR(6))',
	q{CREATE TRIGGER parcel BEFORE INSERT ON parcels FOR EACH ROW SET NEW.number = idgen_number('short')},
	$TICKET,
	$TICKET
);
$replica->catch_up($primary);
like($replica->sql->error($_), qr/read.only/, 'a replica draws nothing')
  for $TICKET, "SELECT $ORDER";
$replica->sql->run(
	is_mariadb ? 'STOP SLAVE' : 'STOP REPLICA',
	'SET GLOBAL read_only = OFF',
	'DO idgen_refresh()'
);
my $last = ($primary->sql->draw($ORDER, 50_000))[-1];
my ($day, $n) = split /-/, $replica->sql->value("SELECT $ORDER");
ok(
	"$day-050000" eq $last && $n > 249_000 && $n < 501_000,
	"once promoted, it jumps a quarter to half of today's width: $n"
);
like($replica->sql->value(q{SELECT idgen_number('short')}),
	qr/^S\d{4,5}$/, 'or within what its column holds');
is($replica->sql->value($TICKET), 3, 'and a gapless counter goes on from its rows');
$_->stop for $primary, $replica, $server;

# Timeouts need a clock that is slow, so the fleet begins some days ago.
my $noon        = sub { 43_200 - $BASETIME % 86_400 - $_[0] * 86_400 };
my $coordinator = Idgen::Coordinator->new('postgresql');
my $postgres =
  new_member('postgres', $coordinator->url, clock => $noon->(3), max_clock_jump => '7d');
my $member = Idgen::MySQL->new(
	'member',
	clock    => $noon->(3),
	settings => { coordinator => $coordinator->url, max_clock_jump => 7 * 86_400_000 }
);
my @sessions = ($member->sql, $postgres->session);
my $ledger   = Idgen::Ledger->new;
$sessions[0]->run(
	q{INSERT INTO idgen.series (name, format, shared_as) VALUES ('order', '{YYYY}{MM}{DD}-{n:6}', 'order')}
);
$sessions[1]
  ->run(q{SELECT idgen_create_series('order', '{YYYY}{MM}{DD}-{n:6}', shared_as => 'order')});

for my $days_ago (3, 2, 1)
{
	$_->set_clock($noon->($days_ago)) for $member, $postgres;
	my @numbers = map { $_->draw($ORDER, 3000) } @sessions, @sessions;
	my %dates   = map { s/-.*//r => 1 } @numbers;
	my ($lowest, $highest) = (sort @numbers)[ 0, -1 ];
	$ledger->add(@numbers);
	like(
		join(q{ }, scalar keys %dates, $lowest, $highest),
		qr/^1 \d{8}-000001 \d{8}-0\d{5}$/,
		'either kind of server begins a day at 1 for both'
	);
	@sessions = reverse @sessions;
}
$member->crash;
$ledger->add($member->start->sql->draw($ORDER, 3000), $postgres->session->draw($ORDER, 3000));
$ledger->is_unique('and they repeat nothing, nor after a crash');

done_testing();
