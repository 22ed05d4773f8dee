# Single-primary Group Replication: tags, a failover and the health check work.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::MySQL          qw(listening);
use Idgen::MySQL::Cluster qw(member_options);
use Idgen::Wait           qw(wait_until);
use Test::More;

# With this communication stack, the process list has a command that its own column cannot hold.
sub member
{
	my ($name, $seed) = @_;
	my %network = listening;
	my %group   = (
		'bootstrap-group'     => $seed ? 'OFF' : 'ON',
		'group-name'          => '8a94f357-aab4-11df-86ab-c80aa9429562',
		'local-address'       => "127.0.0.1:$network{port}",
		'group-seeds'         => '127.0.0.1:' . ($seed ? $seed->{options} : \%network)->{port},
		'communication-stack' => 'MYSQL'
	);
	my $server = Idgen::MySQL->new($name, options => { %network, member_options(%group) });
	$server->session->run(
		'SET sql_log_bin = 0',
		q{CREATE USER peer@'%'},
		q{GRANT GROUP_REPLICATION_STREAM, CONNECTION_ADMIN, REPLICATION SLAVE ON *.* TO peer@'%'},
		q{START GROUP_REPLICATION USER = 'peer'}
	);
	return $server;
}

sub await_primary
{
	my ($server) = @_;
	return wait_until('the member is the primary',
		sub { !$server->sql->value('SELECT @@read_only') });
}

my $one = member('one');
await_primary($one);
my $other = member('other', $one);
$one->create_tag('order');
is($one->sql->value(q{SELECT idgen_segment('order')}), 1,
	'the primary of a group draws from a tag');
wait_until('the other member has the reservation', sub { ($other->max_id('order') // 0) > 1 });
is_deeply($_->findings, [], "the health check runs on $_->{name}") for $one, $other;

$one->sql->run('STOP GROUP_REPLICATION');
await_primary($other);
cmp_ok($other->sql->value(q{SELECT idgen_segment('order')}),
	'>', 1000, 'a new primary repeats nothing');
$_->crash for $one, $other;

done_testing();
