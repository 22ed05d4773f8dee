# PgBouncer in transaction mode, where each transaction may get another server session.
use strict;
use warnings;

use Idgen::Steps qw(draw_together);
use Idgen::Test;
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

my $node = new_node('main');
$node->sql(
	q{CREATE ROLE app LOGIN;
	SELECT idgen_create_segment('order', step => 10), idgen_grant_segment('order', 'app')}
);

my $directory = PostgreSQL::Test::Utils::tempdir_short();
my ($host, $port) = ($node->host, $node->port);
append_to_file("$directory/users",         qq{"app" ""\n});
append_to_file("$directory/pgbouncer.ini", <<"END");
[databases]
postgres = host=$host port=$port
[pgbouncer]
unix_socket_dir = $directory
listen_port = $port
auth_type = trust
auth_file = $directory/users
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
END

# Debian keeps it where an ordinary user's PATH does not look.
local $ENV{PATH} = "$ENV{PATH}:/usr/sbin";
my $pooler =
  IPC::Run::start([ 'pgbouncer', "$directory/pgbouncer.ini" ], '>&', $node->logfile . '.pgbouncer');

END
{
	local $? = $?;
	$pooler->kill_kill if $pooler;
}
wait_until('PgBouncer listens', sub { -S "$directory/.s.PGSQL.$port" });

my @clients = map { Idgen::Session->new(host => $directory, port => $port, user => 'app') } 1 .. 9;
$_->run('BEGIN')  for @clients[ 0 .. 2 ];
$_->run('COMMIT') for @clients[ 0 .. 2 ];
my %backends = map { $clients[0]->value('SELECT pg_backend_pid()') => 1 } 1 .. 6;
is(scalar keys %backends, 3, 'one client moves between server sessions');

for my $generator (q{idgen_segment('order')}, 'idgen_snowflake()', 'idgen_uuid()')
{
	my $ledger = new_ledger();
	$ledger->add($_->value("SELECT $generator")) for (@clients[ 0, 1 ]) x 50;
	$ledger->add_concurrent(draw_together(\@clients, $generator, 200));
	$ledger->is_rising("$generator rises through the pool");
}

$clients[0]->run('BEGIN');
my $id = $clients[0]->value(q{SELECT idgen_segment('order')});
$clients[1]->run(q{SELECT idgen_segment('order')});
is($clients[0]->value(q{SELECT idgen_currval('order')}),
	$id, 'idgen_currval holds in a transaction');
$clients[0]->run('COMMIT');
is(
	$node->sql(
		q{SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE usename = 'app'}),
	0,
	'no lock outlives a transaction'
);

done_testing();
