# What one call adds to a statement, in instructions, which do not move with the machine's noise.
package Bench::Section::Statement;

use strict;
use warnings;

use Bench::Instructions qw(instructions);
use Bench::Report       qw(at_most commas table targets times_as);
use List::Util          qw(pairkeys pairmap);

sub _instructions
{
	my ($server, $call) = @_;
	return (instructions($server, "PREPARE q AS SELECT $call", ['EXECUTE q']))[0];
}

sub run
{
	my ($bench) = @_;
	my $server = $bench->new_server('statement');
	$server->sql(
		q{CREATE SEQUENCE plain; CREATE SEQUENCE batched; SELECT idgen_create_segment('bench')});
	$server->sql('CREATE EXTENSION snowflake') if $bench->has('snowflake');
	$server->stop;

	my @own = (
		'`idgen_segment`'     => q{idgen_segment('bench')},
		'`idgen_nextval`'     => q{idgen_nextval('batched')},
		'`idgen_snowflake()`' => 'idgen_snowflake()'
	);
	my @calls = (
		'`nextval`' => q{nextval('plain')},
		$bench->has('snowflake') ? ('pgEdge snowflake' => 'snowflake.nextval()') : (), @own
	);
	my $floor = _instructions($server, 'pg_backend_pid()');
	my %added = pairmap { $a => _instructions($server, $b) - $floor } @calls;
	my %share = map { $_ => $added{$_} / $added{'`nextval`'} } keys %added;
	return "### One call in a prepared statement\n\n"
	  . table([ 'Function', 'Instructions added', 'Ratio' ],
		map { [ $_, commas($added{$_}), times_as($share{$_}) ] } pairkeys @calls)
	  . targets(map { at_most("$_: at most %s times what `nextval` adds", $share{$_}, 0.9) }
		  pairkeys @own);
}

1;
