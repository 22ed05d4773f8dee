# MariaDB or MySQL as the coordinator: its least privileges, its settings, TLS and its replicas.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Coordinator::Certificates qw(new_certificates);
use Idgen::Fleet
  qw(eventually fails_with findings jumps keeps_secret password_file point status_error);
use Idgen::Shards qw(check_shards);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $PASSWORD = 'hunter2 "b" %s @:/';
my $WARNING  = 'warning coordinator_%s idgen.coordinator';
my $DRAW     = q{idgen_segment('order')};

my $tls     = new_certificates();
my $central = Idgen::Coordinator->new('mysql',
	arguments =>
	  [ qw(--log-bin=binlog --sync-binlog=1), map { "--ssl-$_=$tls->{$_}" } qw(ca cert key) ]);
my $node = check_shards($central);
my $port = $central->port;
my $url  = "mysql://idgen\@127.0.0.1:$port/central";
my $file = password_file($PASSWORD);
$node->sql('SELECT idgen_drop_segment(tag) FROM idgen_segments');

my ($setup) = slurp_file('docs/fleet.md') =~ /^(CREATE DATABASE central;.*?)```/ms
  or die "the manual has no set-up for MySQL\n";
$central->sql($setup =~ s/PASSWORD/$PASSWORD/r);
point($node, $url, password_file('hunter3'));
fails_with(
	$node, 'idgen_reopen_fleet()', '58000',
	'Access denied.*Correct what',
	'a wrong password is named, as lasting'
);
point($node, $url, $file);
$node->sql(
	q{SELECT idgen_create_segment('order', step => 1, max_step => 1, prefetch => 1, shared_as => 'order')}
);
is_deeply([ $node->session->draw($DRAW, 3) ], [ 1 .. 3 ], "the manual's user can share a tag");
$node->wait_for('SELECT coordinator_error IS NULL FROM idgen_status');

if (!$central->is_mariadb)
{
	is(
		findings($node),
		sprintf($WARNING, 'unverified'),
		'the check cannot see replicas without a grant'
	);
	$central->sql('GRANT REPLICATION SLAVE ON *.* TO idgen');
	point($node, "$url?", $file);
	$node->wait_for('SELECT coordinator_error IS NULL FROM idgen_status');
}
is(findings($node), q{}, 'a durable coordinator passes the check');
$central->sql('SET GLOBAL innodb_flush_log_at_trx_commit = 2');
is(findings($node), sprintf($WARNING, 'not_durable'), 'one that syncs no commit for us does not');
$central->sql('SET GLOBAL innodb_flush_log_at_trx_commit = 1');

my $writes = q{SELECT writes FROM central.idgen_fleet WHERE `key` = 'counter.order'};
my $before = $central->sql($writes);
$node->sql(q{SELECT idgen_advance_segment('order', 2)});
cmp_ok($central->sql($writes),
	'>', $before, 'an advance that changes nothing is confirmed by a write too');

$central->sql('SET GLOBAL read_only = ON');
like(status_error($node), qr/read-only/, 'a read-only server is not taken for the coordinator');
$central->sql('SET GLOBAL read_only = OFF');

point($node, "mysql://idgen\@localhost/central?socket=" . $central->socket_path, $file);
$central->sql(
	qq{CREATE USER idgen\@localhost IDENTIFIED BY '$PASSWORD'; GRANT ALL ON central.* TO idgen\@localhost}
);
is(eventually($node, $DRAW), 4, 'a Unix socket works');

$central->sql('ALTER USER idgen REQUIRE X509');
my $client = "ssl-cert=$tls->{cert}&ssl_key=$tls->{key}";
point($node, "$url?ssl-ca=$tls->{ca}&$client", $file);
is(eventually($node, $DRAW), 5, 'so does TLS, with a certificate on each side');
point($node, "$url?ssl-ca=" . new_certificates()->{ca} . "&$client", $file);
fails_with($node, $DRAW, '58000', 'certificate',
	"a server that another authority signed is refused");
point($node, "$url?ssl-mode=REQUIRED&$client", $file);
is($node->sql("SELECT $DRAW"), 6, 'unless the URL asks only for encryption');
$central->freeze;
like(status_error($node), qr/did not answer/, 'the wait for a silent server ends under TLS too');
$central->thaw;
ok(eventually($node, $DRAW), 'and service resumes');

# From 11.4 MariaDB makes itself a certificate, unless it is told not to.
my $replica =
  Idgen::Coordinator->new('mysql', arguments => [ $central->is_mariadb ? '--skip-ssl' : () ]);
my ($source, $follower) = $central->is_mariadb ? qw(master slave) : qw(source replica);
my ($log,    $position) = split /\t/,
  $central->sql($central->is_mariadb ? 'SHOW MASTER STATUS' : 'SHOW BINARY LOG STATUS');
$central->sql('GRANT REPLICATION SLAVE ON *.* TO fleet');
$replica->sql(
	'CHANGE',
	$central->is_mariadb ? 'MASTER' : 'REPLICATION SOURCE',
	"TO ${source}_host = '127.0.0.1', ${source}_port = $port, ${source}_user = 'fleet',",
	"${source}_log_file = '$log', ${source}_log_pos = $position; START $follower IO_THREAD"
);
wait_until('the check sees the replica', sub { findings($node) });
is(findings($node), sprintf($WARNING, 'failover_unsafe'), 'an asynchronous replica is reported');

if (!$central->is_mariadb)
{
	$central->sql(q{INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'});
	$replica->sql(q{INSTALL PLUGIN rpl_semi_sync_replica SONAME 'semisync_replica.so'});
}
$central->sql(
	"SET GLOBAL rpl_semi_sync_${source}_wait_point = AFTER_SYNC, GLOBAL rpl_semi_sync_${source}_enabled = ON"
);
$replica->sql(
	"SET GLOBAL rpl_semi_sync_${follower}_enabled = ON; STOP $follower IO_THREAD; START $follower IO_THREAD"
);
is(findings($node), sprintf($WARNING, 'failover_unsafe'), 'so is a wait for it that can time out');
$central->sql("SET GLOBAL rpl_semi_sync_${source}_timeout = 86400000");
ok(wait_until('the check passes', sub { !findings($node) }), "and the check's advice mends that");

$replica->stop;
my $caller = $node->session;
$caller->start("SELECT $DRAW");
wait_until(
	'the call ends',
	sub {
		my @waiting = split /\n/,
		  $central->sql(
			q{SELECT id FROM information_schema.processlist WHERE state LIKE '%semi-sync ACK%'});
		eval { $central->sql("KILL QUERY $_"); 1 } or note $@ for @waiting;
		return $caller->is_ready;
	}
);
is($caller->finish_error->{sqlstate},
	'58000', 'a write counts for nothing if its wait for the replica is killed');

# Each of these writes a row that no earlier one has locked.
$node->session->error("SELECT idgen_create_segment('$_', shared_as => '$_')") for qw(a b);
is(
	$central->sql(
		q{SELECT count(*) FROM information_schema.processlist WHERE info LIKE '/* idgen %' AND time > 1}
	),
	1,
	'while the replica is away, a server keeps one connection waiting for it'
);
if ($central->is_mariadb)
{
	$central->sql('SET GLOBAL rpl_semi_sync_master_enabled = OFF');
	$central->sql(
		'SET GLOBAL rpl_semi_sync_master_wait_no_slave = OFF, GLOBAL rpl_semi_sync_master_enabled = ON'
	);
	ok(eventually($node, $DRAW), 'a server that is set not to wait without replicas takes writes');
	is(jumps('order', $node), 0, 'and none of that is taken for a loss');
}
$replica->start;

if ($central->is_mariadb)
{
	# The worker may still be waiting for the old coordinator, so let it reach the new one first.
	point($node, $replica->url . '?ssl-mode=REQUIRED');
	status_error($node, qr/TLS|SSL/);
	fails_with($node, $DRAW, '58000', 'TLS|SSL',
		'a server without TLS is refused if the URL asks for it');
}
keeps_secret($node, 'hunter', 'no password reaches a log or a view');

done_testing();
