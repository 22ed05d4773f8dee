# Servers that ask for leases of different lengths. A fleet has one, until an operator changes it.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet qw(eventually findings new_member node_of with_frozen_worker);
use Idgen::Test;
use Test::More;

my $WARNING = 'warning coordinator_ttl_differs idgen.coordinator';
my $DRAW    = 'idgen_snowflake()';

my $redis = Idgen::Coordinator->new('redis');
my $short = new_member('short', $redis->url, lease_ttl => '1s', node_id => 5);
node_of($short);
is(findings($short), q{}, 'a fleet of one passes the check');
$short->stop;

# The first server never hears of the second, which is cut off when the records are lost.
my $long = new_member('long', $redis->url, lease_ttl => '1h', node_id => 5);
node_of($long);
with_frozen_worker(
	$long,
	sub {
		$redis->wipe;
		$short->start;
		eventually($short, $DRAW);
		is($long->sql('SELECT lease_expires_at FROM idgen_status'),
			q{}, 'a lost lease has ended when its id is granted again, however long it was set');
	}
);
$long->reconfigure('idgen.node_id' => q{});
node_of($long);
is(findings($long), $WARNING, "the check warns of a setting that is not the fleet's");
like(
	$long->sql(q{SELECT problem FROM idgen_check() WHERE code = 'coordinator_ttl_differs'}),
	qr/ 3600000 ms.* 1000 ms.*idgen_reopen_fleet\(\)/,
	'with both lengths, and the remedy'
);

$short->reconfigure('idgen.lease_ttl' => '1h');
$long->sql('SELECT idgen_reopen_fleet()');
$_->wait_for(q{SELECT lease_expires_at > now() + '50 min' FROM idgen_status}) for $short, $long;
is(findings($short) . findings($long), q{}, 'which gives all servers the longer lease');

$_->reconfigure('idgen.lease_ttl' => '5min')                                  for $short, $long;
$_->wait_for(q{SELECT lease_expires_at <= now() + '5 min' FROM idgen_status}) for $short, $long;
is(findings($long), $WARNING, 'a shorter setting takes effect at once, but the fleet remembers');
$long->sql('SELECT idgen_reopen_fleet()');
is(findings($short) . findings($long), q{}, 'until it is reopened');

done_testing();
