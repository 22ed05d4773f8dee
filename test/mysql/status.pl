# Ranges, and each tag's status.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::MySQL;
use Test::More;

my $server = Idgen::MySQL->new('main', settings => { node_id => 1 });
my $sql    = $server->sql;

$server->create_tag(
	'odd',
	start     => 1,
	increment => 2,
	step      => 10,
	max_value => 10_001,
	prefetch  => 1
);
is_deeply(
	[ $sql->row('SELECT * FROM idgen.segments') ],
	[
		'odd', undef, 10, 1, 2, 1_000_000, 1, 10_001, undef, 10, 0, 5001, 0, 0, '0.000000', undef,
		0
	],
	'the view shows a new tag'
);
is_deeply(
	[
		map { $sql->value("SELECT $_") } q{idgen_segment('odd')},
		q{idgen_segment_reserve('odd', 10)},
		q{idgen_segment_reserve('odd', '2')},
		q{idgen_segment('odd')}
	],
	[ 1, 21, 3, 7 ],
	'a range is apart from the batches in memory, unless it is shorter than the step'
);
is_deeply(
	[ $sql->row('SELECT max_id, cached, ids_left, stalls, stall_time > 0 FROM idgen.segments') ],
	[ 39, 6, 4987, 1, 1 ],
	'the view follows'
);
like($sql->error("SELECT idgen_segment_reserve($_)"), qr/^1210/, "no range for $_")
  for q{'odd', 0}, q{'odd', NULL}, q{'odd', 1 << 31}, q{'odd', 'five'}, 'NULL, 1';
like(
	$sql->error(q{SELECT idgen_segment_reserve('odd', 4982)}),
	qr/^1690: .* fewer than 4982/,
	'a range is never cut short'
);
is($sql->value(q{SELECT idgen_segment_reserve('odd', 4981)}), 41, 'and can reach the end');

my ($before, $of_tag) = ($server->status('failed_draws'), $server->segment('odd', 'failed_draws'));
like($sql->error(q{SELECT idgen_segment('odd') FROM digits}), qr/^1690/, 'a tag is used up');
$sql->error(q{SELECT idgen_segment('none')});
is_deeply(
	[
		$server->status('failed_draws') - $before,
		$server->segment('odd', 'failed_draws') - $of_tag
	],
	[ 2, 1 ],
	'failed draws are counted'
);
like($server->segment('odd', 'last_error'), qr/end of its range/, 'and the view has the reason');
$sql->run(q{UPDATE idgen.leaf_alloc SET max_value = 100000}, q{SELECT idgen_segment('odd')});
is($server->segment('odd', 'last_error'),          undef, 'until a reservation succeeds');
is($sql->value(q{SELECT idgen_status('NODE_ID')}), 1,     'SQL can read a status variable');
like($sql->error("SELECT $_"), qr/^1210/, "$_ is refused")
  for q{idgen_status('none')}, q{idgen_tag_status('odd', 'none')};

$sql->run(q{UPDATE idgen.leaf_alloc SET last_reservation = NULL WHERE biz_tag = 'odd'});
$server->script('install');
is($sql->value(q{SELECT last_reservation FROM idgen.leaf_alloc WHERE biz_tag = 'odd'}),
	undef, "the install script does not claim a former primary's tags");

$server->configure(failover_margin => 15);
ok((grep { $_ eq 'batch_near_margin odd' } @{ $server->findings }),
	'batches that are large for the margin are found');
is((scalar grep { /margin/ } @{ $server->mend('batch_near_margin')->findings }),
	0, 'and the fix unsets it');

done_testing();
