# Sessions of both libraries share the release's blocks of memory, so their layouts must not change.
use strict;
use warnings;

use lib 'test/update/lib';

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Update::Host qw(output_of released_files);

# Each block's name, and its type in the release and now.
my @BLOCKS = (
	[ 'idgen',             'IdgenServer',  'IdgenServer' ],
	[ 'idgen settings',    'Published',    'Published' ],
	[ 'idgen counters',    'Table',        'Table' ],
	[ 'idgen counters',    'IdgenCounter', 'IdgenEntry' ],
	[ 'idgen prefetch',    'Queue',        'Queue' ],
	[ 'idgen coordinator', 'IdgenDesk',    'IdgenFleetShmem' ],
);

# Members that lie where the release leaves zeros: in padding, or in the rest of an allocation.
my %ADDED = (
	IdgenEntry      => [qw(.annex)],
	IdgenFleetShmem =>
	  [ map { ".slots[].request.$_" } qw(reopens call.only_raises call.mended call.is_early) ],
);

# The release allocates this much for each, whatever the size of its type.
my %ALLOCATED = (IdgenEntry => 512);

my $released = released_files() . '/lib/idgen.so';
my $current  = output_of(qw(pg_config --pkglibdir)) . '/idgen.so';

# Returns { member => { path => "offset+size" }, enumerator => { name => value } }.
sub layout
{
	my ($library, $type) = @_;
	my $text = output_of(qw(gdb -nx -batch -x test/update/layout.py -ex),
		"python layout('$type')", $library);
	my %layout = (member => {}, enumerator => {});
	$layout{ $_->[0] }{ $_->[1] } = $_->[2] for map { [split] } split /\n/, $text;
	return \%layout;
}

# A problem's is_refusal is the last byte of the release's detail, which holds only a terminator.
sub join_refusals
{
	my ($members) = @_;
	for my $problem (map { /^(.*)[.]is_refusal$/ } keys %$members)
	{
		my ($offset, $size) = split /[+]/, $members->{"$problem.detail"};
		next if $members->{"$problem.is_refusal"} ne ($offset + $size) . '+1';
		delete $members->{"$problem.is_refusal"};
		$members->{"$problem.detail"} = "$offset+" . ($size + 1);
	}
	return;
}

for my $block (@BLOCKS)
{
	my ($name, $old_type, $new_type) = @{$block};
	my ($old, $new) = (layout($released, $old_type), layout($current, $new_type));
	ok((index(slurp_file($_), "$name\0") >= 0), "the block \"$name\" is named in $_")
	  for $released, $current;
	my ($size, $new_size) = map { (delete $_->{member}{all}) =~ /(\d+)$/ } $old, $new;
	cmp_ok(
		$new_size,
		$ALLOCATED{$new_type} ? '<=' : '==',
		$ALLOCATED{$new_type} // $size,
		"$new_type has its size"
	);
	delete @{ $new->{member} }{ @{ $ADDED{$new_type} // [] } };
	join_refusals($new->{member});
	my %balance;
	$balance{$_}++ for values %{ $new->{member} };
	$balance{$_}-- for values %{ $old->{member} };
	is(join(q{ }, grep { $balance{$_} } sort keys %balance),
		q{}, "$new_type has members of the same sizes at the same places");

	# A name may change, but one that stays must not move.
	for my $kind (qw(member enumerator))
	{
		my @moved = grep { ($new->{$kind}{$_} // $old->{$kind}{$_}) ne $old->{$kind}{$_} }
		  sort keys %{ $old->{$kind} };
		is("@moved", q{}, "no $kind of $new_type has moved");
	}
}

like(output_of(qw(nm --dynamic --defined-only), $current), qr/ T $_$/m, "old sessions can start $_")
  for qw(idgen_worker_main idgen_fleet_worker_main);

done_testing();
