# Generating under each layout, changing the layout, and the two ends of its time.
use strict;
use warnings;

use Idgen::Steps qw(fails);
use Idgen::Test;
use Test::More;

# Which preset's IDs are larger depends on the year, so the clock starts on 2027-01-01.
my $node   = new_node('main', clock => 1_798_761_600 - time, conf => { 'idgen.node_id' => 9 });
my $DRAW   = 'SELECT idgen_snowflake()';
my $ledger = new_ledger();

sub with_layout
{
	my ($layout) = @_;
	$node->reconfigure('idgen.layout' => $layout);
	return $node->session;
}

sub findings
{
	my ($session) = @_;
	return join ', ', $session->column(q{SELECT severity || ' ' || code FROM idgen_check()});
}

# In the order of their IDs' size, so that each change is allowed.
my $NARROW = 'epoch=2020-01-01, tick=4ms, time=40, node=5, sequence=9';
for my $case (
	[ ' JS53 ',                                                'js53',  256 ],
	[ 'Epoch = 2020-1-1,tick=4 ms, time=40,node=5,sequence=9', $NARROW, 512 ],
	map({ [ $_, $_, $_ eq 'sonyflake' ? 1 : 1024 ] }
		qw(pgedge sonyflake shardingsphere discord twitter instagram))
  )
{
	my ($typed, $layout, $shards) = @{$case};
	my $session = with_layout($typed);
	is($session->value('SELECT layout FROM idgen_status'), $layout, "\"$typed\" is in force");
	$ledger->add($session->draw('idgen_snowflake()', 3000));
	is(
		$session->value(
			q{SELECT count(*) FROM generate_series(1, 300) n,
				idgen_snowflake_for_shard(n % $1, $1) id, idgen_snowflake_decode(id, $2) d
			WHERE id % $1 = n % $1 AND node_id = 9 AND created_at = idgen_snowflake_time(id)
				AND created_at BETWEEN now() - interval '10 ms' AND clock_timestamp() + '2 seconds'},
			$shards, $layout
		),
		300,
		'its IDs have the node id, the time and the shard asked for'
	);
	fails($session->error('SELECT idgen_snowflake_for_shard(0, $1)', 4 * $shards + 1),
		'22023', 'shard', 'more shards than its sequence can serve are refused');
}
$ledger->is_rising('IDs rise through every change of layout');

my $session = with_layout('twitter');
fails($session->error($DRAW), '55000', 'below', 'a layout with smaller IDs fails');
$session->run('CREATE TABLE orders (id bigserial)');
fails($session->error(q{SELECT idgen_adopt('orders', 'id')}),
	'55000', 'below', 'and adopts nothing');
$node->restart;
fails($node->session->error($DRAW), '55000', 'below', 'also after a restart');
is(findings($node->session), 'error layout_behind', 'and the check says so');

$session = with_layout('epoch=2026-01-01, time=41, nodes=10, sequence=12');
fails($session->error($_), '22023', '"nodes"', "a malformed layout fails $_")
  for $DRAW, 'SELECT idgen_snowflake_time(1)';
is(findings($session), 'error invalid_setting', 'and the check says so');
$ledger->add(with_layout('instagram')->value($DRAW));
$ledger->is_rising('the right layout goes on where it was');
fails(with_layout('baidu')->error($DRAW), '2200H|55000', 'layout', 'an ended preset only decodes');
$node->stop;

# 2^16 seconds after this epoch is 18:12:16. The IDs fill all 63 bits, next to the sign.
$node = new_node(
	'ends',
	start => 0,
	clock => 0,
	conf  => {
		'idgen.node_id' => 2**31 - 1,
		'idgen.layout'  => 'epoch=2030-01-01, tick=1s, time=16, node=31, sequence=16',
		timezone        => 'Asia/Shanghai'
	}
);
$node->freeze_clock('2029-12-31 23:59:59.5');
$node->start;
$node->sql('CREATE EXTENSION idgen');
$session = $node->session;
fails($session->error($DRAW), '22008', 'epoch', 'a clock before the epoch is an error');

$node->freeze_clock('2030-01-01 00:00:00');
is($session->value("$DRAW >> 47"), 0, 'the epoch is in UTC whatever the server\'s zone');
is(findings($session),             'warning layout_near_end', 'the check warns of a layout\'s end');

$node->freeze_clock('2030-01-01 18:12:15');
is($session->value("$DRAW >> 47"), 2**16 - 1, 'the last tick has its IDs');
fails($session->error('SELECT count(idgen_snowflake()) FROM generate_series(1, 70000)'),
	'2200H', 'end', 'which run out rather than wrap');
$node->freeze_clock('2030-01-01 18:12:16');
fails($session->error($DRAW), '2200H', 'end', 'one tick later is an error');
is(findings($session), 'error layout_near_end', 'for the check too');
$node->stop('immediate');

done_testing();
