# A minority of Galera or of Group Replication that is forced to go on is a copy of the majority.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Ledger;
use Idgen::MySQL qw(is_mariadb);
use Idgen::MySQL::Cluster;
use Test::More;

my $cluster = Idgen::MySQL::Cluster->new(3);
my ($one, $two, $three) = $cluster->members;
my $ledger = Idgen::Ledger->new;

sub draw_on
{
	my ($member) = @_;
	my @ids = $cluster->catch_up($member)->session->draw(q{idgen_segment('order')}, 1000);
	$ledger->add(@ids);
	return $ids[-1];
}

$one->create_tag($_, step => 100, max_step => 100) for qw(order late);
$one->sql->value(q{SELECT idgen_segment('late')});
draw_on($_) for $one, $two, $three;

# The others reserve what the third member never hears of, and it cannot tell that they have died.
# A group would leave it word that it was expelled, after which it cannot be forced.
if (is_mariadb)
{
	$three->{daemon}->signal('STOP');
	$cluster->await_drop($three);
}
cmp_ok(draw_on($one), '<', 10_000, 'the majority goes on with no jump');
$_->crash for $one, $two;
$three->{daemon}->signal('CONT');

# Galera fails a commit that has lost its majority. A group holds it, and finishes it when forced.
my $waiting =
  $three->configure(max_wait => 600_000)->session->start(q{SELECT idgen_segment('late')});
$cluster->force($three);
like(
	eval { ($waiting->finish)[0] } // $@,
	qr/cut off|^\d{13,}$/,
	'a draw that was under way is refused, or jumps'
);
cmp_ok(draw_on($three), '>', 2**40, 'the minority jumps');
$ledger->is_unique('and no ID is repeated');

done_testing();
