package Patroni::Orders;

# A table that each generator fills, with bigserial as a control, and the verdict on its writers.
use strict;
use warnings;

use Exporter   qw(import);
use List::Util qw(pairkeys pairmap uniq);
use Test::More;

our @EXPORT_OK = qw($CREATE $INSERT);

my @COLUMNS = (
	snowflake => 'bigint DEFAULT idgen_snowflake()',
	tag       => q{bigint DEFAULT idgen_segment('order')},
	small_tag => q{bigint DEFAULT idgen_segment('small')},
	series    => q{text DEFAULT idgen_number('order')},
	sequence  => q{bigint DEFAULT idgen_nextval('numbers')},
	control   => 'bigserial',
);

our $CREATE = q{CREATE EXTENSION idgen; SELECT idgen_create_segment('order');
	SELECT idgen_create_segment('small', step => 100, max_step => 100);
	SELECT idgen_create_series('order', 'ORD-{YYYY}-{n:9}');
	CREATE SEQUENCE numbers;
	CREATE TABLE orders (} . join(', ', pairmap { "$a $b" } @COLUMNS) . ')';
our $INSERT = 'INSERT INTO orders SELECT FROM generate_series(1, 10) RETURNING *';

sub new
{
	my ($class, @writers) = @_;
	return bless { writers => \@writers, control => 0 }, $class;
}

sub add
{
	my ($self, $writer) = @_;
	push @{ $self->{writers} }, $writer;
	return $writer;
}

# Checks all that the writers have been given so far. The control must have repeated since the last
# check if, and only if, rows were lost.
sub judge
{
	my ($self, $name, %expect) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my @rows  = map { $_->rows } @{ $self->{writers} };
	my @names = pairkeys @COLUMNS;
	my %repeats;
	while (my ($index, $column) = each @names)
	{
		$repeats{$column} = @rows - uniq map { $_->[$index] } @rows;
	}
	my $control = $repeats{control} - $self->{control};
	$self->{control} = delete $repeats{control};

	diag sprintf '%s: %d rows so far; repeats of %s; %d new repeats of bigserial', $name,
	  scalar @rows, join(', ', map { "$_ $repeats{$_}" } sort keys %repeats), $control;
	is($repeats{$_}, 0, "$name: no $_ repeats") for sort keys %repeats;
	cmp_ok($control, $expect{loss} ? '>' : '==', 0, "$name: bigserial repeats only after a loss");
	return;
}

1;
