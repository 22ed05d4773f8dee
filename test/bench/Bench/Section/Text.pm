# The cost of a new ULID or TypeID.
package Bench::Section::Text;

use strict;
use warnings;

use Bench::Report qw(at_most costs ratio targets);
use Bench::Rounds qw(interleave);
use List::Util    qw(pairkeys pairmap);

sub run
{
	my ($bench) = @_;
	my @calls = (
		'floor: `pg_backend_pid()`' => 'pg_backend_pid()',
		'`idgen_uuid()`'            => 'idgen_uuid()',
		'`idgen_ulid()`'            => 'idgen_ulid()',
		'`idgen_typeid`'            => q{idgen_typeid('user')},
	);
	my ($floor, undef, @formats) = pairkeys @calls;
	my $samples = interleave($bench->rounds(21), pairmap { $a => $bench->bulk_timer($b) } @calls);
	return
		"### ULIDs and TypeIDs\n\n"
	  . costs('Function', 'ns a row', $samples, pairkeys @calls)
	  . targets(map { at_most("$_: at most %s times the floor", ratio($samples, $_, $floor), 3) }
		  @formats);
}

1;
