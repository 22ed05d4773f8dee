# The release imports an export that has no series, and refuses one that has. An update adds series.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Steps qw(fails);
use Idgen::Test;
use Test::More;
use Update::Host qw(output_of);

my $IMPORT = 'SELECT idgen_import_state($1)';
my $host   = Update::Host->new;
my $old    = $host->node('old');
my $from   = new_node('new')->session;
my $to     = $old->session;

$from->run(q{SELECT idgen_create_segment('plain'), idgen_advance_segment('plain', 70)});
$to->run($IMPORT, $from->value('SELECT idgen_export_state()'));
is($to->value(q{SELECT idgen_segment('plain')}), 71,
	'the release imports an export without series');

$from->run(
	q{SELECT idgen_create_series('ticket', gapless => true), idgen_number('ticket', 'acme')});
my $state = $from->value('SELECT idgen_export_state()');
fails($to->error($IMPORT, $state),
	'22023', 'format', 'and refuses one with a series, which it would lose');
$to->disconnect;

$host->install_new;
$to = $old->session;
$to->run('ALTER EXTENSION idgen UPDATE');
$to->run($IMPORT, $state);
is($to->value(q{SELECT idgen_number('ticket', 'acme')}), 2, 'after the update it takes that one');
like(
	output_of(qw(pg_dump --data-only), $old->connstr('postgres')),
	qr/^ticket\tacme\t-infinity\t2$/m,
	'and its dumps have the counters'
);

done_testing();
