# Where the failover margin does not cover a replica's lag, the status and the health check say so.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::MySQL qw(is_mariadb listening);
use Idgen::Wait  qw(wait_until);
use Test::More;
use Time::HiRes qw(time);

my $copy    = is_mariadb ? 'slave' : 'replica';
my $primary = Idgen::MySQL->new(
	'primary',
	settings => { node_id => 1, failover_margin => 10_000 },
	options  => {listening}
);
my $replica =
  Idgen::MySQL->new('replica', settings => { node_id => 2 }, options => { 'read-only' => 1 });
my $sql = $primary->sql;

# Returns the last ID of a new range.
sub reserve
{
	my ($tag, $count) = @_;
	return $sql->value("SELECT idgen_segment_reserve('$tag', $count)") + $count - 1;
}

sub finds
{
	my ($server, $name, @expected) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply([ grep { !/stalls/ } @{ $server->findings } ], \@expected, $name);
}

$primary->create_tag($_, step => 100, max_step => 100) for qw(batches covered raised range);
reserve($_, 1) for qw(batches covered raised range);
is($primary->status('safe_lag'), q{}, 'at first the margin covers any lag');
$primary->create_tag('alone');
reserve('alone', 10_001);
finds($primary, 'a server without a replica has no finding');
$primary->crash->start;
$sql = $primary->sql;

$replica->follow($primary)->catch_up($primary);
finds($replica, 'nor has a replica that receives');
$replica->sql->run("STOP $copy IO_THREAD");
finds($replica, 'one that does not says so', 'replica_cut_off replication');

# The primary sees a replica again, though the first one hears no more.
my $another =
  Idgen::MySQL->new('another', settings => { node_id => 3 }, options => { 'read-only' => 1 });
$another->follow($primary)->catch_up($primary);
my %issued = (covered => reserve('covered', 10_000));
finds($primary, 'a range of the whole margin is covered');
$issued{range} = reserve('range', 10_001);
finds($primary, 'one more ID is not', 'margin_used range');
wait_until('the range is a second old', sub { $primary->status('safe_lag') > 1000 });

my $began = time;
$issued{batches} = ($sql->draw(q{idgen_segment('batches')}, 12_000))[-1];
cmp_ok(
	$primary->status('safe_lag'),
	'<=',
	1000 * (time - $began),
	'the status gives the time in which the busiest tag used its margin'
);
finds($primary, 'many batches are found too', 'margin_used batches', 'margin_used range');

$primary->configure(failover_margin => 1_000_000);
$issued{raised} = reserve('raised', 20_000);
finds(
	$primary,
	'a larger margin helps only a replica that has heard of it',
	map { "margin_used $_" } qw(batches raised range)
);

finds($another, 'the replica that receives has no finding');
$primary->crash;
wait_until(
	'a replica that tries to connect again is cut off too',
	sub {
		grep { /^replica_cut_off/ } @{ $another->findings };
	}
);
$replica->sql->run('SET GLOBAL read_only = 0');
is_deeply(
	[
		grep { $replica->sql->value("SELECT idgen_segment('$_')") <= $issued{$_} }
		sort keys %issued
	],
	[qw(batches raised range)],
	'after a promotion exactly the tags that were named repeat IDs'
);

done_testing();
