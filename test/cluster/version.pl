# A library that does not match the SQL objects refuses to touch their state.
use strict;
use warnings;

use Idgen::Steps qw(fails succeeds);
use Idgen::Test;
use Test::More;

my $node    = new_node('main');
my $version = $node->sql(q{SELECT extversion FROM pg_extension WHERE extname = 'idgen'});
my $CLAIM   = q{UPDATE pg_extension SET extversion = $1 WHERE extname = 'idgen'};
$node->sql(q{SELECT idgen_create_segment('order')});

# This is what the catalog says after the library's package has been replaced.
for my $other ('0.0.1', '99.0.0')
{
	$node->session->run($CLAIM, $other);
	my $session = $node->session;
	fails(
		$session->error("SELECT $_"),
		'55000',
		qr/\Q$version\E.*\Q$other\E.*ALTER EXTENSION idgen UPDATE/,
		"$_ names both versions, with objects of $other"
	  )
	  for 'idgen_snowflake()', q{idgen_segment('order')}, q{idgen_create_segment('new')},
	  q{idgen_advance_segment('order', 5)}, q{idgen_drop_segment('order')};
	succeeds($session->error('SELECT idgen_uuid(), idgen_snowflake_time(1)'),
		'what has no state works');

	$node->session->run($CLAIM, $version);
	succeeds($session->error('SELECT idgen_snowflake()'), 'the session recovers once they match');
}
is($node->sql(q{SELECT idgen_segment('order')}), 1, 'the refused calls changed nothing');

done_testing();
