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

# The pool has sessions from before the adoption, and then new ones.
$node->sql(
	q{CREATE TABLE served (id serial PRIMARY KEY); CREATE TABLE tagged (id serial PRIMARY KEY);
	GRANT ALL ON served, tagged, served_id_seq TO app; CALL idgen_adopt_schema('public');
	SELECT idgen_adopt('tagged', 'id', 'segment')}
);
for my $sessions (qw(old new))
{
	my $wrong = 0;
	for my $table ((qw(served tagged)) x 5)
	{
		my @busy = @clients[ 0 .. 2 ];
		$_->run('BEGIN') for @busy;
		my @keys = map { $_->value("INSERT INTO $table DEFAULT VALUES RETURNING id") } @busy;
		$wrong += grep {
			$busy[$_]
			  ->value("SELECT lastval() = $keys[$_] AND currval('${table}_id_seq') = $keys[$_]") ne
			  't'
		} keys @busy;
		$_->run('COMMIT') for @busy;
	}
	is($wrong, 0, "in the pool's $sessions sessions each transaction reads its own keys");
	my @pids = $node->session->column(q{SELECT pid FROM pg_stat_activity WHERE usename = 'app'});
	$node->sql("SELECT pg_terminate_backend($_, 60000)") for $sessions eq 'old' ? @pids : ();
	wait_until(
		'PgBouncer has seen them end',
		sub {
			(() = PostgreSQL::Test::Utils::slurp_file($node->logfile . '.pgbouncer') =~
				  /S-.*closing because/g) >= 3;
		}
	);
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
