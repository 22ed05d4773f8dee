# Uninstalling and shutting down under load neither hang nor crash.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Ledger;
use Idgen::MySQL qw(is_mariadb);
use Idgen::Wait  qw(wait_until);
use Test::More;

my $server = Idgen::MySQL->new('main', settings => { node_id => 9 });
my $ledger = Idgen::Ledger->new;

# Sessions that draw until they fail, and a worker that waits for a lock when the end comes.
sub start_load
{
	my $locker = $server->session->run('BEGIN',
		q{SELECT * FROM idgen.leaf_alloc WHERE biz_tag = 'locked' FOR UPDATE});
	my $before = $server->max_id('busy');
	my @sessions =
	  map { $server->session->start("SELECT 1 FROM numbers, numbers AS more WHERE $_ < 0") }
	  (q{idgen_segment('busy')}) x 2, 'idgen_snowflake()', q{idgen_segment('locked')};
	wait_until('batches are being reserved', sub { $server->max_id('busy') > $before + 100 });
	return ($locker, @sessions);
}

sub draw
{
	$ledger->add($server->sql->draw(q{idgen_segment('busy')}, 10));
	return;
}

sub succeeds
{
	my ($script) = @_;
	return eval { $server->script($script); 1 };
}

$server->create_tag($_, step => 10, max_step => 10) for qw(busy locked);
$server->configure(max_wait => 600_000);
$server->create_table('orders', 'snowflake');
ok(!succeeds('uninstall'), 'the uninstall script stops at a table that uses idgen');
is($server->sql->error('INSERT INTO orders (n) VALUES (1)'), q{}, 'which still works');
$server->sql->run('DROP TABLE orders');

for my $round (1 .. 2)
{
	draw();
	my ($locker, @sessions) = start_load();
	ok(succeeds('uninstall'), "it succeeds under load, round $round") or diag($@);
	like(
		$_->finish_error,
		qr/not installed|does not exist|shutting down|session for a worker/,
		'a running statement gets an error'
	) for @sessions;
	like($server->sql->error('SELECT idgen_snowflake()'), qr/^1305/, 'the functions are gone');
	$locker->run('ROLLBACK');
	$server->script('install');
	next if $server->sql->value('SELECT VERSION()') !~ /^8[.]0/;
	like(
		$server->sql->error('SELECT idgen_snowflake()'),
		qr/^1290: .* restart it/,
		'MySQL 8.0 has not read the options, and does not draw as node 0'
	);
	$server->configure(node_id => 9);
}
draw();
$ledger->is_rising('IDs rise over a reinstall');
is($server->status('node_id'), 9, 'which reads the options again');

ok(succeeds('install'), 'the install script can be run again');
if (is_mariadb)
{
	$server->sql->run('UNINSTALL PLUGIN idgen');
	like(
		$server->sql->error("SELECT $_"),
		qr/^1290: idgen: idgen is not installed/,
		"$_ fails without the plugin"
	  )
	  for 'idgen_snowflake()', q{idgen_segment('busy')}, 'idgen_uuid()', 'idgen_last_snowflake()',
	  'idgen_snowflake_time(1)', q{idgen_mask(1, 'key')};
	$server->script('install');
}
else
{
	my $user = $server->session->start('SELECT idgen_uuid(), SLEEP(600) AS asleep');
	my $id   = wait_until(
		'the statement runs',
		sub {
			$server->sql->value(
				q{SELECT id FROM information_schema.processlist WHERE state = 'User sleep'});
		}
	);
	like(
		$server->sql->error(q{UNINSTALL COMPONENT 'file://component_idgen'}),
		qr/De-initialization .* failed/,
		'UNINSTALL gives up on a function that stays in use'
	);
	is($server->sql->error('SELECT idgen_snowflake(), idgen_uuid()'),
		q{}, 'and leaves idgen working');
	$server->sql->run("KILL QUERY $id");
	$user->finish_error;

	$server->sql->run(q{RENAME USER 'idgen.worker'@'localhost' TO away}, 'DO idgen_refresh()');
	like(
		$server->sql->error('SELECT idgen_snowflake()'),
		qr/account 'idgen.worker'.* does not exist/,
		"a missing account is named"
	);
	$server->sql->run(q{RENAME USER away TO 'idgen.worker'@'localhost'},
		'SET PERSIST idgen.node_id = 11');
	$server->{settings} = {};
}

for my $round (1 .. 2)
{
	my @sessions = start_load();
	is($server->stop, 0, "the server shuts down cleanly under load, round $round");
	$_->finish_error for @sessions[ 1 .. $#sessions ];
	$server->start;
	draw();
}
$ledger->is_rising('IDs rise over the shutdowns');
is($server->status('node_id'), 11, 'and SET PERSIST lasts') if !is_mariadb;
unlike($server->log_text, qr/jump/, 'none of this has made a jump');
unlike($server->log_text, qr/got signal|Assertion|threads didn't exit/, 'the log shows no crash');

done_testing();
