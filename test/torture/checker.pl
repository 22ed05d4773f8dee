# The checker finds each kind of fault that is planted in a ledger, and no other.
use strict;
use warnings;

use lib 'test/torture';
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;
use Torture::Clients;

# Each call is [sent, received, scope, IDs...], and gets a ledger of its own.
sub finds
{
	my ($name, $repeats, $inversions, @calls) = @_;
	for my $width (8, 16)
	{
		my $directory = PostgreSQL::Test::Utils::tempdir;
		while (my ($index, $call) = each @calls)
		{
			my ($sent, $received, $scope, @ids) = @$call;
			append_to_file("$directory/$index.calls", pack 'q4', $sent, $received, $scope,
				0 + @ids);
			append_to_file("$directory/$index.ids", pack 'Q>*',
				map { $width == 8 ? $_ : ($_ >> 1, $_ & 1) } @ids);
		}
		my $found = Torture::Clients::check_files($width, map { "$directory/$_" } keys @calls);
		is("$found->{repeats} $found->{inversions}", "$repeats $inversions",
			"$name ($width bytes)");
	}
	return;
}

finds('calls in order',                  0, 0, [ 1, 2, 1, 1, 2 ],    [ 3, 4, 1, 3, 256 ]);
finds('concurrent calls interleave',     0, 0, [ 1, 3, 1, 2, 4 ],    [ 2, 4, 1, 1, 3 ]);
finds('a repeat in concurrent calls',    1, 0, [ 1, 3, 1, 1, 5 ],    [ 2, 4, 1, 5, 9 ]);
finds('a repeat in a later call',        1, 1, [ 1, 2, 1, 7 ],       [ 3, 4, 1, 7 ]);
finds('a repeat in another scope',       1, 0, [ 1, 2, 1, 7 ],       [ 3, 4, 2, 7 ]);
finds('a later call with a smaller ID',  0, 1, [ 1, 2, 1, 5, 8 ],    [ 3, 4, 1, 6, 9 ]);
finds('unordered calls can only repeat', 1, 0, [ 1, 2, 0, 9, 4, 3 ], [ 3, 4, 0, 4 ]);
finds('a fall within a call',            0, 1, [ 1, 2, 1, 1, 3, 2 ]);
finds('a repeat within a call',          1, 1, [ 1, 2, 1, 1, 3, 3 ]);
finds('a repeat past a call in between', 1, 0, [ 1, 9, 1, 1, 50 ], [ 1, 9, 1, 2 ], [ 1, 9, 1, 50 ]);
finds('a fall past a slow call',         0, 1, [ 1, 2, 1, 9 ], [ 1, 3, 1, 2 ], [ 4, 5, 1, 5 ]);
done_testing;
