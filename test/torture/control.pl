# The same schedule makes nextval repeat itself, which shows that the torture can find a repeat.
use strict;
use warnings;

use lib 'test/torture';
use List::Util qw(sum0);
use Test::More;
use Torture::Pair;
use Torture::Run qw(one_of);

my %most = (bulk => 1000, small => 20, altered => 100);

sub source
{
	my ($sequence) = @_;
	my $query = Torture::Clients::calls_of("nextval('$sequence')");
	return { ledger => $sequence, most => $most{$sequence}, writes => 1, query => $query };
}

my $findings = Torture::Pair::torture(
	name       => 'nextval',
	setup      => join(q{ }, map { "CREATE SEQUENCE $_;" } sort keys %most),
	sources    => [ map { source($_) } sort keys %most ],
	worker     => $Torture::Pair::CLIENT,    # a sequence has no worker: its callers reserve
	alteration => sub { 'ALTER SEQUENCE altered INCREMENT ' . one_of(1, 2, 7) },
	moved      => q{nextval('moved')},
	share      => 0.1,
);

# Not counting the altered one, which a rolled-back ALTER SEQUENCE could set back without any crash.
cmp_ok(sum0(map { $findings->{$_}{repeats} } qw(bulk small)), '>', 0, 'nextval repeats IDs');
done_testing;
