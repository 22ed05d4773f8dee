# A lock table that overflows takes all spare shared memory, in which idgen keeps handles before 17.
use strict;
use warnings;

use Idgen::Steps qw(fails succeeds);
use Idgen::Test;
use Test::More;

my $node = new_node('main', conf => { 'idgen.node_id' => 1 });
$node->sql(q{SELECT idgen_create_segment('order')});
my $DRAW = q{SELECT idgen_snowflake(), idgen_segment('order'), idgen_uuid()};

sub after_overflow
{
	my ($before, %settings) = @_;
	$node->configure(%settings);
	$node->restart;
	my $session = $node->session;
	$session->run($before);
	$session->error('SELECT pg_advisory_xact_lock(n) FROM generate_series(1, 100000) n')->{sqlstate}
	  eq '53200'
	  or BAIL_OUT('the lock table did not overflow');
	return $node->session->error($DRAW);
}

# How much the lock table leaves depends on its size, and few sizes leave nothing.
my $error;
for (1 .. ($node->pg_version < 17 ? 250 : 2))
{
	$error = after_overflow('SELECT', max_connections => 86 + 7 * $_);
	last if $error->{message};
}
if ($node->pg_version < 17)
{
	fails($error, '53200', qr/shared_preload_libraries/, 'the error says to preload');
}
else
{
	succeeds($error, 'an overflow before the first use does no harm');
}
succeeds(after_overflow('SELECT idgen_uuid()'), 'nor does one after any use');
succeeds(after_overflow('SELECT', shared_preload_libraries => 'idgen'),
	'nor any when idgen is preloaded');

done_testing();
