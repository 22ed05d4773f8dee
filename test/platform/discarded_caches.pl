# Under debug_discard_caches the server drops its catalog caches wherever a concurrent change could,
# and so exposes stale pointers, and loops that wait for the catalogs to stand still.
# It needs a server with assertions, and is slow, so each path runs once.
use strict;
use warnings;

use Idgen::Steps qw(await);
use Idgen::Test;
use Test::More;

my $node = new_node('main', conf => { 'idgen.node_id' => 1, autovacuum => 'off' });
my ($admin, $session) = map { $node->session } 1 .. 2;
is($admin->value('SHOW debug_assertions'), 'on', 'the server has assertions');
$admin->run(
	q{SELECT idgen_create_segment('order', step => 4, max_step => 4), idgen_create_mask_key('key');
	CREATE TABLE orders (id bigint DEFAULT idgen_snowflake(), no bigint DEFAULT idgen_segment('order'))}
);

# Workers get the setting from the file.
$node->reconfigure(debug_discard_caches => 1);
$admin->run('SET debug_discard_caches = 0');
$session->run(q{SET statement_timeout = '120s'});
is($session->value('SHOW debug_discard_caches'), 1, 'and discards its caches');

for my $step (
	[ q{SELECT idgen_segment('order')},                       1 ],
	[ q{INSERT INTO orders DEFAULT VALUES RETURNING no},      2 ],
	[ q{SELECT idgen_currval('order')},                       2 ],
	[ q{SELECT idgen_snowflake() < idgen_snowflake()},        't' ],
	[ q{SELECT idgen_uuid() < idgen_uuid()},                  't' ],
	[ q{SELECT idgen_unmask(idgen_mask(42, 'key'), 'key')},   42 ],
	[ q{SELECT idgen_create_segment('other', start => 7)},    q{} ],
	[ q{SELECT idgen_segment('other')},                       7 ],
	[ q{SELECT idgen_alter_segment('other', step => 5)},      q{} ],
	[ q{SELECT idgen_advance_segment('other', 5000)},         q{} ],
	[ q{SELECT (idgen_segment_reserve('other', 3)).first_id}, 5001 ],
	[ q{SELECT idgen_drop_segment('other')},                  q{} ],
  )
{
	my ($sql, $expected) = @{$step};
	is($session->value($sql), $expected, $sql);
}

await($admin, q{SELECT prefetches > 0 FROM idgen_segments WHERE tag = 'order'});
is(join(q{ }, $session->draw(q{idgen_segment('order')}, 4)),
	'3 4 5 6', 'draws go on into a prefetched batch');

done_testing();
