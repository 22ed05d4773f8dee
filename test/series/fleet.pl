# Three servers share one daily series.
use strict;
use warnings;

use English qw($BASETIME);
use Idgen::Coordinator;
use Idgen::Fleet qw(eventually new_member);
use Idgen::Steps qw(draw_together fails);
use Idgen::Test;
use Test::More;

my $DAY   = 86_400;
my $ORDER = q{idgen_number('order')};

# An offset at which it is noon in UTC, so many days ago. Timeouts need a clock that is slow.
my $noon = sub { $DAY / 2 - $BASETIME % $DAY - $_[0] * $DAY };

my $coordinator = Idgen::Coordinator->new('postgresql');
my @nodes =
  map { new_member("shard_$_", $coordinator->url, clock => $noon->(3), max_clock_jump => '7d') }
  1 .. 3;
my @sessions = map { $_->session } @nodes;
my $ledger   = new_ledger();
$_->run(q{SELECT idgen_create_series('order', '{YYYY}{MM}{DD}-{n:6}', shared_as => 'order')})
  for @sessions;

# Has these servers draw side by side. Returns the dates, and the lowest and the highest counter.
sub draw
{
	my ($count, @which) = @_;
	my @numbers = map  { @{$_} } draw_together([ @sessions[@which] ], $ORDER, $count);
	my %dates   = map  { s/-.*//r => 1 } @numbers;
	my @counts  = sort { $a <=> $b } map { 0 + s/.*-//r } @numbers;
	$ledger->add(@numbers);
	return (join(q{ }, sort keys %dates), @counts[ 0, -1 ]);
}

sub today
{
	my ($which) = @_;
	return $sessions[$which]->value(q{SELECT to_char(clock_timestamp(), 'YYYYMMDD')});
}

my ($dates, $lowest, $highest) = draw(5000, 0 .. 2);
is("$dates $lowest", today(0) . ' 1', 'the fleet begins a day at 1');
cmp_ok($highest, '<', 100_000, 'and its batches fit six digits');

$_->set_clock($noon->(2)) for @nodes[ 0, 1 ];
($dates, $lowest) = draw(5000, 0, 1);
is("$dates $lowest", today(0) . ' 1', 'two servers begin the next day at once');
($dates) = draw(25_000, 2);
is($dates, today(2) . q{ } . today(0), 'one whose clock is behind follows when its batches end');

$nodes[1]->crash;
$nodes[1]->start;
$sessions[1] = $nodes[1]->session;
draw(1000, 0 .. 2);
$ledger->is_unique('no number is repeated, nor after a crash');

fails(
	$sessions[0]
	  ->error(q{SELECT idgen_create_series('monthly', '{YYYY}{MM}-{n}', shared_as => 'order')}),
	'22023|55000', 'max_value', 'a series with other periods cannot share the counter'
);

# The first server has begun a day. The second must not take the loss for that day's beginning.
$_->set_clock($noon->(1)) for @nodes;
draw(100, 0);
$nodes[0]->stop;
$coordinator->wipe;
$ledger->add(eventually($nodes[1], $ORDER));
($dates, $lowest, $highest) = draw(1000, 1, 2);
ok(
	$dates eq today(1) && $lowest >= 250_000 && $highest < 520_000,
	"a lost counter jumps a quarter to half of the width, in today's period"
);
$nodes[0]->start;
$sessions[0] = $nodes[0]->session;
draw(1000, 0 .. 2);
$ledger->is_unique('and repeats nothing');

$sessions[0]->run(q{SELECT idgen_unshare_segment('idgen_series:order')});
$coordinator->stop;
is($sessions[0]->value('SELECT shared_as FROM idgen_series'), undef, 'a series can be made local');
draw(30_000, 0);
$ledger->is_unique('and goes on above the fleet\'s numbers, with no coordinator');

done_testing();
