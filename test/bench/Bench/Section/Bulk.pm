# The cost of a call when one statement makes many.
package Bench::Section::Bulk;

use strict;
use warnings;

use Bench::Chart;
use Bench::Report qw(at_least at_most costs ratio targets);
use Bench::Rounds qw(interleave median);
use List::Util    qw(pairkeys pairmap pairs);

my $FLOOR     = 'floor: `pg_backend_pid()`';
my %FOR_UUIDS = (floor => 1.5, rivals => [ '`uuidv7()`' => 8, '`gen_random_uuid()`' => 8 ]);

# At most so many times the floor, and at least so many times as fast as each rival.
my @TARGETS = (
	'`idgen_segment`'     => { floor => 1.3, rivals => [ '`nextval`, CACHE 1000' => 2 ] },
	'`idgen_nextval`'     => { floor => 1.2, rivals => [] },
	'a served sequence'   => { floor => 1.2, rivals => [ '`nextval`, CACHE 1000' => 2 ] },
	'`idgen_snowflake()`' => { floor => 1.4, rivals => [] },
	'`idgen_uuid()`'      => \%FOR_UUIDS,
	'`idgen_uuid_v4()`'   => \%FOR_UUIDS,
);

sub _calls
{
	my ($bench) = @_;
	return (
		$FLOOR                  => 'pg_backend_pid()',
		'`idgen_segment`'       => q{idgen_segment('bench')},
		'`idgen_nextval`'       => q{idgen_nextval('batched')},
		'a served sequence'     => q{nextval('served.sequence')},
		'`idgen_snowflake()`'   => 'idgen_snowflake()',
		'`nextval`'             => q{nextval('plain')},
		'`nextval`, CACHE 1000' => q{nextval('cached')},
		$bench->has('snowflake') ? ('pgEdge snowflake' => 'snowflake.nextval()') : (),
		'`idgen_uuid()`'      => 'idgen_uuid()',
		'`idgen_uuid_v4()`'   => 'idgen_uuid_v4()',
		'`gen_random_uuid()`' => 'gen_random_uuid()',
		$bench->version >= 18    ? ('`uuidv7()`' => 'uuidv7()')           : (),
		$bench->has('pg_uuidv7') ? ('pg_uuidv7'  => 'uuid_generate_v7()') : (),
	);
}

sub run
{
	my ($bench) = @_;
	my @calls   = _calls($bench);
	my $samples = interleave($bench->rounds(21),
		pairmap { $a => $bench->bulk_timer($b, $a =~ /^`nextval`/ ? $bench->plain_session : undef) }
		@calls);
	$bench->chart(
		'cost',
		Bench::Chart::bars(
			'Time for one row of a bulk statement, in nanoseconds',
			map { s/`//gr => median($samples->{$_}) } pairkeys @calls
		)
	);
	my @targets;
	for my $pair (pairs @TARGETS)
	{
		my ($name, $target) = @$pair;
		push @targets,
		  at_most(
			"$name: at most %s times the floor",
			ratio($samples, $name, $FLOOR),
			$target->{floor}
		  );
		for my $rival (grep { $samples->{ $_->key } } pairs $target->{rivals}->@*)
		{
			push @targets,
			  at_least(
				"$name: at least %s times as fast as " . $rival->key,
				ratio($samples, $rival->key, $name),
				$rival->value
			  );
		}
	}
	return
		"### A call in a bulk statement\n\n"
	  . costs('Function', 'ns a row', $samples, pairkeys @calls)
	  . targets(@targets);
}

1;
