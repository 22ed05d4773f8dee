# A PostgreSQL coordinator with a standby, behind PgBouncer in transaction mode.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet qw(eventually findings jumps new_member node_of);
use Idgen::Session;
use Idgen::Test;
use Test::More;

my $ORDER    = q{idgen_segment('order')};
my $SHARE    = q{SELECT idgen_alter_segment('order', shared_as => 'order')};
my $SETTINGS = q{SELECT concat_ws(' ', current_setting('statement_timeout'),
	current_setting('client_min_messages'), current_setting('default_transaction_isolation'))};

my $pooled = Idgen::Coordinator->new('pgbouncer', pool_size => 1);
$pooled->node->reconfigure(
	client_min_messages           => 'error',
	default_transaction_isolation => 'serializable'
);
my ($east, $west) = map { new_member($_, $pooled->url, lease_ttl => '1h') } qw(east west);
my $ledger = new_ledger();
$_->sql(q{SELECT idgen_create_segment('order')}) for $east, $west;
my $id = node_of($east);
node_of($west);

my $neighbour = Idgen::Session->new(host => '127.0.0.1', port => $pooled->port);
is(
	$neighbour->value($SETTINGS),
	'0 error serializable',
	"idgen's settings do not reach the pool's other clients"
);
$neighbour->run('RESET ALL');
undef $neighbour;

is(findings($east), q{}, 'a synchronous standby passes the check');
$pooled->node->reconfigure(synchronous_standby_names => q{});
is(
	findings($east),
	'warning coordinator_failover_unsafe idgen.coordinator',
	'an asynchronous one does not'
);
$pooled->node->reconfigure(synchronous_standby_names => q{*});
$pooled->node->wait_for(q{EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')});

# West makes the counter. East's 5,000 IDs then reach the primary alone.
$west->sql($SHARE);
$ledger->add($east->session->draw($ORDER, 5000));
$pooled->standby->stop;
my $caller = $east->session;
$caller->start($SHARE);
wait_until('the call ends', sub { $pooled->cancel_waits; return $caller->is_ready });
is($caller->finish_error->{sqlstate},
	'58000', 'a call does not succeed by reading its own unconfirmed write');

$pooled->fail_over(1);
wait_until('the tag is shared', sub { !$east->session->error($SHARE)->{message} });
$ledger->add(eventually($_, $ORDER), $_->session->draw($ORDER, 5000)) for $west, $east;
$ledger->is_unique('so a failover repeats nothing');
is(node_of($east), $id, 'and a lease outlasts it');

# The standby is asynchronous and away, and the server that has had the lost IDs is stopped.
$pooled->node->reconfigure(synchronous_standby_names => q{});
$pooled->node->wait_for_catchup($pooled->standby);
$west->stop;
$pooled->standby->stop;
$ledger->add($east->session->draw($ORDER, 50_000));
$east->stop;
my $before = jumps('order', $west);
$pooled->fail_over(1);
$west->start;
$ledger->add(eventually($west, $ORDER), $west->session->draw($ORDER, 50_000));
$ledger->is_unique('nor does a failover to a standby that was away');
is(jumps('order', $west), $before + 1, 'since a new timeline makes counters jump');

done_testing();
