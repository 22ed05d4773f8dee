# Single-primary Group Replication: tags and the health check work.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::MySQL qw(is_mariadb listening);
use Idgen::Wait  qw(wait_until);
use PostgreSQL::Test::Cluster;
use Test::More;

plan skip_all => 'only MySQL has Group Replication' if is_mariadb;

my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
my %GROUP   = (
	'start-on-boot'   => 'OFF',
	'bootstrap-group' => 'ON',
	'group-name'      => '8a94f357-aab4-11df-86ab-c80aa9429562',
	'local-address'   => $address,
	'group-seeds'     => $address,
	'ip-allowlist'    => '127.0.0.1'
);
my $server = Idgen::MySQL->new(
	'member',
	settings => { node_id => 1 },
	options  => {
		listening,
		'plugin-load'              => 'group_replication.so',
		'gtid-mode'                => 'ON',
		'enforce-gtid-consistency' => 'ON',
		'report-host'              => '127.0.0.1',
		map { ("loose-group-replication-$_" => $GROUP{$_}) } keys %GROUP
	}
);
my $sql = $server->sql->run('START GROUP_REPLICATION');
wait_until('the member is the primary', sub { !$sql->value('SELECT @@read_only') });

$server->create_tag('order');
is($sql->value(q{SELECT idgen_segment('order')}), 1, 'the primary of a group draws from a tag');
is_deeply($server->findings, [], 'and its health check runs');
$server->crash;

done_testing();
