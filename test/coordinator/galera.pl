# Galera as the coordinator, whose servers are moved to a node that lags, or use two nodes at once.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet qw(eventually jumps new_member point status_error);
use Idgen::Steps qw(draw_together);
use Idgen::Test;
use IPC::Run qw(start);
use PostgreSQL::Test::Cluster;
use Test::More;

my $DRAW = q{idgen_segment('order')};

my @ports = map { PostgreSQL::Test::Cluster::get_free_port() } 1, 2;

sub new_galera_node
{
	my ($index) = @_;
	my ($ist, $sst) = map { PostgreSQL::Test::Cluster::get_free_port() } 1, 2;
	return Idgen::Coordinator->new(
		'mysql',
		started   => $index,
		arguments => [
			qw(--wsrep-on --wsrep-provider=/usr/lib/galera/libgalera_smm.so --binlog-format=ROW),
			'--wsrep-cluster-address=gcomm://' . ($index ? "127.0.0.1:$ports[0]" : q{}),
			"--wsrep-node-address=127.0.0.1:$ports[$index]",
			"--wsrep-sst-receive-address=127.0.0.1:$sst",
			"--wsrep-provider-options=gmcast.listen_addr=tcp://127.0.0.1:$ports[$index];"
			  . "ist.recv_addr=127.0.0.1:$ist;gcache.size=8M",
		]
	);
}

my ($one, $two) = map { new_galera_node($_) } 0, 1;
my @nodes = my ($east, $west) = map { new_member($_, $one->url, lease_ttl => '1h') } qw(east west);
$_->sql(
	q{SELECT idgen_create_segment('order', step => 1, max_step => 1, prefetch => 1, shared_as => 'order')}
) for @nodes;
my $ledger = new_ledger();

# While a backup holds this lock, the second node applies nothing.
my $input  = "FLUSH TABLES WITH READ LOCK; SELECT 'locked';\n";
my $backup = start [ qw(mariadb --no-defaults -uroot -N -n -S), $two->socket_path ], \$input,
  \my $output;
$backup->pump while ($output // q{}) !~ /locked/;
$ledger->add($east->session->draw($DRAW, 100));
point($east, $two->url);
like(status_error($east), qr/could not use the coordinator/, 'a node that lags is waited for');
$backup->finish;
$ledger->add(eventually($east, $DRAW));

$ledger->add_concurrent(draw_together([ map { $_->session } @nodes ], $DRAW, 300));
$ledger->is_rising('two nodes serve one counter');
is(jumps('order', @nodes), 0, 'and no loss is reported');

$one->sql('SET GLOBAL innodb_flush_log_at_trx_commit = 2');
like(status_error($west), qr/trx_commit = 1/, 'a node that syncs no commit is refused');
$one->sql('SET GLOBAL innodb_flush_log_at_trx_commit = 1');
ok(eventually($west, $DRAW), "until the error's advice is taken");

done_testing();
