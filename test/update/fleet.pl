# A server of the last release and one of this release share a fleet, on each coordinator that both know.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Coordinator;
use Idgen::Fleet qw(eventually fails_with new_member node_of point);
use Idgen::Steps qw(draw_together);
use Idgen::Test;
use Test::More;
use Update::Host qw(released_version);

my $ORDER = q{idgen_segment('order')};
my $SETUP =
  q{SELECT idgen_create_segment('order', step => 10, max_step => 10, shared_as => 'order')};

sub share
{
	my ($kind)      = @_;
	my $coordinator = Idgen::Coordinator->new($kind);
	my $host        = Update::Host->new;
	my $old         = $host->node("old_$kind",
		conf => { 'idgen.coordinator' => $coordinator->url, 'idgen.lease_ttl' => '1h' });
	my $new = new_member("new_$kind", $coordinator->url, lease_ttl => '1h');
	is($old->sql(q{SELECT extversion FROM pg_extension WHERE extname = 'idgen'}),
		released_version(), 'one server runs the release');
	$_->sql($SETUP) for $old, $new;
	isnt(node_of($old), node_of($new), 'the two lease different node ids');

	for my $generator ('idgen_snowflake()', $ORDER)
	{
		my $ledger = new_ledger();
		$ledger->add_concurrent(draw_together([ $old->session, $new->session ], $generator, 1000));
		$ledger->is_unique("they repeat no ID of $generator");
	}

	$coordinator->wipe;
	eventually($new, 'idgen_reopen_fleet()');
	fails_with($_, q{idgen_segment_reserve('order', 5)},
		'XX001', 'lost', 'a lost counter stops each')
	  for $new, $old;
	$new->sql(q{SELECT idgen_advance_segment('order', 5000)});
	is(eventually($old, q{(idgen_segment_reserve('order', 5)).first_id}),
		5001, 'and the new one mends it for both');
	$_->stop for $old, $new, $coordinator;
	return;
}

# Each worker loads its second driver only after the package is replaced.
sub load_new_drivers
{
	my $host = Update::Host->new;
	my ($redis, $postgresql) = map { Idgen::Coordinator->new($_) } qw(redis postgresql);
	my @pairs = ([ $redis, $postgresql ], [ $postgresql, $redis ]);
	my @nodes =
	  map { $host->node('from_' . $_->[0]->kind, conf => { 'idgen.coordinator' => $_->[0]->url }) }
	  @pairs;
	my @sessions = map { $_->session } @nodes;
	$_->run('SELECT idgen_snowflake()') for @sessions;
	$host->install_new;
	for my $index (keys @pairs)
	{
		my $next = $pairs[$index][1];
		point($nodes[$index], $next->url(1));
		$sessions[$index]->run($SETUP);
		is_deeply(
			[ $sessions[$index]->draw($ORDER, 30) ],
			[ 1 .. 30 ],
			"the release's worker can use the new driver for " . $next->kind
		);
	}
	return;
}

subtest $_ => \&share, $_ for qw(postgresql redis zookeeper);
load_new_drivers();
done_testing();
