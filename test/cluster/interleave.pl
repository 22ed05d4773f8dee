# Going from two interleaved servers to three while they issue, as docs/operating.md tells it,
# and that page's recipe for skipping IDs.
use strict;
use warnings;

use Idgen::Manual qw(sql_blocks);
use Idgen::Steps  qw(fails);
use Idgen::Test;
use List::Util qw(max);
use Test::More;

my @nodes   = map { new_node("server$_") } 1 .. 3;
my @admins  = map { $_->session } @nodes;
my @drawers = map { $_->session } @nodes;
my $ledger  = new_ledger();
my @issuing = (0, 1);

# Runs a statement while the servers issue, each at its own pace.
sub under_load
{
	my ($server, @statement) = @_;
	$drawers[$_]
	  ->start(q{SELECT idgen_segment('order') FROM generate_series(1, $1)}, 500 + 1500 * $_)
	  for @issuing;
	my $error = $admins[$server]->error(@statement);
	$ledger->add_concurrent(map { [ $drawers[$_]->finish ] } @issuing);
	return $error;
}

$admins[$_]->run(
	q{SELECT idgen_create_segment('order', start => $1, increment => 2, step => 50, max_step => 50)},
	$_ + 1
) for @issuing;
$ledger->add($drawers[$_]->draw(q{idgen_segment('order')}, 10)) for @issuing;

fails(
	under_load(0, q{SELECT idgen_alter_segment('order', increment => 3)}),
	'22023',
	'needs a new start',
	'a new increment alone is refused'
);
fails(under_load(1, q{SELECT idgen_alter_segment('order', start => 2, increment => 3)}),
	'22023', 'not above', 'and so is one from the old start');

my $boundary =
  100_000 + max(map { $_->value('SELECT max_id FROM idgen_segments') } @admins[@issuing]);
my @errors =
  map { under_load($_, q{SELECT idgen_alter_segment('order', max_value => $1)}, $boundary) }
  @issuing;
for my $server (0, 1)
{
	push @errors, under_load(
		$server,
		q{SELECT idgen_alter_segment('order', start => $1, increment => 3,
			max_value => 9223372036854775807)}, $boundary + $server + 1
	);

	# The other server cannot follow it over the boundary in its old stride.
	fails($admins[1]->error(q{SELECT idgen_segment_reserve('order', 100000)}),
		'2200H', 'IDs left', 'a server that is not yet altered stops at the boundary')
	  if $server == 0;
}
push @errors,
  under_load(2, q{SELECT idgen_create_segment('order', start => $1, increment => 3)},
	$boundary + 3);
push @issuing, 2;
push @errors,  under_load(0, 'SELECT');
is(join(q{}, map { $_->{message} } @errors), q{}, 'each step of the change succeeds under load');
$ledger->is_unique('and no ID is repeated');

my ($recipe) = grep { /idgen_advance_segment/ } map { $_->{sql} } sql_blocks('docs/copies.md');
$admins[0]->run(q{SELECT idgen_create_segment('small', max_value => 32767); } . $recipe);
is($admins[0]->value(q{SELECT idgen_segment('small')}), 3277,
	'the recipe leaves a narrow tag room');
cmp_ok($admins[0]->value(q{SELECT idgen_segment('order')}),
	'>', 30_000_000, 'and moves ten million IDs of a wide one');

done_testing();
