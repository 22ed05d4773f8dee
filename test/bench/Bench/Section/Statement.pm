# What one call adds to a statement, in instructions, which do not move with the machine's noise.
package Bench::Section::Statement;

use strict;
use warnings;

use Bench::Instructions qw(instructions);
use Bench::Report       qw(at_most commas table targets times_as);
use List::Util          qw(pairkeys pairvalues);

# What each call adds to the floor, with or without the library.
sub _added
{
	my ($server, $library, @calls) = @_;
	my @queries = ('pg_backend_pid()', pairvalues @calls);
	my ($floor, @counts) = instructions(
		$server,
		join("\n", map { "PREPARE q$_ AS SELECT $queries[$_]" } keys @queries),
		[ map { "EXECUTE q$_" } keys @queries ],
		"--shared_preload_libraries=$library"
	);
	return map { $_ => shift(@counts) - $floor } pairkeys @calls;
}

sub run
{
	my ($bench) = @_;
	my $server = $bench->new_server('statement');
	$server->sql(
		q{CREATE SEQUENCE plain; CREATE SEQUENCE batched; SELECT idgen_create_segment('bench');
		CREATE SCHEMA served; CREATE SEQUENCE served.sequence; CALL idgen_adopt_schema('served')}
	);
	$server->sql('CREATE EXTENSION snowflake') if $bench->has('snowflake');
	$server->stop;

	my @own = (
		'`idgen_segment`'     => q{idgen_segment('bench')},
		'`idgen_nextval`'     => q{idgen_nextval('batched')},
		'a served sequence'   => q{nextval('served.sequence')},
		'`idgen_snowflake()`' => 'idgen_snowflake()'
	);
	my @beside = ('`nextval` beside idgen, not served' => q{nextval('plain')});
	my @rivals = (
		'`nextval`' => q{nextval('plain')},
		$bench->has('snowflake') ? ('pgEdge snowflake' => 'snowflake.nextval()') : ()
	);
	my %added = (_added($server, q{}, @rivals), _added($server, 'idgen', @beside, @own));
	my %share = map { $_ => $added{$_} / $added{'`nextval`'} } keys %added;
	return "### One call in a prepared statement\n\n"
	  . table(
		[ 'Function', 'Instructions added', 'Ratio' ],
		map { [ $_, commas($added{$_}), times_as($share{$_}) ] } pairkeys @rivals,
		@beside, @own
	  )
	  . targets(map { at_most("$_: at most %s times what `nextval` adds", $share{$_}, 0.81) }
		  pairkeys @own);
}

1;
