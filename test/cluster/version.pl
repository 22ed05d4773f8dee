# A library serves the SQL objects of earlier releases, and refuses those of later ones.
use strict;
use warnings;

use Idgen::Steps qw(fails succeeds);
use Idgen::Test;
use Test::More;

my $node    = new_node('main');
my $version = $node->sql(q{SELECT extversion FROM pg_extension WHERE extname = 'idgen'});
my $CLAIM   = q{UPDATE pg_extension SET extversion = $1 WHERE extname = 'idgen'};
$node->sql(q{SELECT idgen_create_segment('order')});

# This is what the catalog says once the library or the objects have been replaced.
sub pretend
{
	my ($installed) = @_;
	$node->session->run($CLAIM, $installed);
	return;
}

for my $earlier ('0.0.9', '0.1.0', $version)
{
	pretend($earlier);
	succeeds($node->session->error(q{SELECT idgen_snowflake(), idgen_segment('order')}),
		"objects of $earlier are served");
}

for my $other ('0.10.0', '99.0.0', 'next')
{
	pretend($other);
	my $session = $node->session;
	fails(
		$session->error("SELECT $_"),
		'55000',
		qr/\Q$version\E.*\Q$other\E.*Install the newer library/,
		"$_ names both versions, with objects of $other"
	  )
	  for 'idgen_snowflake()', q{idgen_segment('order')}, q{idgen_create_segment('new')},
	  q{idgen_advance_segment('order', 50)}, q{idgen_drop_segment('order')};
	succeeds($session->error('SELECT idgen_uuid(), idgen_snowflake_time(1)'),
		'what has no state works');

	pretend($version);
	succeeds($session->error('SELECT idgen_snowflake()'), 'the session recovers once they match');
}
is($node->sql(q{SELECT idgen_segment('order')}),         4, 'the refused calls changed nothing');
is($node->sql('SELECT idgen_private.library_version()'), $version, 'the library tells its release');

done_testing();
