# A series that is not gapless repeats nothing after a stop, a crash or a failover in mid-day.
use strict;
use warnings;

use English      qw($BASETIME);
use Idgen::Steps qw(await await_blocked await_no_worker fails succeeds);
use Idgen::Test;
use Test::More;

my $DAY   = 86_400;
my $ORDER = q{idgen_number('order')};

# An offset at which it is noon in UTC, so many days ago. Timeouts need a clock that is slow.
my $noon = sub { $DAY / 2 - $BASETIME % $DAY - $_[0] * $DAY };

my $primary = new_node('primary', clock => $noon->(3), conf => { 'idgen.max_clock_jump' => '7d' });
my $session = $primary->session;
my $ledger  = new_ledger();
$session->run(
	q{SELECT idgen_create_series(unnest('{order,advanced}'::text[]), '{YYYY}{MM}{DD}-{n:6}')});

# Records some numbers, and returns the counter of the first and of the last.
sub draw
{
	my ($from, $count) = @_;
	my @numbers = $from->draw($ORDER, $count);
	$ledger->add(@numbers);
	return map { 0 + s/.*-//r } @numbers[ 0, -1 ];
}

my $other = $primary->session;
$other->run("BEGIN; SELECT $ORDER");
my (undef, $last) = draw($session, 40_000);
is($last, 40_001, 'an open transaction holds up no other caller');
$other->run('ROLLBACK');
await_no_worker($session);
cmp_ok($session->value(q{SELECT max(prefetches) FROM idgen_private.segments}),
	'>', 0, 'a worker fetches batches ahead');

$primary->restart;
(my $first, $last) = draw($primary->session, 40_000);
is($first, 40_002, 'a clean stop leaves no gap');

$primary->crash;
$primary->start;
$session = $primary->session;
my ($after_crash) = draw($session, 1);
cmp_ok($after_crash - $last, '<=', 20_001, 'a crash loses at most two hundredths of six digits');

# Lets a standby catch up, cuts it off, runs $unseen on the primary, and promotes it.
sub promoted
{
	my ($name, $days_ago, $unseen) = @_;
	my $standby = $primary->new_standby($name, clock => $noon->($days_ago));
	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
	fails($standby->session->error("SELECT $ORDER"),
		'25006', 'read-only', "$name: a standby does not draw");
	$standby->reconfigure(primary_conninfo => q{});
	await($session, 'SELECT count(*) = 0 FROM pg_stat_replication');
	$unseen->();
	$standby->promote;
	return $standby;
}

my $standby = promoted('lagging', 3, sub { (undef, $last) = draw($session, 30_000) });
($first) = draw($standby->session, 1000);
ok(
	$first > $after_crash + (999_999 - $after_crash) / 4 && $first < 570_000,
	"a failover jumps a quarter to half of what a six-digit day has left: to $first"
);
$session->run(
	q{SELECT idgen_create_series('far', '{YYYY}-{n}', 'Asia/Tokyo'), idgen_number('far')});
$standby->stop;

# A zone that the standby's machine lacks is stood in for by one that none has.
$session->run(q{UPDATE idgen_private.series SET time_zone = 'Mars/Olympus' WHERE name = 'far'});
$standby = promoted('zoneless', 3, sub { });
fails($standby->session->error(q{SELECT idgen_number('far')}),
	'22023', 'Mars/Olympus.*"far"', 'a series whose zone is missing fails by name');
succeeds($standby->session->error("SELECT $ORDER"), 'and holds up no other');
is($standby->sql(q{SELECT object FROM idgen_check() WHERE code = 'invalid_series'}),
	'far', 'the health check names it');
$session->run(q{SELECT idgen_drop_series('far')});
$standby->stop;

$standby = promoted(
	'overnight',
	2,
	sub {
		$primary->set_clock($noon->(2));
		is(join(q{ }, draw($session, 5000)),
			'1 5000', 'the primary begins a day that its standby does not know of');
	}
);
($first) = draw($standby->session, 1000);
ok($first > 249_999 && $first <= 500_001, "the promoted standby jumps in that day too: to $first");
$standby->set_clock($noon->(1));
($first) = draw($standby->session, 1);
is($first, 1, 'and the next day at 1');
$ledger->is_rising('no number was repeated, and the date never went back');
$standby->stop;

# Ten minutes before midnight. The faked clock does not reach files, so their time is set here.
$ledger = new_ledger();
my $late = $noon->(2) + $DAY / 2 - 600;
$standby = promoted('late', 2, sub { $primary->set_clock($late) });
$standby->set_clock($late);
utime time + $late, time + $late, glob $standby->data_dir . '/pg_wal/*.history';
my @both = ($session, $standby->session);
draw($_, 100) for @both;
$_->step_clock(1200) for $primary, $standby;
$both[1]->run(q{SELECT idgen_advance_series('advanced', 3)});
like($both[1]->value(q{SELECT idgen_number('advanced')}),
	qr/-050001$/, 'an advance does not spare a day its margin');
is(join(q{ }, map { (draw($_, 100))[0] } @both),
	'1 50001', 'both primaries run on into the next day');
$ledger->is_unique('and stay apart');
$standby->stop;

$standby = $primary->new_standby('healthy', clock => $noon->(0));
$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
$primary->set_clock($noon->(0));
$session->draw($ORDER, 100);
is($session->value('SELECT margin_overruns FROM idgen_status'),
	0, 'midnight beside a healthy standby raises no alarm');

# A standby that is away may have been promoted long ago, and begins the next day at 1 too.
$standby->stop;
$session->run(q{SELECT pg_create_physical_replication_slot('away', true)});
$primary->step_clock($DAY);
$session->run("SELECT $ORDER");
cmp_ok($session->value('SELECT margin_overruns FROM idgen_status'),
	'>', 0, 'a new day beside a slot with no standby is reported');
$primary->reconfigure('idgen.on_standby_lag' => 'wait');
$primary->step_clock($DAY);
$session->start("SELECT $ORDER");
ok(await_blocked($other = $primary->session, $session), 'or waits');
$other->run(q{SELECT pg_drop_replication_slot('away')});
like(($session->finish)[0], qr/-000001$/, 'until the slot is dropped');

done_testing();
