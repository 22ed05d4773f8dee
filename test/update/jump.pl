# Which tags jump by the failover margin when a server that the release ran gets the new library.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Steps qw(await_no_worker);
use Idgen::Test;
use Test::More;
use Update::Host;
use Update::Load qw(manual_step);

my $MARGIN = 1_000_000;
my $host   = Update::Host->new;
my $origin = $host->node('origin');
$origin->sql(
	q{SELECT idgen_create_segment(tag), idgen_segment(tag)
	FROM unnest(ARRAY['busy', 'idle', 'idle longer']) tag}
);
my $other  = Update::Host->new;
my $spared = $other->standby_of($origin, 'spared');
$spared->promote;
my $node = $host->standby_of($origin, 'promoted');
$node->promote;
$node->sql(q{SELECT idgen_segment('busy')});
await_no_worker($_->session) for $origin, $node;
is(join(q{ }, map { $_->sql('CHECKPOINT; ' . manual_step(qr/AS jumps/)) } $origin, $node),
	'0 1', 'the manual tells beforehand how many jumps there can be');
$host->install_new;

sub margins
{
	my ($server, $tag) = @_;
	return int($server->session->value('SELECT idgen_segment($1)', $tag) / $MARGIN);
}

sub update
{
	my ($server) = @_;
	my $session = $server->session;
	wait_until('no old process is left',
		sub { !$session->rows(manual_step(qr/pg_stat_activity/)) });
	$session->run(manual_step(qr/ALTER EXTENSION/));
	return;
}

is(margins($node, 'idle'), 1, 'a tag that was last used before a promotion jumps');
update($_) for $origin, $node;
is(margins($node, 'idle longer'),
	1, 'whether the library first meets it before the update or after');
$node->restart;
is(margins($node,   'idle'), 1, 'but only once');
is(margins($node,   'busy'), 0, 'one that has been used since does not');
is(margins($origin, 'idle'), 0, 'nor does any on a server that was never promoted');

my $next = $host->standby_of($node, 'next');
$next->promote;
is(margins($next, 'busy'), 1, 'from now on each promotion costs a margin');

# The manual's way to avoid it.
$spared->reconfigure('idgen.failover_margin' => 0);
is(margins($spared, 'busy'), 0, 'the release ignores the setting');
await_no_worker($spared->session);
$other->install_new;
is(margins($spared, 'idle'), 0, 'with a margin of 0 from the start, no tag jumps');
update($spared);
is(margins($spared, 'idle longer'), 0, 'after the update either');

done_testing();
