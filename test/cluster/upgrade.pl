# pg_upgrade from this version of PostgreSQL to 18, with the library preloaded.
use strict;
use warnings;

use Idgen::Shop qw(open_shop shop_closes shop_works);
use Idgen::Test;
use Test::More;

my %options = (
	initdb => ['--data-checksums'],
	conf   => { shared_preload_libraries => 'idgen', 'idgen.node_id' => 3 }
);
my $old  = new_node('old', %options, extension => 0);
my $new  = new_node('new', %options, version   => 18, start => 0);
my $tags = open_shop($old);
$old->sql('CREATE DATABASE adopted');
$old->sql(
	q{CREATE EXTENSION idgen; CREATE TABLE orders (id serial, no int GENERATED ALWAYS AS IDENTITY);
	CALL idgen_adopt_schema('public'); SELECT idgen_adopt('orders', 'id', 'segment');
	INSERT INTO orders DEFAULT VALUES}, 'adopted'
);
$old->stop;

chdir $new->basedir or BAIL_OUT("could not enter the new server's directory: $!");
$new->command_ok(
	[
		'pg_upgrade', '--no-sync',
		'--old-datadir' => $old->data_dir,
		'--new-datadir' => $new->data_dir,
		'--old-bindir'  => $old->config_data('--bindir'),
		'--new-bindir'  => $new->config_data('--bindir'),
		'--old-port'    => $old->port,
		'--new-port'    => $new->port,
		'--socketdir'   => $new->host,
	],
	'pg_upgrade completes'
);
chdir $ENV{TMPDIR} or BAIL_OUT("could not leave it: $!");

$new->start;
like($new->sql('SHOW server_version'), qr/^18/, 'the server is of version 18');
shop_works($new, 'shop', $tags, 'after pg_upgrade');
shop_closes($new, 'shop', 'after pg_upgrade');
is(
	$new->sql(
		q{INSERT INTO orders DEFAULT VALUES; SHOW session_preload_libraries;
	SELECT count(*) FROM orders WHERE (id, no) = (currval('orders_id_seq'), currval('orders_no_seq'));
	SELECT sequence FROM idgen_sequences WHERE stalls > 0}, 'adopted'
	),
	"idgen\n1\norders_no_seq",
	'an adopted schema is still served'
);

done_testing();
