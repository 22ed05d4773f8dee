# A Redis with a replica that lags, goes away, takes over, or does so while the primary still runs.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet qw(eventually fails_with findings jumps new_member node_of point status_error);
use Idgen::Test;
use IO::Socket::INET;
use Test::More;

my $ORDER   = q{idgen_segment('order')};
my $SMALL   = q{idgen_segment('small')};
my $WARNING = 'warning coordinator_%s idgen.coordinator';
my $SETUP   = q{
	SELECT idgen_create_segment('order', max_step => 1000, shared_as => 'order');
	SELECT idgen_create_segment('small', step => 100, max_step => 100, prefetch => 1, max_value => 100000,
		shared_as => 'small')};

my ($one, $two) = map { Idgen::Coordinator->new('redis') } 1, 2;
$two->follow($one);
my ($east, $west) = map { new_member($_, $one->url, lease_ttl => '2s') } qw(east west);
my ($orders, $smalls) = map { new_ledger() } 1, 2;
$_->sql($SETUP) for $east, $west;

sub draw_orders
{
	my ($node, $count) = @_;
	$orders->add(eventually($node, $ORDER), $node->session->draw($ORDER, $count));
	return;
}

sub settle
{
	my ($node, $url) = @_;
	point($node, $url);
	$node->wait_for(
		'SELECT lease_expires_at IS NOT NULL AND coordinator_error IS NULL FROM idgen_status');
	return;
}

node_of($_) for $east, $west;
is(
	findings($east),
	sprintf($WARNING, 'failover_unsafe'),
	'the check says what the default leaves open'
);
settle($west, $one->url . '?replicas=1');
is(findings($west), q{}, 'and passes once every write needs the replica');
settle($west, $one->url);

$two->freeze;
ok(
	status_error($east, qr/Only 0 of 1 Redis replicas/),
	'a write does not count while a replica is silent'
);
$two->thaw;

# A second link from the replica's address, which confirms nothing, as one does that is half open.
my $ghost = IO::Socket::INET->new('127.0.0.1:' . $one->port) or die "could not connect: $!\n";
print {$ghost} 'REPLCONF listening-port ', $two->port, "\r\n";
readline $ghost;
print {$ghost} "SYNC\r\n";
wait_until('the replica is listed twice', sub { $one->attached == 2 });
draw_orders($east, 5000);
is($one->attached, 2, 'a replica that is listed twice counts once');
close $ghost or die "could not disconnect: $!\n";

draw_orders($_, 10) for $east, $west;
$two->detach_from($one);
draw_orders($east, 16_000);
$smalls->add($east->session->draw($SMALL, 900));
is($east->session->error(q{SELECT idgen_advance_segment('order', 500000000)})->{message},
	q{}, 'the fleet goes on without a replica, however far');
draw_orders($east, 10);

# The pair is split: east stays with the old primary.
my $origin  = node_of($east);
my $standby = $east->new_standby('standby', conf => { 'idgen.coordinator' => $two->url });
$two->command(qw(REPLICAOF NO ONE));
settle($west, $two->url);
$standby->promote;
isnt(
	node_of($standby) % 2,
	$origin % 2,
	"a standby on the other side does not take its origin's node id"
);
draw_orders($_, 16_000) for $west, $east, $standby;
$smalls->add(eventually($west, $SMALL), $west->session->draw($SMALL, 2000));
$orders->is_unique('neither side of a split repeats the IDs of the other');
$smalls->is_rising('the new primary starts above all that the old one has handed out');
cmp_ok($smalls->highest, '<', 5000, 'and jumps only 1 to 2% of a small range');
like(
	$west->log_since(0),
	qr/the coordinator has lost writes: shared counters jump/,
	'the failover is logged'
);
$standby->stop;

point($east, $one->url . '?replicas=1');
ok(status_error($east, qr/Only 0 of 1/), 'with replicas=1 an old primary takes no write');
$one->follow($two);
ok(status_error($east, qr/is a replica/), 'a replica is not taken for the primary');
settle($east, $two->url);
draw_orders($_, 5000) for $east, $west;
$orders->is_unique('the fleet is whole again with no repair');

$one->stop;
$west->stop;

# An old primary comes back as one, after its successor has served alone.
my ($first, $second) = map { Idgen::Coordinator->new('redis') } 1, 2;
$second->follow($first);
$east->sql('SELECT idgen_drop_segment(tag) FROM idgen_segments');
settle($east, $first->url);
$east->sql($SETUP);
$orders = new_ledger();
draw_orders($east, 10);
$first->stop;
$second->command(qw(REPLICAOF NO ONE));
settle($east, $second->url);
draw_orders($east, 3000);
$first->start;
$second->follow($first);
my $before = jumps('order', $east);
settle($east, $first->url);
draw_orders($east, 3000);
is(jumps('order', $east), $before + 1, 'a failover that is undone is another jump');
$orders->is_rising('and repeats nothing');
$_->stop for $first, $second;

my $watched = Idgen::Coordinator->new('sentinel', replicas => 1, query => q{});
my $ledger  = new_ledger();
my $ticket  = q{idgen_segment('ticket')};
$east->sql('SELECT idgen_drop_segment(tag) FROM idgen_segments');
settle($east, $watched->url(1));
$east->sql(
	q{SELECT idgen_create_segment('ticket', step => 1, max_step => 1, prefetch => 1, shared_as => 'ticket')}
);
$ledger->add($east->session->draw($ticket, 10));
is($watched->primary->command(qw(-n 1 HGET idgen:counter.ticket number)),
	10, 'the sentinels lead to the primary');
my $old = $watched->primary;
($watched->sentinels)[0]{daemon}->signal('STOP');
$old->stop;
$watched->await_successor($old);
$ledger->add(eventually($east, $ticket));
$ledger->is_rising('and to its successor, past a sentinel that is silent');
($watched->sentinels)[0]{daemon}->signal('CONT');

point($east, $watched->url =~ s/central/other/r);
fails_with(
	$east, $ticket, '22023',
	'no primary named "other"',
	'a name that they do not know is named'
);
point($east, 'redis://127.0.0.1:' . $watched->port);
fails_with($east, $ticket, '22023', 'is a sentinel', 'so is a sentinel in a plain URL');
my $cluster = Idgen::Coordinator->new('redis',
	arguments =>
	  [ qw(--cluster-enabled yes --cluster-port), PostgreSQL::Test::Cluster::get_free_port() ]);
point($east, $cluster->url);
fails_with($east, $ticket, '22023', 'Redis Cluster is not supported', 'Redis Cluster is refused');

done_testing();
