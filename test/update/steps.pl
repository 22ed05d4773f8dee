# A server under load goes through the manual's steps with no repeat and no jump: on its own, preloaded,
# and with a leased node id and a shared tag. Its logical subscriber keeps up.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Coordinator;
use Idgen::Manual qw(sql_blocks);
use Idgen::Steps  qw(fails succeeds);
use Idgen::Test;
use Test::More;
use Update::Host qw(new_version released_version);
use Update::Load qw(all_unique create_events keep_writing manual_step new_writer $INSERT);

my $UPDATE  = manual_step(qr/ALTER EXTENSION/);
my $VERSION = q{SELECT extversion FROM pg_extension WHERE extname = 'idgen'};

sub upgrade
{
	my ($name, %conf) = @_;
	my $host = Update::Host->new;
	my $node = $host->node($name, conf => \%conf);
	create_events($node, $conf{'idgen.coordinator'} && 'events');
	$node->sql(q{SELECT idgen_create_segment('idle'); SELECT idgen_segment('idle')});
	my @old = map { new_writer($node) } 1 .. 2;
	is($node->sql($VERSION), released_version(), 'the server runs the release');

	$host->install_new;
	fails(
		$node->session->error($UPDATE),
		'55000',
		qr/Restart the server/,
		'the update asks for a restart'
	);
	keep_writing(@old);
	$_->stop for @old;
	$node->restart;

	my @new = map { new_writer($node) } 1 .. 2;
	my ($open, $admin) = map { $node->session } 1 .. 2;
	keep_writing(@new);
	fails(
		$admin->error(q{SELECT idgen_create_segment('new')}),
		'55000',
		qr/ALTER EXTENSION/,
		'defaults draw, and other calls ask for the update'
	);
	$open->run("BEGIN; $INSERT");
	$admin->run(q{BEGIN; SET LOCAL lock_timeout = '20s'});
	succeeds($admin->error($UPDATE), 'which does not wait for a transaction that has drawn');
	$admin->run('COMMIT');
	succeeds($open->error("$INSERT; COMMIT"), 'a transaction goes on across it');
	is($admin->value($VERSION), new_version(), 'the database is of the new release');
	keep_writing(@new);
	all_unique($name, [ @old, @new ]);

	is(
		$admin->value(q{SELECT idgen_segment('idle')}),
		released_version() eq '0.1.0' ? 1001 : 2,
		'a tag goes on where the release stopped'
	);
	cmp_ok($admin->value(q{SELECT idgen_segment('event')}), '<', 10**7, 'and none has jumped');
	is_deeply(
		[
			$admin->column(
				q{SELECT code FROM idgen_check() WHERE severity = 'error' OR code ~ 'inherited'})
		],
		[],
		'the health check finds no error'
	);
	my ($example) = sql_blocks('README.md');
	succeeds($open->error($example->{sql} =~ s/^CREATE EXTENSION.*//mr),
		'the first example of the README runs');
	$node->stop;
	return;
}

subtest 'a single server'     => sub { upgrade('single') };
subtest 'preloaded'           => sub { upgrade('preloaded', shared_preload_libraries => 'idgen') };
subtest 'a member of a fleet' => sub {
	my $coordinator = Idgen::Coordinator->new('redis');
	upgrade('member', 'idgen.coordinator' => $coordinator->url, 'idgen.lease_ttl' => '10s');
};

my $host       = Update::Host->new;
my $publisher  = $host->node('publisher', conf => { wal_level => 'logical' });
my $subscriber = new_node('subscriber');
$_->sql('CREATE TABLE beats (n int PRIMARY KEY)') for $publisher, $subscriber;
$publisher->sql('CREATE PUBLICATION everything FOR ALL TABLES');
$subscriber->sql(sprintf 'CREATE SUBSCRIPTION everything CONNECTION $$%s$$ PUBLICATION everything',
	$publisher->connstr('postgres'));
$subscriber->wait_for(q{SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel});
$host->install_new;
$publisher->restart;
$publisher->sql("$UPDATE; INSERT INTO beats VALUES (1)");
$publisher->sql('INSERT INTO beats VALUES (2)');
$subscriber->wait_for('SELECT count(*) = 2 FROM beats');
unlike($subscriber->log_since(0), qr/does not exist/, 'the update stops no subscriber');

done_testing();
