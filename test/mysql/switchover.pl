# A planned switchover makes no jump, and leaves the former primary no claim to the tags.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::MySQL qw(is_mariadb listening);
use Test::More;

my $COPY = is_mariadb ? 'SLAVE' : 'REPLICA';
my ($one, $other) = map { Idgen::MySQL->new($_, options => {listening}) } qw(one other);
my $confirm = 'SELECT idgen_confirm_origin_stopped()';

$other->sql->run('SET GLOBAL read_only = 1');
$other->follow($one);
$one->create_tag($_, prefetch => 1) for qw(order idle);
$one->sql->run(q{DO idgen_segment('order'), idgen_segment('idle'), idgen_snowflake()});
is_deeply($other->catch_up($one)->findings, [], 'a replica with nothing set has no finding');
like($other->sql->error($confirm), qr/^1290: .* read_only/, 'and cannot take the tags over');

$one->sql->run('SET GLOBAL read_only = 1');
$other->catch_up($one)->sql->run("STOP $COPY", "RESET $COPY ALL", 'FLUSH BINARY LOGS');
my $log = ($other->sql->rows('SHOW BINARY LOGS'))[-1][0];
is($other->sql->run('SET GLOBAL read_only = 0')->value($confirm), 2,    'a new primary can');
is($other->sql->value(q{SELECT idgen_segment('order')}),          1001, 'and goes on with no jump');
isnt($other->status('node_id'), $one->status('node_id'), 'under a node id of its own');

# The former primary misses the new one's only reservation of a tag.
$one->follow($other, $log)->catch_up($other)->sql->run("STOP $COPY");
is($other->sql->value(q{SELECT idgen_segment('idle')}), 1001, 'also where it draws much later');
$other->crash;
$one->sql->run('SET GLOBAL read_only = 0', 'DO idgen_refresh()');
cmp_ok($one->sql->value(q{SELECT idgen_segment('idle')}),
	'>', 2**46, 'the former primary jumps if it has to take over again');

done_testing();
