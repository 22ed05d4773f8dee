# A coordinator that has lost writes is a copy: its counters jump, and nobody repairs anything.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet qw(eventually fails_with findings jumps new_member node_of point);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $ORDER  = q{idgen_segment('order')};
my $NARROW = q{idgen_segment('narrow')};
my $DRAW   = 'idgen_snowflake()';
my @SAFE   = qw(--appendonly yes);

my $redis = Idgen::Coordinator->new('redis', arguments => [qw(--appendonly no)]);
my @nodes = my ($east, $west) =
  map { new_member($_, $redis->url, lease_ttl => '1h') } qw(east west);
$_->sql(
	q{SELECT idgen_create_segment('order', max_step => 1000, prefetch => 1, shared_as => 'order');
	SELECT idgen_create_segment('int', max_step => 1000, prefetch => 1, shared_as => 'int');
	CREATE TABLE ints (id int DEFAULT idgen_segment('int'))}
) for @nodes;
node_of($_) for @nodes;
my $ledger = new_ledger();

sub draw
{
	my ($node, $count) = @_;
	$ledger->add(eventually($node, $ORDER), $node->session->draw($ORDER, $count));
	return;
}

# Redis with its defaults comes back from its last snapshot. The server with proof of that is gone.
draw($west, 10);
$redis->command('SAVE');
draw($east, 20_000);
$east->stop;
$west->crash;
unlink $west->data_dir . '/idgen.fleet';
$redis->stop;
$redis->start;
$west->start;
draw($west, 20_000);
$ledger->is_unique('a Redis that restarts from a snapshot repeats nothing');
fails_with($west, $DRAW, '55000', 'lost its leases', 'and grants no node id for one lease');
$east->start;
draw($east, 2000);
is(jumps('order', @nodes), 1, 'the counter jumps once');
my $int = $west->sql('INSERT INTO ints DEFAULT VALUES RETURNING id');
ok($int > 21_000_000 && $int < 43_000_000, 'one that fills an int column jumps 1 to 2% of that');

# From here on it is durable.
$redis->command(qw(CONFIG SET appendonly yes));
wait_until('the file is written',
	sub { $redis->command('INFO') =~ /aof_rewrite_in_progress:0\s+aof_rewrite_scheduled:0/ });
$redis->stop;
$redis->start(@SAFE);
draw($_, 2000) for @nodes;
is(jumps('order', @nodes), 1, 'after a restart of a durable Redis it does not jump');

# A restore that shows nowhere but in the records. West has had no batch since the backup.
my %backup = map { ($_ => [ split /\n/, $redis->command('HGETALL', $_) ]) } split /\n/,
  $redis->command(qw(KEYS *));
my $backed_up = { @{ $backup{'idgen:health'} } }->{number};
draw($east, 5000);
wait_until('west has seen a later write',
	sub { (slurp_file($west->data_dir . '/idgen.fleet') =~ /health=(\d+)/)[0] > $backed_up });
$_->stop for @nodes;
$redis->command('HSET', $_, @{ $backup{$_} }) for keys %backup;
$west->start;
draw($west, 5000);
$ledger->is_unique('an idle server notices a restore from a backup, even over its own restart');
$east->start;
draw($_, 2000) for @nodes;
is(jumps('order', @nodes), 2, 'a second server that knows of the same loss causes no second jump');

# Only one record goes back, and west is given IDs that east has had.
draw($east, 3000);
$redis->command(qw(HINCRBY idgen:counter.order number -2000));
$west->sql("SELECT $ORDER FROM generate_series(1, 1000)");
draw($east, 1000);
$west->wait_for(q{SELECT coalesce(cached, 0) = 0 FROM idgen_segments WHERE tag = 'order'});
draw($west, 1000);
$ledger->is_unique('the first server with proof makes all give up their batches, and jump');

# West is idle and has the highest IDs, far more than a jump above east's.
$_->sql(
	q{SELECT idgen_create_segment('narrow', step => 10, max_step => 10, prefetch => 1, max_value => 100000,
		shared_as => 'narrow');
	SELECT idgen_create_segment('tiny', step => 10, max_step => 10, prefetch => 1, max_value => 1000,
		shared_as => 'tiny')}
) for @nodes;
my $TINY = q{idgen_segment('tiny')};
eventually($east, $NARROW);
my $highest = $west->sql(q{SELECT last_id FROM idgen_segment_reserve('narrow', 50000)});
my $tiny    = $west->sql(q{SELECT last_id FROM idgen_segment_reserve('tiny', 100)});
$west->sql(q{SELECT idgen_create_segment('own', shared_as => 'own'), idgen_segment('own')});
my $own = $west->sql(q{SELECT max_id FROM idgen_segments WHERE tag = 'own'});
$redis->wipe;
cmp_ok(eventually($east, q{(idgen_segment_reserve('narrow', 100)).first_id}),
	'>', $highest, 'after a loss of all records, a counter jumps from what any running server had');
$east->sql(q{SELECT idgen_create_segment('own', shared_as => 'own')});
cmp_ok($east->sql(q{SELECT idgen_segment('own')}),
	'>', $own, 'a new tag does not start a counter afresh that another server has used');
$east->sql(
	q{SELECT idgen_create_segment('unknown', shared_as => 'unknown'), idgen_segment('unknown')});
is(jumps('unknown', $east), 1, 'nor, within a lease, one that a stopped server may have used');

fails_with(
	$east, $TINY, 'XX001',
	"too little room.* at least $tiny .*idgen_advance_segment",
	'a counter that is too narrow to jump stops'
);
like(findings($east), qr/error counter_lost tiny/, 'and the check names its tag');
fails_with(
	$east, q{idgen_advance_segment('tiny', 1)},
	'XX001',
	"at least $tiny ",
	'too low an advance does not free it'
);
$east->sql("SELECT idgen_advance_segment('tiny', $tiny)");
is($east->sql("SELECT $TINY"), $tiny + 1, "the error's advice does");
$west->stop;

# A fleet whose leases are a day long takes a new layout.
$east->sql('SELECT idgen_drop_segment(tag) FROM idgen_segments');
$east->reconfigure('idgen.lease_ttl' => '1d');
point($east, $redis->url(1));
$east->wait_for(q{SELECT coordinator_error ~ 'lost its leases' FROM idgen_status});
$east->sql('SELECT idgen_reopen_fleet()');
like($redis->command(qw(-n 1 HGET idgen:fleet text)), qr/ttl=86400000/, 'a fleet has a long lease');
$east->reconfigure(
	'idgen.lease_ttl' => '1s',
	'idgen.layout'    => 'epoch=2005-01-01, tick=1ms, time=41, node=10, sequence=12'
);
$east->wait_for(q{SELECT coordinator_error ~ 'layout differs' FROM idgen_status});
$redis->command(qw(-n 1 DEL idgen:fleet));
$east->wait_for(q{SELECT coordinator_error ~ 'another 8\d{7} ms' FROM idgen_status});
$east->sql('CREATE ROLE app LOGIN');
is($east->session(user => 'app')->error('SELECT idgen_reopen_fleet()')->{sqlstate},
	'42501', 'not everyone may reopen a fleet');
$east->sql('SELECT idgen_reopen_fleet()');
is(eventually($east, "idgen_snowflake_time($DRAW) < now() + '1 min'"),
	't', 'a fleet that is closed for a day opens after one call, with IDs near the clock');

# The holder of id 5 died while the coordinator's clock was a year ahead.
my $now = time * 1000;
$redis->command(qw(-n 1 HSET idgen:node.5 number 1 text),
	"v1 holder=1 after=0 inherited=0 until=$now expires=" . ($now + 365 * 86_400_000));
$east->reconfigure('idgen.node_id' => 5);
is(node_of($east), 5, 'a lease that a wrong clock dated runs out after one term');

done_testing();
