# Two servers and PostgreSQL draw from one counter, whatever is done to the rows and the coordinator.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Coordinator;
use Idgen::Fleet qw(new_member);
use Idgen::Ledger;
use Idgen::MySQL;
use Idgen::Wait qw(wait_until);
use List::Util  qw(min);
use Test::More;

my $redis    = Idgen::Coordinator->new('redis');
my $route    = $redis->route;
my $first    = Idgen::MySQL->new('first', settings => { coordinator => $route->url });
my $other    = Idgen::MySQL->new('other');
my $postgres = new_member('postgres', $redis->url);
my $ledger   = Idgen::Ledger->new;
my $ORDER    = q{idgen_segment('order')};

sub draw
{
	my ($server, $count) = @_;
	my @ids = $server->sql->draw($ORDER, $count);
	$ledger->add(@ids);
	return min(@ids);
}

sub change
{
	my ($server, $assignments) = @_;
	$server->sql->run("UPDATE idgen.leaf_alloc SET $assignments WHERE biz_tag = 'order'",
		'DO idgen_refresh()');
	return $server;
}

sub draw_everywhere
{
	$_->sql->start_drawing($ORDER, 1000) for $first, $other;
	$ledger->add($postgres->session->draw($ORDER, 1000), map { $_->sql->finish } $first, $other);
	return;
}

sub codes
{
	my ($server) = @_;
	return [ grep { / order$/ && !/stalls/ } @{ $server->findings } ];
}

# Each shard has a copy of Leaf's row.
$_->create_tag('order', max_id => 5000, step => 50, max_step => 50, shared_as => q{'orders'})
  for $first, $other;
like(
	$other->sql->error("SELECT $ORDER"),
	qr/^1290: .* needs a coordinator/,
	'without a coordinator a shared tag issues nothing'
);
is_deeply(codes($other), ['no_coordinator order'], 'which the health check finds');
$other->crash->start(coordinator => $redis->url);
is(draw($first, 1), 5000, 'the first draw makes the counter, at the max_id of the row');
$postgres->sql(
	q{SELECT idgen_create_segment('order', step => 50, max_step => 50, shared_as => 'orders')});
draw_everywhere();
my $range = $other->sql->value(q{SELECT idgen_segment_reserve('order', 500)});
$ledger->add($range .. $range + 499);
$first->crash->start;
draw_everywhere();
$ledger->is_unique('three servers share it, with ranges and over a crash');
cmp_ok($ledger->highest, '<', 13_000, 'and lose little');

$other->sql->run(q{SELECT idgen_advance_segment('order', 100000)});
cmp_ok(draw($first, 101) && draw($first, 1),
	'>', 100_000, "advancing one server's tag advances the counter");
is(draw(change($first, 'max_id = 200000'), 1), 200_000, 'and so does raising max_id');
draw_everywhere();

$first->create_table('orders', 'segment', 'order');
$first->sql->run('INSERT INTO orders VALUES ('
	  . $other->sql->value(q{SELECT idgen_segment_reserve('order', 1)})
	  . ', 1)');
is_deeply(codes($first), [], "another server's ID in a column is no finding");
$first->sql->run('INSERT INTO orders VALUES (900000, 1)');
is_deeply(codes($first), ['tag_behind order'], 'one above the counter is');
$first->sql->run('DROP TABLE orders');

like(
	change($other, 'max_value = 1 << 40')->sql->error("SELECT $ORDER"),
	qr/^1290: .* differ/,
	"settings that are not the counter's are refused"
);
is_deeply(codes($other), ['counter_differs order'], 'and found');
change($other, 'max_value = DEFAULT');

draw($first, 500);
my $highest = $ledger->highest;
cmp_ok(draw(change($other, 'shared_as = NULL'), 10),
	'>', $highest, 'a tag that leaves goes on above all that the counter gave out');
isnt($other->status('safe_lag'), q{}, 'no margin covers a replica that has not heard of that');
draw(change($other, q{shared_as = 'orders'}), 1);
draw(change($first, 'step = 49'),             1);
$postgres->sql(q{SELECT idgen_alter_segment('order', step => 49)});
draw_everywhere();
$ledger->is_unique('and it can join again');

$_->create_tag('idle', shared_as => q{'idle'}) for $first, $other;
$first->sql->run(q{SELECT idgen_segment('idle')});
$other->sql->run(q{UPDATE idgen.leaf_alloc SET shared_as = NULL WHERE biz_tag = 'idle'});
is($other->sql->value(q{SELECT idgen_segment('idle')}),
	1001, 'a tag that never drew also leaves above the counter');

# What a replica has if it missed the first reservation after the tag left.
$first->sql->run(
	q{UPDATE idgen.leaf_alloc SET shared_as = NULL, last_reservation = REGEXP_REPLACE(last_reservation, '/[0-9a-f]+', '/1') WHERE biz_tag = 'idle'},
	'DO idgen_refresh()'
);
cmp_ok($first->sql->value(q{SELECT idgen_segment('idle')}),
	'>', 2**46, 'after a promotion it jumps too');

# A replica that takes a tag for local would jump from its own row, and not from the counter.
my $third = Idgen::MySQL->new('third', settings => { coordinator => $redis->url });
$third->create_tag('new', shared_as => q{'new'});
$third->create_tag('late');
$third->sql->run(q{SELECT idgen_segment('new'), idgen_segment('late')});
is($third->status('safe_lag'), q{}, 'a tag that was always shared allows any lag');
$third->sql->run(
	q{UPDATE idgen.leaf_alloc SET shared_as = 'late' WHERE biz_tag = 'late'},
	'DO idgen_refresh()',
	q{SELECT idgen_segment('late')}
);
isnt($third->status('safe_lag'), q{}, 'one that is shared later does not');

$first->create_tag('local', step => 1, max_step => 1);
$route->cut;
$first->configure(max_wait => 500);
like(
	$first->sql->error("SELECT $ORDER FROM numbers LIMIT 101"),
	qr/^(?:1205|1290): .*coordinator|could not read/,
	'without the coordinator, IDs end with the batches in memory'
);
$first->configure(max_wait => 600_000);
is(scalar(() = $first->sql->draw(q{idgen_segment('local')}, 5)), 5, 'local tags go on');
$route->mend;
wait_until('draws work again', sub { !$first->sql->error("SELECT $ORDER FROM numbers LIMIT 101") });

$first->create_tag('last', max_id => '9223372036854775805', shared_as => q{'last'});
like($first->sql->error(q{SELECT idgen_segment('last') FROM digits}),
	qr/^1690/, 'a shared range ends');
is($first->sql->value(q{SELECT idgen_currval('last')}),
	'9223372036854775806', 'below the largest BIGINT');

$_->create_tag('tiny', step => 10, max_step => 10, max_value => 1000, shared_as => q{'tiny'})
  for $first, $other;
$_->sql->run(q{SELECT idgen_segment('tiny')}) for $first, $other;
draw_everywhere();
$redis->command('DEL', 'idgen:counter.orders');
is_deeply(codes($first), [], 'a lost counter needs no repair');
cmp_ok(draw(change($first, 'max_id = max_id + 1'), 1),
	'>', 2**46, 'it jumps, and raising max_id does not hide the loss');
draw_everywhere();
$ledger->is_unique('no ID comes again');

$first->create_tag('int', max_step => 1000, max_value => 2**31 - 1, shared_as => q{'int'});
$first->sql->run('CREATE TABLE ints (id INT AUTO_INCREMENT PRIMARY KEY)');
$first->adopt('ints', 'id', 'segment', 'int');
$first->sql->run('INSERT INTO ints VALUES ()');
my $int = $first->sql->value('SELECT LAST_INSERT_ID()');
ok($int > 21_000_000 && $int < 43_000_000, 'a jump is a share of what the columns can hold');

# Only the other server has the highest IDs of the counter "tiny".
$redis->wipe;
wait_until('the coordinator has been told of it',
	sub { $redis->command('EXISTS', 'idgen:counter.idle') });
$other->create_tag('newcomer', shared_as => q{'idle'});
cmp_ok($other->sql->value(q{SELECT idgen_segment('newcomer')}),
	'>', 2**46, 'after a loss of all records, a new tag does not start a counter afresh');
like(
	$first->sql->error(q{SELECT idgen_segment_reserve('tiny', 11)}),
	qr/^1290: .* too little room.* at least 20 /,
	'a counter that is too narrow to jump stops'
);
is(scalar(grep { $_ eq 'counter_lost tiny' } @{ $first->findings }), 1, 'and is found');
$first->sql->run(q{SELECT idgen_advance_segment('tiny', 20)});
is($other->sql->value(q{SELECT idgen_segment_reserve('tiny', 11)}), 21, 'an advance frees it');

done_testing();
