# An old primary that goes on after a failover cannot know of it. The manual's recipe moves it clear.
use strict;
use warnings;

use Idgen::Manual qw(sql_blocks);
use Idgen::Test;
use Test::More;

my ($recipe) = grep { /FROM idgen_segments WHERE shared_as IS NULL/ && /setval/ }
  map { $_->{sql} } sql_blocks('docs/operating.md');
my $primary = new_node('primary', conf => { 'idgen.failover_margin' => 5000 });
$primary->sql(<<~'SQL');
    SELECT idgen_create_segment('order', increment => 2), idgen_create_series('ticket');
    CREATE SEQUENCE keyed;
    CREATE TABLE orders (id bigint DEFAULT idgen_nextval('keyed'));
    SQL
my %ledger = map { $_ => new_ledger() } q{idgen_segment('order')}, q{idgen_nextval('keyed')},
  q{idgen_number('ticket')::bigint};

sub draw_on
{
	my ($node, $count) = @_;
	$ledger{$_}->add($node->session->draw($_, $count)) for sort keys %ledger;
	return;
}

draw_on($primary, 10);
my $promoted = $primary->new_standby('promoted');
$primary->wait_for_catchup($promoted, 'flush', $primary->lsn('flush'));
$promoted->promote;
draw_on($promoted, 1000);
$promoted->stop;

$primary->sql($recipe);
$primary->sql(q{SELECT idgen_advance_series('ticket', 100000)});
draw_on($primary, 20_000);
$ledger{$_}->is_rising("$_ goes on above what the discarded server issued") for sort keys %ledger;

done_testing();
