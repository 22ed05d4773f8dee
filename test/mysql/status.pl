# Ranges, each tag's status, and who may do what.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::MySQL qw(is_mariadb);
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
		q{idgen_segment_reserve('odd', 5)},
		q{idgen_segment_reserve('odd', '1')},
		q{idgen_segment('odd')}
	],
	[ 1, 21, 31, 3 ],
	'a range is apart from the batches in memory'
);
is_deeply(
	[ $sql->row('SELECT max_id, cached, ids_left, stalls, stall_time > 0 FROM idgen.segments') ],
	[ 31, 8, 4993, 1, 1 ],
	'the view follows'
);
like($sql->error("SELECT idgen_segment_reserve($_)"), qr/^1210/, "no range for $_")
  for q{'odd', 0}, q{'odd', NULL}, q{'odd', 1 << 31}, q{'odd', 'five'}, 'NULL, 1';
like(
	$sql->error(q{SELECT idgen_segment_reserve('odd', 4986)}),
	qr/^1690: .* fewer than 4986/,
	'a range is never cut short'
);
is($sql->value(q{SELECT idgen_segment_reserve('odd', 4985)}), 33, 'and can reach the end');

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

$sql->run(
	q{INSERT INTO idgen.mask_key (name) VALUES ('key')},
	'CREATE USER app@localhost',
	'GRANT ALL ON test.* TO app@localhost'
);
my $app   = $server->session('app');
my %CALLS = (
	draw   => [ q{idgen_segment('odd')}, q{idgen_segment_reserve('odd', 1)} ],
	mask   => [q{idgen_mask(1, 'key')}],
	unmask => [q{idgen_unmask(1, 'key')}],
	admin  => [
		q{idgen_advance_segment('odd', 1)},    'idgen_advance_snowflake(1)',
		q{idgen_tag_status('odd', 'batches')}, 'idgen_coordinator_risks()'
	]
);
is($app->error("SELECT $_"), q{}, "by default any account may call $_")
  for map { @{ $CALLS{$_} } } qw(draw mask unmask);
like($app->error("SELECT $_"), qr/^1227/, "but not $_") for @{ $CALLS{admin} };

$server->configure(require_privileges => 1);
is($app->error('SELECT idgen_snowflake(), idgen_uuid()'),
	q{}, 'snowflakes and UUIDs never need a grant');
for my $kind (qw(draw mask unmask admin))
{
	my $grant;
	for my $call (@{ $CALLS{$kind} })
	{
		($grant) = $app->error("SELECT $call") =~ /^1227: .* needs (GRANT .* TO) this account/;
		ok($grant, "with require_privileges, $call names the grant that it needs");
	}
	$sql->run("$grant app\@localhost");
	$app = $server->session('app');
	is($app->error("SELECT $_"), q{}, 'and works with it') for @{ $CALLS{$kind} };
}
is($sql->error("SELECT $_->[0]"), q{}, "an administrator may call $_->[0]")
  for map { $CALLS{$_} } sort keys %CALLS;
$server->configure(require_privileges => 0);

# The grants that the manual lists for adopting, one after the other.
$sql->run(
	'CREATE USER owner@localhost',
	'GRANT ALL ON test.* TO owner@localhost',
	'GRANT EXECUTE, SELECT, INSERT, UPDATE ON idgen.* TO owner@localhost',
	is_mariadb ? () : 'GRANT IDGEN_ADMIN ON *.* TO owner@localhost',
	'CREATE TABLE owned (id BIGINT AUTO_INCREMENT PRIMARY KEY)'
);
my $statements = $server->client(q{CALL idgen.adopt_sql('test', 'owned', 'id', 'segment', 'owned')},
	'--user=owner');
my $succeeded = eval { $server->client($statements, '--user=owner'); 1 };
like($succeeded ? q{} : $@, qr/ERROR 1419/,
	'with the binary log on, creating a trigger takes more');
is($sql->run('INSERT INTO owned VALUES ()')->insert_id, 1, 'and nothing has changed by then');
$sql->run('SET GLOBAL log_bin_trust_function_creators = 1');
$server->client($statements, '--user=owner');
is($sql->run('INSERT INTO owned VALUES ()')->value(q{SELECT idgen_currval('owned')}),
	2, 'with that, the owner of a database can adopt');

$sql->run(
	q{CREATE DEFINER = owner@localhost VIEW masked AS SELECT idgen_mask(id, 'key') AS id FROM owned},
	q{CREATE DEFINER = app@localhost TRIGGER granted BEFORE UPDATE ON owned FOR EACH ROW DO idgen_mask(1, 'key')},
	q{CREATE TRIGGER roots BEFORE DELETE ON owned FOR EACH ROW DO idgen_unmask(1, 'key')}
);
is_deeply($server->findings, [], 'by default a definer needs no grant');
$server->configure(require_privileges => 1);
my $insert = 'INSERT INTO owned VALUES (NULL)';
like($sql->error($insert), qr/^1227/, "with require_privileges, a trigger needs its definer's");
is($sql->error('SELECT * FROM masked'), q{}, 'a view does not');
like($server->session('owner')->error('SELECT * FROM masked'), qr/^1227/, "but its reader's");
is_deeply(
	$server->findings,
	['missing_grant test.idgen_owned_id'],
	'the health check finds the trigger'
);
is_deeply($server->mend('missing_grant')->findings, [], 'and its fix is a grant');
is($sql->error($insert), q{}, 'with which the trigger works');
$server->configure(require_privileges => 0);

$sql->run(
	'CREATE USER monitor@localhost',
	'GRANT EXECUTE ON PROCEDURE idgen.health_check TO monitor@localhost',
	'GRANT SELECT ON idgen.segments TO monitor@localhost',
	'INSERT INTO owned VALUES (50)'
);
$sql->run(q{UPDATE idgen.leaf_alloc SET last_reservation = NULL WHERE biz_tag = 'odd'});
$server->script('install');
is($sql->value(q{SELECT last_reservation FROM idgen.leaf_alloc WHERE biz_tag = 'odd'}),
	undef, "the install script does not claim a former primary's tags");
is(($server->call('health_check()', '--user=monitor'))[0][1],
	'tag_behind', "a monitor's grants do for the check, and outlast the install script");
is($server->client('SELECT COUNT(cached) FROM idgen.segments', '--user=monitor'),
	"2\n", 'and for the view');

$server->configure(failover_margin => 15);
ok((grep { $_ eq 'batch_near_margin odd' } @{ $server->findings }),
	'batches that are large for the margin are found');
is((scalar grep { /margin/ } @{ $server->mend('batch_near_margin')->findings }),
	0, 'and the fix raises it');

done_testing();
