# No ID is repeated or out of order, whatever is done to a server and its standby.
use strict;
use warnings;

use lib 'test/torture';
use Test::More;
use Torture::Clients qw(sequence snowflakes tag);
use Torture::Pair;
use Torture::Run qw(one_of);

sub alteration
{
	my $step = one_of(1, 10, 200, 5000);
	my $max  = q{(SELECT max_id FROM idgen_segments WHERE tag = 'altered')};

	# An interleaved tag takes a new increment only with a new start.
	my $restart =
	  q{(SELECT max_id + 1000000000 FROM idgen_segments WHERE tag = 'altered' AND increment > 1)};
	return 'SELECT '
	  . one_of(
		"idgen_alter_segment('altered', step => $step, max_step => 5000)",
		"idgen_alter_segment('altered', increment => " . one_of(1, 2, 7) . ", start => $restart)",
		"idgen_alter_segment('altered', prefetch => " . one_of(0, 0.2, 0.9, 1) . ')',
		"idgen_alter_segment('altered', start => $max + 1000000000)",
		"idgen_advance_segment('altered', $max + " . one_of(-100, 0, 100) . ')',
	  )
	  . '; ALTER SEQUENCE ordinary INCREMENT '
	  . one_of(1, 2, 7);
}

my $findings = Torture::Pair::torture(
	name  => 'idgen',
	setup => q{
        CREATE EXTENSION idgen;
        CREATE SEQUENCE ordinary;
        SELECT idgen_create_segment('growing');
        SELECT idgen_create_segment('small', step => 40, max_step => 40);
        SELECT idgen_create_segment('ticket', step => 1, max_step => 1, prefetch => 1);
        SELECT idgen_create_segment('altered', step => 200, max_step => 5000);},
	sources => [
		snowflakes('idgen_snowflake()',               8000),
		snowflakes('idgen_snowflake_for_shard(3, 8)', 50),
		tag('growing', 10_000),
		tag('small',   20),
		tag('ticket',  2),
		tag('altered', 300),
		sequence('ordinary', 3000),
		{
			ledger => 'altered',
			most   => 300,
			writes => 1,
			scope  => 'SELECT 0',
			query  => q{SELECT ARRAY(SELECT generate_series(first_id, last_id, increment)
                FROM idgen_segment_reserve('altered', $1::int))} =~ s/\s+/ /gr,
		},

		# Version 7 is ordered until the server restarts, which gives it a new checkpointer.
		{
			ledger => 'uuid',
			most   => 1000,
			width  => 16,
			scope  => q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'},
			query  => Torture::Clients::calls_of('idgen_uuid()'),
		},
	],
	worker     => q{backend_type = 'idgen prefetch'},
	alteration => \&alteration,
	moved      => q{idgen_nextval('moved')},
	share      => 1,
);
Torture::Run::promises_hold($findings);
done_testing;
