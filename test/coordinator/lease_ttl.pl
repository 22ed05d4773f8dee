# Servers whose leases differ in length: the check's warning, and both ways to mend it.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet qw(findings new_member node_of);
use Idgen::Test;
use Test::More;

my $WARNING = 'warning coordinator_ttl_differs idgen.coordinator';

my $redis = Idgen::Coordinator->new('redis');
my $short = new_member('short', $redis->url);
node_of($short);
is(findings($short), q{}, 'a fleet of one passes the check');

my $long = new_member('long', $redis->url, lease_ttl => '1h');
node_of($long);
is(findings($short), $WARNING, 'a server is warned of a longer lease than its own');
like(
	$short->sql(q{SELECT problem FROM idgen_check() WHERE code = 'coordinator_ttl_differs'}),
	qr/ 60000 ms.* 3600000 ms.*idgen_reopen_fleet\(\) on PostgreSQL$/,
	'with both lengths, and the remedy'
);
is(findings($long), q{}, 'the server with the longest is not');

$short->reconfigure('idgen.lease_ttl' => '1h');
is(findings($short), q{}, 'the longer setting on all servers mends it');

$_->reconfigure('idgen.lease_ttl' => '5min')                                  for $short, $long;
$_->wait_for(q{SELECT lease_expires_at <= now() + '5 min' FROM idgen_status}) for $short, $long;
is(findings($long), $WARNING, 'a shorter one shortens the leases, but the fleet remembers');
$long->sql('SELECT idgen_reopen_fleet()');
is(findings($short) . findings($long), q{}, 'until it is reopened');

done_testing();
