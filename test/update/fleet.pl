# A server of the last release and one of this release share a fleet, on each coordinator that both know.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Coordinator;
use Idgen::Fleet qw(fails_with new_member node_of);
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

	# The release stops a lost counter, and waits for an operator.
	my $reserve = q{SELECT first_id FROM idgen_segment_reserve('order', 5)};
	$new->stop;
	$coordinator->wipe;
	fails_with($old, "($reserve)", 'XX001', 'lost', 'a lost counter stops on the release');
	$new->start;
	my $first = wait_until(
		'both draw again',
		sub {
			return eval { $new->sql($reserve); $old->sql($reserve) };
		}
	);
	cmp_ok($first, '>', 2**46, 'and the new server makes it jump for both');
	$_->stop for $old, $new, $coordinator;
	return;
}

subtest $_ => \&share, $_ for qw(postgresql redis zookeeper);
done_testing();
