# No ID is repeated when an asynchronous standby takes over, though nextval's are.
#
# Under the policy "wait" the margin is small, so that the primary often reaches it. Under "warn"
# nothing is set.
use strict;
use warnings;

use lib 'test/torture';
use Test::More;
use Torture::Clients qw(sequence snowflakes tag);
use Torture::Lagging;
use Torture::Run;

my $policy = $ENV{TORTURE_POLICY} // 'wait';
my %settings =
  $policy eq 'wait'
  ? ('idgen.node_id' => '8-11', 'idgen.on_standby_lag' => 'wait', 'idgen.failover_margin' => 500)
  : ();

my $findings = Torture::Lagging::torture(
	name     => "failover under $policy",
	settings => \%settings,
	setup    => q{
        CREATE EXTENSION idgen;
        CREATE SEQUENCE control;
        CREATE SEQUENCE ordinary;
        SELECT idgen_create_series('series');
        SELECT idgen_create_segment('growing');
        SELECT idgen_create_segment('small', step => 40, max_step => 40);
        SELECT idgen_create_segment('interleaved', start => 2, increment => 3, step => 200);
        SELECT idgen_create_segment('ticket', step => 1, max_step => 1, prefetch => 1);},
	sources => [
		snowflakes('idgen_snowflake()', 2000),
		tag('growing',     $policy eq 'wait' ? 2000 : 300),
		tag('small',       20),
		tag('interleaved', 200),
		tag('ticket',      2),
		sequence('ordinary', 300),
		tag('series', 100, query => Torture::Clients::calls_of(q{idgen_number('series')::bigint})),
		{
			ledger => 'control',
			most   => 100,
			writes => 1,
			query  => Torture::Clients::calls_of(q{nextval('control')})
		},
	],
);
my $control = delete $findings->{control};
cmp_ok($control->{repeats}, '>', 0, "nextval repeats $control->{repeats} of $control->{ids} IDs");
diag "of which nextval: $control->{ids} IDs, $control->{repeats} repeats" if $ENV{TORTURE_FAULTS};
Torture::Run::promises_hold($findings);
done_testing;
