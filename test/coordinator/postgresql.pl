# A PostgreSQL database as the coordinator, and the least that its role needs.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet
  qw(eventually fails_with findings jumps keeps_secret new_member password_file point status_error);
use Idgen::Manual qw(sql_blocks);
use Idgen::Shards qw(check_shards);
use Idgen::Test;
use IO::Socket::INET;
use Test::More;

my $PASSWORD = q{hunter2 'a' \\ @:/};
my $RISK     = 'warning coordinator_not_durable idgen.coordinator';

my $coordinator = Idgen::Coordinator->new('postgresql');
my $node        = check_shards($coordinator);
my $central     = $coordinator->node;
my $url         = 'postgresql://idgen@127.0.0.1:' . $central->port . '/central';
$node->sql('SELECT idgen_drop_segment(tag) FROM idgen_segments');

point($node, $coordinator->url(2));
my ($example) = grep { /shared_as/ } map { $_->{sql} } sql_blocks('docs/fleet.md');
like(
	$node->sql($example =~ s/'orders'/'example'/r),
	qr/^\d{19}[|]1\n\d+[|]lease[|]/m,
	"the manual's example runs"
);
$node->sql(q{SELECT idgen_drop_segment('order')});

my $hasty = new_member('hasty', $coordinator->url(1), lease_ttl => '1s');
eventually($hasty, 'idgen_snowflake()');
$central->sql(
	q{CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1.1); RETURN NULL; END';
	CREATE TRIGGER dawdle BEFORE UPDATE ON fleet1.idgen_fleet EXECUTE FUNCTION dawdle()}
);
$hasty->wait_for('SELECT lease_expires_at IS NULL FROM idgen_status');
is($hasty->session->error('SET statement_timeout = 20000; SELECT idgen_snowflake()')->{sqlstate},
	'58000', 'a call fails if every lease has run out by the time it is granted');
$hasty->stop;

# A server with no lease tries one node id after another, so no row lock holds it back.
my $newcomer = new_member('newcomer', $coordinator->url(3) . '&application_name=newcomer');
eventually($newcomer, 'idgen_snowflake()');
$newcomer->crash;
unlink $newcomer->data_dir . '/idgen.fleet';
$central->reconfigure(synchronous_standby_names => 'absent');
$newcomer->start;
$newcomer->session->error('SELECT idgen_snowflake()');
is(
	$central->sql(
		q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'newcomer' AND wait_event = 'SyncRep'}
	),
	1,
	'while a synchronous standby is away, a server keeps one connection waiting for it'
);
$central->reconfigure(synchronous_standby_names => q{});
ok(eventually($newcomer, 'idgen_snowflake()'), 'and goes on when that wait ends');
$newcomer->stop;

is(findings($node), $RISK, 'the check warns of fsync = off');
unlink $central->data_dir . '/pg_hba.conf';
$central->append_conf('pg_hba.conf',
	"local all all trust\nhost all all 127.0.0.1/32 scram-sha-256");
$central->reconfigure(fsync => 'on');

my ($setup) =
  grep { /CREATE ROLE idgen/ } map { $_->{sql} } sql_blocks('docs/fleet.md');
$central->sql('CREATE DATABASE central');
$central->sql("REVOKE ALL ON SCHEMA public FROM PUBLIC; $setup", 'central');
my $admin = $central->session(dbname => 'central');
$admin->run('ALTER ROLE idgen PASSWORD ' . $admin->dbh->quote($PASSWORD));

point($node, $url, password_file('hunter3'));
like(
	status_error($node),
	qr/password authentication failed for user "idgen"/,
	'a wrong password is named'
);
keeps_secret($node, 'hunter', 'and not shown');
fails_with($node, 'idgen_reopen_fleet()', '58000', 'Correct what', 'its hint promises no recovery');

# The server's lease is put back at the new place, which takes the same rights as a first one.
point($node, $url, password_file($PASSWORD));
$node->sql(
	q{SELECT idgen_create_segment('order', step => 1, max_step => 1, prefetch => 1, shared_as => 'order')}
);
is_deeply(
	[ $node->session->draw(q{idgen_segment('order')}, 3) ],
	[ 1 .. 3 ],
	"the manual's role can share a tag"
);
$node->wait_for('SELECT coordinator_error IS NULL FROM idgen_status');
is($admin->value(q{SELECT count(*) FROM idgen.idgen_fleet WHERE key LIKE 'node.%'}),
	1, 'and hold a lease');
is(findings($node), q{}, 'a durable coordinator passes the check');

$admin->run('ALTER TABLE idgen.idgen_fleet SET UNLOGGED');
is(findings($node), $RISK, 'an unlogged table does not');

$admin->run('REVOKE SELECT ON idgen.idgen_fleet FROM idgen');
like(
	status_error($node),
	qr/permission denied for table idgen_fleet/,
	'a missing privilege is named'
);
$admin->run('GRANT SELECT ON idgen.idgen_fleet TO idgen');
is(eventually($node, q{idgen_segment('order')}), 4, 'and a grant mends it');

$admin->run('ALTER TABLE idgen.idgen_fleet SET LOGGED');
$central->reconfigure(synchronous_standby_names => 'absent');
$central->sql('CHECKPOINT');
my $caller = $node->session;
$caller->start(q{SELECT idgen_segment('order')});
wait_until(
	'the call ends',
	sub {
		$admin->run(
			q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'});
		return $caller->is_ready;
	}
);
like(
	$caller->finish_error->{message},
	qr/could not use the coordinator/,
	"a write counts for nothing if the wait for the coordinator's standby is cancelled"
);
$central->reconfigure(synchronous_standby_names => q{});
eventually($node, q{idgen_segment('order')});
is(jumps('order', $node), 0, 'and that is not taken for a loss');

my $silent = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 16)
  or die "could not listen: $!\n";
point($node, $url =~ s/@/'@127.0.0.1:' . $silent->sockport . q{,}/er, password_file($PASSWORD));
cmp_ok(eventually($node, q{idgen_segment('order')}),
	'>', 4, 'a host that is silent does not hide the next one in the URL');

point($node, $url, password_file($PASSWORD));
$central->crash;
$central->start;
$admin = $central->session(dbname => 'central');
eventually($node, q{idgen_segment('order')});
is(jumps('order', $node), 0, 'nor is a crash, with fsync on');

$node->wait_for('SELECT coordinator_error IS NULL FROM idgen_status');
$admin->run('DROP TABLE idgen.idgen_fleet');
like(
	status_error($node),
	qr/Table idgen_fleet is missing, and could not be created: permission denied/,
	'so is a missing table'
);
keeps_secret($node, 'hunter', 'no password reaches a log or a view');

done_testing();
