# Every function works with no active snapshot as it does with one. PL/pgSQL has none while it checks
# the domain of a loop's variable, after the loop's body has ended a transaction.
use strict;
use warnings;

use Idgen::Calls qw(call_of prepare_samples routines statement_of);
use Idgen::Test;
use Test::More;

my $node = new_node('main');
prepare_samples($node);

my $LOOP = q{DO $$ DECLARE turn checked; BEGIN
	FOR turn IN SELECT generate_series(1, 2) LOOP ROLLBACK; END LOOP; END $$};

# The server itself cannot run a read-only function in the language SQL there, whoever wrote it.
my @functions = grep { !$_->{is_procedure} && !$_->{returns_set} }
  grep { $_->{language} ne 'sql' || $_->{name} !~ /^idgen_private/ } routines($node->session);
my $working = 0;
for my $function (@functions)
{
	# Arguments that depend on the value keep the planner from making the call beforehand.
	my @arguments = map { "CASE WHEN VALUE = 2 THEN $_->{sample} END" }
	  @{ $function->{arguments} }[ 0 .. $function->{required} - 1 ];
	my $call    = call_of($function, @arguments) =~ s/::regrole/::text::regrole/gr;
	my $session = $node->session;
	$session->run('DROP DOMAIN IF EXISTS checked');
	$session->run(
		"CREATE DOMAIN checked AS int
		CHECK (VALUE IS DISTINCT FROM 2 OR pg_column_size($call) IS NOT NULL OR random() >= 0)"
	);

	# The session's first call of idgen, and then a later one.
	my @without = map { $session->error($LOOP)->{sqlstate} } 1 .. 2;
	if (!$session->dbh->ping)
	{
		fail("$function->{name} does not crash");
		$node->stop('immediate', fail_ok => 1);
		$node->start;
		next;
	}
	$session = $node->session;
	$session->run('BEGIN');
	my $with = $session->error(statement_of($function))->{sqlstate};
	$session->run('ROLLBACK');
	is("@without", "$with $with", call_of($function));
	$with eq '00000' ? $working++ : note "$function->{name} fails with $with";
}
my $triggers = $node->sql(
	q{SELECT count(*) FROM pg_proc WHERE oid >= 16384 AND prorettype IN ('trigger'::regtype, 'event_trigger'::regtype)}
);
cmp_ok(
	$working, '>',
	0.75 * (@functions - $triggers),
	'the samples let most functions do their work'
);

done_testing();
