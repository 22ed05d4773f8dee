# Point-in-time recovery repeats nothing that was issued after its target, however often it is done.
use strict;
use warnings;

use lib 'test/patroni/lib';

use Idgen::Test;
use Idgen::Writer;
use Patroni::Orders qw($CREATE $INSERT);
use Test::More;

my $origin = new_node('origin', start => 0);
$origin->enable_archiving;
$origin->start;
$origin->sql($CREATE);
my @attempts = map { $origin->new_clone("attempt$_", start => 0) } 1 .. 2;
my $orders   = Patroni::Orders->new;

sub start_writing
{
	my ($node) = @_;
	my $writer = Idgen::Writer->new($INSERT, host => $node->host, port => $node->port);
	$writer->await_rows(5000);
	return $orders->add($writer);
}

# A clean stop archives all, and with it the history that gives the next attempt its own timeline.
my $writer = start_writing($origin);
$origin->sql(q{SELECT pg_create_restore_point('before the mistake')});
$writer->await_rows(4000);
$writer->stop;
$origin->stop;

for my $node (@attempts)
{
	$node->enable_restoring($origin, 0);
	$node->configure(
		recovery_target_name     => 'before the mistake',
		recovery_target_action   => 'promote',
		recovery_target_timeline => 'current'
	);
	$node->start;
	$node->wait_for('NOT pg_is_in_recovery()');
	start_writing($node)->stop;
	$node->stop;
	$orders->judge('recovery, ' . $node->name, loss => 1);
}

done_testing();
