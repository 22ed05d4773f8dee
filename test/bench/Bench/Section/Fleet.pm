# Whether a coordinator slows down the calls that its lease and its batches cover.
package Bench::Section::Fleet;

use strict;
use warnings;

use Bench::Report qw(at_least costs ratio targets);
use Bench::Rounds qw(interleave);
use Idgen::Coordinator;
use Time::HiRes qw(sleep);

sub run
{
	my ($bench)     = @_;
	my $coordinator = Idgen::Coordinator->new('postgresql', conf => { fsync => 'on' });
	my $local       = $bench->new_server('local')->session;
	my $member      = $bench->new_server(
		'member',
		'idgen.node_id'     => q{},
		'idgen.coordinator' => $coordinator->url
	)->session;
	$local->run(q{SELECT idgen_create_segment('bench')});
	$member->run(q{SELECT idgen_create_segment('bench', shared_as => 'bench')});

	my @comparisons = (
		[ 'a leased node id', 'a set node id', 'idgen_snowflake()' ],
		[ 'a shared tag',     'a local tag',   q{idgen_segment('bench')} ]
	);
	my @timers;
	for my $comparison (@comparisons)
	{
		my ($with, $without, $call) = @$comparison;
		push @timers,
		  $without => $bench->bulk_timer($call, $local),
		  $with    => $bench->bulk_timer($call, $member);
	}

	# Or the snowflakes would outrun the layout, and both servers be paced alike.
	my $pause   = sub { sleep 0.15 };
	my $samples = interleave($bench->rounds(11), @timers, pause => $pause);
	$bench->tidy_up;
	$coordinator->stop;
	return
		"### With a coordinator\n\n"
	  . join(q{}, map { costs('Server with', 'ns a row', $samples, $_->@[ 1, 0 ]) } @comparisons)
	  . targets(
		map {
			at_least("$_->[0]: at least %s times as fast as $_->[1]",
				ratio($samples, $_->@[ 1, 0 ]), 0.9)
		} @comparisons
	  );
}

1;
