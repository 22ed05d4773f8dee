# How adoption, the health check and idgen_resync grow with the number of tables and functions.
package Bench::Section::Adoption;

use strict;
use warnings;

use Bench::Report qw(at_most commas table targets);
use Bench::Rounds qw(seconds_of);
use List::Util    qw(pairkeys pairs);

# In this order. Each table has a function, and a row that its sequence has yet to pass.
my @STEPS = (
	'serving a schema'        => q{CALL idgen_adopt_schema('public')},
	'`idgen_check()`'         => 'SELECT count(*) FROM idgen_check()',
	'`idgen_resync()`'        => 'SELECT count(*) FROM idgen_resync()',
	'moving a schema to tags' => q{CALL idgen_adopt_schema('public', 'segment')},
	'the way back from tags'  => q{CALL idgen_adopt_schema('public', 'serial')},
);

sub _seconds_for
{
	my ($server, $tables) = @_;
	$server->sql("CREATE DATABASE d$tables");
	my $session = $server->session(dbname => "d$tables");
	$session->run('CREATE EXTENSION idgen; SET client_min_messages = error');
	$session->run(<<~"SQL");
	    DO \$do\$ BEGIN FOR t IN 1..$tables LOOP
	        EXECUTE format('CREATE TABLE t%s (id serial PRIMARY KEY); INSERT INTO t%1\$s VALUES (7);
	            CREATE FUNCTION f%1\$s(int) RETURNS int LANGUAGE sql AS \$\$SELECT id FROM t%1\$s\$\$', t);
	        COMMIT;
	    END LOOP; END \$do\$
	    SQL
	my %seconds;
	for my $step (pairs @STEPS)
	{
		$seconds{ $step->key } = seconds_of(sub { $session->run($step->value) });
	}
	return \%seconds;
}

sub run
{
	my ($bench) = @_;
	my $server  = $bench->new_server('adoption', fsync => 'off');
	my @sizes   = map { $_ * $bench->scaled(60) } 1, 10;
	my ($few, $many) = map { _seconds_for($server, $_) } @sizes;
	my @names = pairkeys @STEPS;
	return "### Many tables\n\n"
	  . table([ 'Step', map { commas($_) . ' tables, ms' } @sizes ],
		map { [ $_, commas(1000 * $few->{$_}), commas(1000 * $many->{$_}) ] } @names)
	  . targets(
		map {
			at_most("$_: ten times the tables take at most %s times as long",
				$many->{$_} / $few->{$_}, 13)
		} @names
	  );
}

1;
