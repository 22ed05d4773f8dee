# A clean stop and start skips nothing, and no copy or crash resumes from it a second time.
use strict;
use warnings;

use Idgen::Steps qw(await);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Test::More;

my $node = new_node('main', conf => { 'idgen.node_id' => 1 });
$node->sql(
	q{SELECT idgen_create_segment('t', step => 100), idgen_create_segment('idle'); CREATE SEQUENCE s}
);
my @DRAWS  = (q{idgen_segment('t')}, q{idgen_nextval('s')});
my %ledger = map { $_ => new_ledger() } @DRAWS;

sub draw_all
{
	my ($count) = @_;
	my $session = $node->session;
	$ledger{$_}->add($session->draw($_, $count)) for @DRAWS;
	return $session;
}

sub has_no_gap
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply([ map { $_->highest - $_->count + $_->repeats } @ledger{@DRAWS} ], [ 0, 0 ],
		$name);
}

# The first reservation asks for the worker, which takes a moment to start.
sub await_worker
{
	my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;
	return wait_until(
		'the worker runs',
		sub {
			my ($pid) = grep {
				(eval { slurp_file("/proc/$_/cmdline") } // q{}) =~ /idgen shutdown/
			  }
			  split q{ }, slurp_file("/proc/$postmaster/task/$postmaster/children");
			return $pid;
		}
	);
}

$node->sql(q{SELECT idgen_segment('idle')});
for my $preload (q{}, 'idgen')
{
	$node->configure(shared_preload_libraries => $preload);
	for my $mode (qw(smart fast))
	{
		for my $count (1, 30, 777)
		{
			my $session = draw_all($count);
			$session->disconnect if $mode eq 'smart';
			await_worker();
			$node->stop($mode);
			$node->start;
		}
		draw_all(1);
		has_no_gap("$mode stops skip nothing, with \"$preload\" preloaded");
	}
}
$node->configure(shared_preload_libraries => q{});
await_worker();
$node->restart for 1 .. 2;
is($node->sql(q{SELECT cached FROM idgen_segments WHERE tag = 'idle'}),
	999, 'the view shows the IDs that wait');
await_worker();
$node->restart;
is($node->sql(q{SELECT idgen_segment('idle')}),
	2, 'which a counter keeps however many stops it rests through');

my $worker = await_worker();
my $switches =
  sub { slurp_file("/proc/$worker/status") =~ /^voluntary_ctxt_switches:\s*(\d+)/m && $1 };
wait_until('the worker sleeps', sub { slurp_file("/proc/$worker/wchan") =~ /poll/ });
my $before = $switches->();
draw_all(5000);
await($node->session,
	q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'idgen prefetch'});
is($switches->(), $before, 'the worker does not wake until the stop');

my $range = $node->sql(q{SELECT last_id FROM idgen_segment_reserve('t', 5000)});
$node->restart;
draw_all(1);
has_no_gap('a range that was handed out leaves the batches below it');
my @ids = $node->session->draw($DRAWS[0], 100_000);
is(scalar(grep { $_ <= $range && $_ > $range - 5000 } @ids), 0, 'and is not issued again');
$ledger{ $DRAWS[0] }->add(@ids);

# A hard link keeps the very file, as a snapshot of the disk would.
my $file = $node->data_dir . '/idgen.stop';
await_worker();
$node->stop;
link $file, "$file.kept" or BAIL_OUT("no record of the stop: $!");
$node->backup_fs_cold('cold');
$node->start;
draw_all(3);
$node->crash;
rename "$file.kept", $file or BAIL_OUT("could not put the record back: $!");
$node->start;
draw_all(3);
$ledger{$_}->is_rising("$_ does not resume twice, though the record survives a crash") for @DRAWS;

my $clone = Idgen::Node->new('clone');
$clone->init_from_backup($node, 'cold');
$clone->start;
my $limit = $clone->sql('SELECT last_value FROM s');
cmp_ok($clone->sql("SELECT $DRAWS[1]"), '>', $limit,
	'a copy of the stopped server does not resume');
$clone->stop;

await_worker();
$node->restart;
is($node->sql("SELECT setval('s', 41) + 1 - $DRAWS[1]"), 0, 'a setval after the start counts');

$node->configure(max_worker_processes => 0);
for (1 .. 2)
{
	$node->restart;
	$ledger{ $DRAWS[0] }->add($node->sql("SELECT $DRAWS[0]"));
}
$ledger{ $DRAWS[0] }->is_rising('without a slot for the worker the cost is a gap');

done_testing();
