# PostgreSQL and this server lease their node ids from one coordinator.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Coordinator;
use Idgen::Fleet qw(new_member node_of);
use Idgen::Ledger;
use Idgen::MySQL;
use Idgen::Wait qw(wait_until);
use Test::More;

# Returns the first error of a draw that matches, which may be the empty one.
sub await_draw
{
	my ($server, $pattern) = @_;
	my $error;
	wait_until("a draw ends with $pattern",
		sub { ($error = $server->sql->error('SELECT idgen_snowflake()')) =~ $pattern });
	return $error;
}

sub drawn_node
{
	my ($server) = @_;
	await_draw($server, qr/^$/);
	return $server->sql->value('SELECT idgen_last_snowflake()') >> 12 & 1023;
}

my $redis    = Idgen::Coordinator->new('redis');
my $route    = $redis->route;
my $server   = Idgen::MySQL->new('main', settings => { coordinator => $route->url });
my $postgres = new_member('postgres', $redis->url);
my $ledger   = Idgen::Ledger->new;

sub draw_on_both
{
	$server->sql->start_drawing('idgen_snowflake()', 20_000);
	$ledger->add($postgres->session->draw('idgen_snowflake()', 20_000), $server->sql->finish);
	return;
}

sub ttl_warnings
{
	return scalar grep { /^coordinator_ttl_differs / } @{ $server->findings };
}

my ($ours, $theirs) = (drawn_node($server), node_of($postgres));
isnt($ours, $theirs, 'the two servers lease different node ids');
is_deeply(
	[ map { $server->status($_) } qw(node_id node_source coordinator_error) ],
	[ $ours, 'lease', q{} ],
	'as the status says'
);
like($server->status('lease_expires_at'), qr/^\d{4}-\d\d-\d\d \d\d:/, 'with the end of the lease');
draw_on_both();

my $id = $server->sql->value('SELECT idgen_snowflake()');
is(
	$postgres->sql(
		"SELECT to_char(idgen_snowflake_time($id) AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.MS')"),
	$server->sql->value("SELECT idgen_snowflake_time($id)"),
	'PostgreSQL reads the same time in an ID'
);

$server->configure(node_id => $theirs);
like(
	await_draw($server, qr/^(?!1205|.*could not use)/),
	qr/^1290: .*another server/i,
	"PostgreSQL's node id cannot be claimed"
);
$server->configure(node_id => 'DEFAULT', layout => 'discord');
like(
	await_draw($server, qr/^(?!1205|.*could not use)/),
	qr/^1290: .*layout/,
	"nor can a layout differ from the fleet's"
);
$server->configure(layout => 'DEFAULT');
$ours = drawn_node($server);
draw_on_both();

$server->crash->start;
isnt(drawn_node($server), $ours, 'after kill -9 the server leases another id at once');
draw_on_both();

# Cut off, it must stop before PostgreSQL takes its id over.
$server->configure(node_id => 700, lease_ttl => 3000);
is(drawn_node($server), 700, 'a free id can be claimed');
is(ttl_warnings(),      1,   "the check warns of a shorter lease than the fleet's");
my $successor = Idgen::Ledger->new;
$route->cut;
my $error;
wait_until(
	'the lease has run out',
	sub {
		return 1 if $error = $server->sql->error('SELECT idgen_snowflake()');
		$successor->add($server->sql->value('SELECT idgen_last_snowflake()'));
		return 0;
	}
);
like(
	$error,
	qr/^1290: idgen: .*coordinator/,
	'out of reach of the coordinator, snowflakes end with the lease'
);
isnt($server->status('coordinator_error'), q{}, 'and the status says why');
is($server->sql->error('SELECT idgen_uuid()'), q{}, 'UUIDs go on');
$postgres->reconfigure('idgen.node_id' => 700);
wait_until('PostgreSQL has the id', sub { node_of($postgres) == 700 });
$successor->add($postgres->session->draw('idgen_snowflake()', 100));
$successor->is_rising('PostgreSQL takes the id over, above every ID issued under it');
isnt($server->sql->error('SELECT idgen_snowflake()'), q{}, 'while its last holder issues none');
$route->mend;
$server->configure(node_id => 'DEFAULT', lease_ttl => 'DEFAULT');
$ours = drawn_node($server);
draw_on_both();
$ledger->is_unique('no ID came twice');
is(ttl_warnings(), 0, 'and equal leases pass the check');
$server->configure(lease_ttl => 120_000);
is(ttl_warnings(), 1, 'a longer one does not');
$server->sql->run('SELECT idgen_reopen_fleet()');
is(ttl_warnings(), 0, "until it is made the fleet's");

is($server->stop, 0, 'the server stops cleanly');
like($redis->command('HGET', "idgen:node.$ours", 'text'), qr/ expires=0$/, 'and gives its id back');
drawn_node($server->start);
$route->cut;
is($server->stop, 0, 'a silent coordinator does not keep it from stopping');

# A new node id makes the lease's thread the first to read the clock.
my $jumping = Idgen::MySQL->new('jumping', clock => 0, settings => { coordinator => $redis->url });
drawn_node($jumping);
$jumping->set_clock('+2y')->configure(node_id => 800);
is(drawn_node($jumping), 800, 'a lease is taken after a jump of the clock');
cmp_ok(($jumping->sql->value('SELECT idgen_last_snowflake()') - $id) >> 22,
	'<', 3_600_000, 'and does not make the server believe it');
$jumping->crash;

# Each driver brings its client library into the server's process.
for my $kind (qw(postgresql zookeeper mysql))
{
	my $coordinator = Idgen::Coordinator->new($kind);
	unlink $server->directory . '/data/idgen.fleet';
	$server->start(coordinator => $coordinator->url);
	$postgres = new_member("with_$kind", $coordinator->url);
	isnt(node_of($postgres), drawn_node($server), "a fleet can be shared through $kind");
	my $numbers = Idgen::Ledger->new;
	$postgres->sql(q{SELECT idgen_create_segment('order', step => 10, shared_as => 'orders')});
	$server->create_tag($kind, step => 10, shared_as => q{'orders'});
	$server->sql->start_drawing("idgen_segment('$kind')", 3000);
	$numbers->add($postgres->session->draw(q{idgen_segment('order')}, 3000), $server->sql->finish);
	$numbers->is_unique('and so can a counter');
	is($server->stop, 0, 'and the server stops cleanly');
	$postgres->stop;
	$coordinator->stop;
}

done_testing();
