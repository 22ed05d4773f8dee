# pg_createsubscriber promotes a standby and changes its system identifier, as pg_upgrade does.
use strict;
use warnings;

use Idgen::Test;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $origin = new_node('origin', conf => { wal_level => 'logical' });
$origin->sql(
	q{SELECT idgen_create_segment('order'); CREATE TABLE orders (id serial PRIMARY KEY); CALL idgen_adopt_schema('public')}
);
my %ledger = map { $_ => new_ledger() } q{idgen_segment('order')}, q{nextval('orders_id_seq')},
  'idgen_snowflake()';
$ledger{$_}->add($origin->session->draw($_, 100)) for sort keys %ledger;

my $subscriber = $origin->new_standby('subscriber');
$subscriber->stop;
system_or_bail(
	'pg_createsubscriber',
	'--pgdata'           => $subscriber->data_dir,
	'--publisher-server' => $origin->connstr('postgres'),
	'--subscriber-port'  => $subscriber->port,
	'--socketdir'        => $subscriber->host,
	'--database'         => 'postgres'
);
$subscriber->start;
$origin->sql('INSERT INTO orders DEFAULT VALUES');
$subscriber->wait_for('SELECT count(*) = 1 FROM orders');

for my $call (sort keys %ledger)
{
	$ledger{$call}->add($_->session->draw($call, 10_000)) for $subscriber, $origin;
	$ledger{$call}->is_unique("$call repeats nothing of the publisher's");
}
my $NODE = 'SELECT node_id FROM idgen_status';
isnt($subscriber->sql($NODE), $origin->sql($NODE), 'the two have different node ids');

done_testing();
