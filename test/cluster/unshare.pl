# A shared tag becomes local, with its coordinator and without.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet qw(new_member point);
use Idgen::Steps qw(fails);
use Idgen::Test;
use Test::More;

my $coordinator = Idgen::Coordinator->new('postgresql');
my @nodes       = map { new_member($_, $coordinator->url) } qw(a b);
my ($here, $there) = map { $_->session } @nodes;
my $ledger = new_ledger();
for my $session ($here, $there)
{
	$session->run(
		q{SELECT idgen_create_segment(t, step => 10, max_step => 10, prefetch => 1, shared_as => t)
		FROM unnest('{asked,unasked}'::text[]) t;
		CREATE TABLE orders (id bigint DEFAULT idgen_segment('unasked'));
		SELECT idgen_create_series('ticket', 'T{n}', shared_as => 'ticket');
		CREATE TABLE tickets (no text DEFAULT idgen_number('ticket'))}
	);
	$ledger->add($session->draw(q{idgen_segment('asked')}, 5));
	$session->run('INSERT INTO orders DEFAULT VALUES');
}

fails($here->error(q{SELECT idgen_adopt('orders', 'id', 'serial')}),
	'55000', 'idgen_unshare_segment', 'a column on a shared tag does not go back to a sequence');
$here->run(q{SELECT idgen_unshare_segment('asked')});
like(join(q{}, $here->notices), qr/WARNING.*same IDs/s,
	'unsharing warns of the servers that go on');
$ledger->add($there->draw(q{idgen_segment('asked')}, 5),
	$here->draw(q{idgen_segment('asked')}, 50));
$ledger->is_rising('the tag goes on above all that the counter has given out');

$coordinator->stop;
$here->run('INSERT INTO orders VALUES ($1)', $there->value('TABLE orders'));
$here->run(
	q{CREATE ROLE stranger; CREATE TABLE scratch (id bigint DEFAULT idgen_segment('unasked'));
	ALTER TABLE scratch OWNER TO stranger; INSERT INTO scratch VALUES (9000)}
);
$here->run(q{SELECT idgen_unshare_segment('unasked')});
like(
	join(q{}, $here->notices),
	qr/could not be read.*advance.*not advanced past 9000/s,
	'without a coordinator it says so, and names the row of a role that may not draw'
);
is($here->value(q{SELECT idgen_segment('unasked')}),
	12, 'and goes on above its own IDs and its rows');

$here->run(
	q{INSERT INTO tickets VALUES ('T70000'); SELECT idgen_unshare_segment('idgen_series:ticket')});
is($here->value(q{SELECT idgen_number('ticket')}), 'T70001', 'so does the tag of a series');

point($nodes[1], q{});
$there = $nodes[1]->session;
$there->run(q{SELECT idgen_unshare_segment('unasked'), idgen_unshare_segment('unasked')});
is(
	$there->value(
		q{SELECT (idgen_segment(tag), shared_as) FROM idgen_segments WHERE tag = 'unasked'}),
	'(21,)',
	'it works with the setting gone too, and twice'
);
fails($there->error(q{SELECT idgen_unshare_segment('absent')}),
	'42704', 'absent', 'but needs a tag');

done_testing();
