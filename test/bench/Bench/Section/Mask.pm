# The cost of hiding an ID.
package Bench::Section::Mask;

use strict;
use warnings;

use Bench::Report qw(costs targets);
use Bench::Rounds qw(interleave median);
use List::Util    qw(max pairkeys pairmap);

sub run
{
	my ($bench) = @_;
	my $rows = $bench->scaled(200_000);
	$bench->session->run(
		q{SELECT idgen_create_mask_key('bits'), idgen_create_mask_key('digits', digits => 10)});
	my @calls = (
		'floor: the ID itself'    => 'id',
		'`idgen_mask`, 63 bits'   => q{idgen_mask(id, 'bits')},
		'`idgen_unmask`, 63 bits' => q{idgen_unmask(id, 'bits')},
		'`idgen_mask`, 10 digits' => q{idgen_mask(id, 'digits')},
	);
	my $samples = interleave(
		$bench->rounds(5),
		pairmap {
			$a => $bench->row_timer(
				"SELECT count($b) FROM (SELECT generate_series(1, ${rows}::bigint) id) g", $rows
			)
		} @calls
	);
	my $slowest = max map { median($_) } values %$samples;
	return
		"### Masks\n\n"
	  . costs('Function', 'ns a row', $samples, pairkeys @calls)
	  . targets(
		[ 'under 1 microsecond a call', sprintf('at most %.0f ns', $slowest), $slowest < 1000 ]);
}

1;
