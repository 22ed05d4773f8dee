# No ID comes twice over a crash, a wrong clock or a restore.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Ledger;
use Idgen::MySQL qw(is_mariadb);
use Idgen::Wait  qw(wait_until);
use Test::More;

# With these options the server itself would lose the last second of commits.
my $server = Idgen::MySQL->new(
	'main',
	clock    => 0,
	settings => { node_id => 5 },
	options  => {
		'innodb-flush-log-at-trx-commit' => 0,
		'innodb-flush-log-at-timeout'    => 2700,
		'log-bin'                        => undef,
		'skip-log-bin'                   => undef
	}
);
my ($snowflakes, $segments) = map { Idgen::Ledger->new } 1 .. 2;

sub draw_both
{
	my ($session) = @_;
	$snowflakes->add($session->draw('idgen_snowflake()', 100));
	$segments->add($session->draw(q{idgen_segment('order')}, 100));
	return;
}

$server->create_tag('order');
if (is_mariadb)
{
	like(
		$server->sql->error(q{SELECT idgen_segment('order')}),
		qr/^1290: .* a crash would lose/,
		'segments are refused where no commit can be made to last'
	);
	$server->{options}{'innodb-flush-log-at-trx-commit'} = 2;
	$server->sql->run('SET GLOBAL innodb_flush_log_at_trx_commit = 2');
}
$server->create_tag('synced');
$server->sql->run('FLUSH ENGINE LOGS');

# kill -9 shows a missing flush only by luck, since InnoDB writes its log soon in any case.
my $synced = q{SHOW GLOBAL STATUS LIKE 'Com_flush'};
my $before = ($server->sql->row($synced))[1];
cmp_ok(($server->sql->run(q{DO idgen_segment('synced')})->row($synced))[1],
	'>', $before, 'the log is flushed before an ID is issued');

draw_both($server->session->run('BEGIN'));
$server->crash->set_clock('-1h')->start->set_clock('-1h');
draw_both($server->sql);
$snowflakes->is_rising('snowflakes rise over kill -9 with the clock set back');
$segments->is_rising('and so do segments, though their transaction never ended');
cmp_ok($segments->highest,          '<=', 2200,      'at most two batches are lost');
cmp_ok($server->status('ahead_by'), '>',  3_000_000, 'the status says how far ahead IDs are');

$server->sql->run('DELETE FROM idgen.snowflake_mark', 'FLUSH ENGINE LOGS');
$server->crash->start(node_id => 2);
draw_both($server->sql);
$snowflakes->is_rising('the file alone keeps them rising, under a lower node id too');

$server->set_clock(60);
draw_both($server->sql);
$server->set_clock(50);
draw_both($server->sql);
$snowflakes->is_rising('by default they go on when the clock steps back');
cmp_ok($server->status('clock_rollbacks'), '>=', 1, 'which is counted');
like($server->log_text, qr/idgen: the clock has moved backwards/, 'and logged');

my $rolled_back = qr/^1290: idgen: the clock has moved backwards/;
$server->set_clock(-3600)->configure(on_clock_rollback => 'ERROR');
like($server->sql->error('SELECT idgen_snowflake()'), $rolled_back, 'the policy "error" fails');
$server->configure(on_clock_rollback => 'wait', max_clock_wait => 50);
like($server->sql->error('SELECT idgen_snowflake()'), $rolled_back, '"wait" fails in the end');
$server->configure(max_clock_wait => 600_000);
my $waiter = $server->session->start('SELECT idgen_snowflake() AS waiting');
wait_until(
	'the draw waits',
	sub {
		$server->sql->value(
			q{SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE '%AS waiting'});
	}
);
$server->set_clock(70);
$snowflakes->add($waiter->finish);
$snowflakes->is_rising('or goes on once the clock is right');

$server->set_clock('+2y');
my $id = $server->sql->value('SELECT idgen_snowflake()');
cmp_ok(($id - $snowflakes->highest) >> 22, '<', 3_600_000, 'a jump of years is not believed');
is($server->status('clock_jumps'), 1, 'and is counted');
$snowflakes->add($id);
$server->set_clock(3600);

# The target has drawn from a tag of the same name, has another node id, and is an hour behind.
$server->create_table('orders', 'snowflake');
$server->create_table('lines_', 'segment', 'order');
$server->sql->run(q{INSERT INTO idgen.mask_key (name) VALUES ('key')},
	map { "INSERT INTO $_ (n) SELECT d FROM digits" } qw(orders lines_));
my $masked = $server->sql->value(q{SELECT idgen_mask(1, 'key')});
my $target = Idgen::MySQL->new('target', settings => { node_id => 1 });
$target->create_tag('order');
$target->sql->run(q{SELECT idgen_segment('order'), idgen_snowflake()});
my $near = $target->sql->value('SELECT mark - (500 << 22) FROM idgen.snowflake_mark');
$target->sql->run("UPDATE idgen.snowflake_mark SET mark = $near", 'DO idgen_refresh()');
cmp_ok($target->sql->value('SELECT idgen_snowflake()'),
	'>', $near, "a restored mark counts even below the server's own");
$target->client($server->dump_databases(qw(idgen test)));
$target->sql->run('DO idgen_refresh()', map { "INSERT INTO $_ (n) VALUES (-1)" } qw(orders lines_));
is($target->sql->value("SELECT n FROM $_ ORDER BY id DESC LIMIT 1"),
	-1, "after a restore, new keys exceed those of $_")
  for qw(orders lines_);
is($target->sql->value(q{SELECT idgen_mask(1, 'key')}), $masked, 'and masks are the same');
cmp_ok($target->sql->value(q{SELECT idgen_currval('order')}), '>', 2**46, 'a restored tag jumps');
$server->crash;

my $past = $target->sql->value(q{SELECT idgen_snowflake_floor(UNIX_TIMESTAMP() + 86400)});
$target->sql->run("UPDATE idgen.snowflake_mark SET mark = GREATEST(mark, $past) + 1",
	'DO idgen_refresh()');
cmp_ok($target->sql->value('SELECT idgen_snowflake()'),
	'>', $past, 'raising the marks advances snowflakes');
$target->sql->run('DELETE FROM idgen.snowflake_mark');
unlink $target->crash->directory . '/data/idgen.mark';
cmp_ok($target->start->sql->value('SELECT idgen_snowflake()'),
	'<', $past, 'and removing them forgets the future');

my $mark = $target->directory . '/data/idgen.mark';
truncate $mark, 20 or BAIL_OUT("could not truncate $mark: $!");
like(
	$target->sql->run('DO idgen_refresh()')->error('SELECT idgen_snowflake()'),
	qr/idgen[.]mark .* is damaged/,
	'a damaged mark is an error, not a fresh start'
);

$target->crash->start(node_id => -2, layout => 'twitter');
like(
	$target->sql->error('SELECT idgen_snowflake()'),
	qr/^1231: .*node_id must be/,
	'a node id out of range in the options fails'
);
for my $malformed ('five', q{})
{
	$target->crash->start(node_id => $malformed);
	like(
		$target->sql->error('SELECT idgen_snowflake()'),
		is_mariadb ? qr/^1290: .* did not start/ : qr/^1305: .* does not exist/,
		"with the node id \"$malformed\", idgen does not start"
	);
}
$target->crash;

# With a binary log, InnoDB leaves its commits to the server's recovery, which these options spoil.
my %SPOILER =
  is_mariadb ? ('init-rpl-role' => 'SLAVE') : ('log-bin' => undef, 'skip-log-bin' => undef);
for my $policy (is_mariadb ? (1 .. 3) : 1)
{
	my $logging = Idgen::MySQL->new(
		"logging$policy",
		options => {
			'sync-binlog'                    => 1,
			'innodb-flush-log-at-trx-commit' => $policy,
			'innodb-flush-log-at-timeout'    => 2700
		}
	);
	$logging->create_tag('order', prefetch => 1);
	my $first = $logging->sql->value(q{SELECT idgen_segment_reserve('order', 5000)});
	$logging->crash->{options} = { %{ $logging->{options} }, %SPOILER };
	is(
		$logging->start->sql->value(q{SELECT idgen_segment('order')}),
		$first + 5000,
		"recovery keeps a reservation, with innodb_flush_log_at_trx_commit = $policy"
	);
	$logging->crash;
}

done_testing();
