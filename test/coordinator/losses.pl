# A coordinator that has lost writes: what stops, what is shown, and what mends it.
use strict;
use warnings;

use File::Temp qw(tempdir);
use Idgen::Coordinator;
use Idgen::Fleet qw(eventually fails_with findings new_member node_of point status_error);
use Idgen::Steps qw(fails);
use Idgen::Test;
use IPC::Run                qw(run);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $ORDER = q{idgen_segment('order')};
my $OTHER = q{idgen_segment('other')};
my $DRAW  = 'idgen_snowflake()';

my $redis = Idgen::Coordinator->new('redis');
my @nodes = my ($east, $west) =
  map { new_member($_, $redis->url, lease_ttl => '1h') } qw(east west);
$_->sql(
	q{SELECT idgen_create_segment(tag, step => 1000, max_step => 1000, prefetch => 1, shared_as => tag)
	FROM unnest('{order,other}'::text[]) tag}
) for @nodes;
node_of($_) for @nodes;

# Runs the manual's script.
sub repair
{
	my ($script) = slurp_file('docs/fleet.md') =~ /^```sh\n(.*?)^```/ms;
	my $directory = tempdir(TMPDIR => 1);
	my $output;
	run [ qw(sh -c), $script, 'repair', map { $_->connstr('postgres') } @nodes ], \undef, '>&',
	  \$output, init => sub { chdir $directory }
	  or die "the repair failed: $output\n";
	return;
}

# West is given a batch that east has used, and east then finds the counter set back.
my $ledger = new_ledger();
$ledger->add($east->session->draw($ORDER, 3000));
$redis->command(qw(HSET idgen:counter.order number 1000));
is($west->sql("SELECT $ORDER"), 1001, 'a server that knows nothing of a loss is given IDs again');
fails_with($east, $ORDER, 'XX001', 'has gone back', 'one that has proof stops the counter');
like(status_error($west), qr/lost a shared counter/, 'the status of every server shows the loss');
like($west->log_since(0), qr/WARNING: +idgen: .*lost a shared counter/, 'and so does its log');
fails_with($west, $ORDER, 'XX001', 'has gone back', 'the batch in its memory is given up');
fails_with($west, $OTHER, 'XX001', 'has gone back', 'other counters stop too');
repair();
$ledger->add($_->session->draw($ORDER, 500)) for $west, $east;
$ledger->is_unique("the manual's repair mends the fleet");
$west->wait_for('SELECT coordinator_error IS NULL FROM idgen_status');
is(findings($west), q{}, 'and the status and the check are clear again');

# The counter catches up, so nobody has proof.
$east->session->draw($OTHER, 1000);
$redis->command(qw(HSET idgen:counter.other number 0));
$west->sql("SELECT $OTHER");
$east->sql(q{SELECT idgen_advance_segment('other', 5000)});
cmp_ok($west->sql("SELECT $OTHER"),
	'>', 5000, 'a repair voids batches even if no server knew of the loss');

# West is idle, and has the highest IDs. The operator looks only at east.
sub repair_too_low
{
	my ($name, $lose) = @_;
	$ledger->add($west->session->draw($ORDER, 1500));
	my ($low, $high) =
	  map { $_->sql(q{SELECT max_id FROM idgen_segments WHERE tag = 'order'}) } @nodes;
	my $operator  = $east->session;
	my $meanwhile = $lose->($low);
	$operator->start("SELECT idgen_advance_segment('order', $low)");
	wait_until('the advance ends', sub { $meanwhile->(); $operator->is_ready });
	fails($operator->finish_error, 'XX001', "at least $high ", "too low a repair of $name fails");
	fails_with($east, $ORDER, 'XX001', 'has gone back', 'and leaves it stopped');
	repair();
	$ledger->add($_->session->draw($ORDER, 500)) for @nodes;
	$ledger->is_unique('no ID comes again');
	return;
}

my $client = $east->session;
repair_too_low(
	'a missing counter',
	sub {
		$redis->command(qw(DEL idgen:counter.order));
		return sub {
			$ledger->add(
				eval { $client->value(q{SELECT first_id FROM idgen_segment_reserve('order', 1)}); }
				  // ());
		};
	}
);
repair_too_low(
	'a counter that went back unseen',
	sub {
		$redis->command(qw(HSET idgen:counter.order number), @_);
		return sub { };
	}
);

# Only a lease shows this loss.
my $key = 'idgen:node.' . node_of($east);
$east->wait_for('SELECT coordinator_error IS NULL FROM idgen_status');
eventually($west, $ORDER);
$redis->command('DEL', $key);
like(status_error($west), qr/lost a shared counter/, 'a lease that was lost is news to all');
fails_with($west, $ORDER, 'XX001', 'has gone back', 'and stops the counters');
$west->stop;

$redis->wipe;
wait_until('east tells of its counters', sub { $redis->command(qw(EXISTS idgen:counter.order)) });
fails_with($east, q{idgen_create_segment('anew', shared_as => 'order')},
	'XX001', 'went missing',
	'after a total loss, a new tag does not start a counter that a server has used');
fails_with(
	$east, q{idgen_create_segment('unknown', shared_as => 'unknown')},
	'XX001',
	'while a loss is shown',
	'nor one that a stopped server may have used'
);
$west->start;
repair();
is(
	$east->session->error(q{SELECT idgen_create_segment('unknown', shared_as => 'unknown')})
	  ->{message},
	q{}, 'until the fleet is repaired'
);
$west->stop;

# The operator removes a counter that was made with a wrong start, and makes it again.
$east->sql(q{SELECT idgen_drop_segment('unknown')});
$redis->command('DEL', map { "idgen:$_.unknown" } qw(counter made bound));
$east->sql(q{SELECT idgen_create_segment('unknown', start => 500, shared_as => 'unknown')});
$redis->command(qw(DEL idgen:counter.unknown));
$east->sql(q{SELECT idgen_advance_segment('other', 0)});
like(wait_until('east tells of it', sub { $redis->command(qw(HGET idgen:counter.unknown text)) }),
	qr/start=500 /, 'a lost counter comes back with the settings that it had last');

# A fleet whose leases were once a day long takes a new layout.
$east->reconfigure('idgen.lease_ttl' => '1d');
point($east, $redis->url(1));
$east->sql('SELECT idgen_drop_segment(tag) FROM idgen_segments');
wait_until('the fleet has the long lease',
	sub { $redis->command(qw(-n 1 HGET idgen:fleet text)) =~ /ttl=86400000/ });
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
