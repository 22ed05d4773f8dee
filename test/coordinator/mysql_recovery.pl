# A write to a MariaDB or MySQL coordinator survives that server's recovery, or counters jump.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet qw(eventually jumps new_member);
use Idgen::Test;
use Test::More;

my $DRAW = q{idgen_segment('order')};

my $central = Idgen::Coordinator->new('mysql', arguments => [qw(--log-bin=binlog --sync-binlog=1)]);
my $node    = new_member('node', $central->url, lease_ttl => '1h');
$node->sql(
	q{SELECT idgen_create_segment('order', step => 1, max_step => 1, prefetch => 1, shared_as => 'order')}
);

# Kills the coordinator right after a draw, and returns how many IDs its counter has lost.
sub lost_in_crash
{
	my (@arguments) = @_;
	eventually($node, $DRAW);
	my $last = ($node->session->draw($DRAW, 20))[-1];
	$central->stop;
	$central->start(@arguments);
	return $last - ($central->record('counter.order') =~ s/ .*//r);
}

my @LAZY = qw(--innodb-flush-log-at-trx-commit=0 --innodb-flush-log-at-timeout=2700);
is(lost_in_crash($central->is_mariadb ? '--init-rpl-role=SLAVE' : ()),
	0, 'a recovery that cuts off the binary log loses no confirmed write');
if (!$central->is_mariadb)
{
	$central->sql('GRANT RELOAD ON *.* TO fleet');
	lost_in_crash(@LAZY);
	is(lost_in_crash(), 0, 'nor does a MySQL that syncs no commit, if idgen may flush');
	$central->sql('REVOKE RELOAD ON *.* FROM fleet');
}
eventually($node, $DRAW);
is(jumps('order', $node), 0, 'so the counter has not jumped');

lost_in_crash(@LAZY);
eventually($node, $DRAW);
is(jumps('order', $node), 1, 'it does at the start of a server that is not durable');

# A start is known by its second, so two starts that both served must not share one.
unlike($central->sql(q{SHOW GLOBAL STATUS LIKE 'Uptime'}),
	qr/\s0\s*$/, 'a server is not used in its first second');

done_testing();
